"""DICOM files out: a new, uncompressed instance that is marked as derived from its source."""

import hashlib
import tempfile
import uuid
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.datadict import keyword_for_tag

from coldpost.images.dicom.derivation import mark_derived
from coldpost.images.dicom.frame import keep_frame
from coldpost.images.dicom.geometry import move_geometry
from coldpost.images.dicom.overlays import drop_overlays, overlays_without_data
from coldpost.images.dicom.places import series_identity
from coldpost.images.dicom.reading import class_of, header_of
from coldpost.images.dicom.rescale import refine
from coldpost.images.dicom.tags import drop, numbers, put, transcoded, value_of
from coldpost.images.image import Array, Image

_RENUMBERED = 10_000  # added to the Series Number, beyond those that scanners give
_ALWAYS_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_LOSSY_METHODS = {
    **dict.fromkeys(_ALWAYS_LOSSY, "ISO_10918_1"),
    uid.JPEGLSNearLossless: "ISO_14495_1",
    uid.JPEG2000: "ISO_15444_1",
    uid.HTJ2K: "ISO_15444_15",
}
_STALE_TAGS = (
    *("SmallestImagePixelValue", "LargestImagePixelValue", "SmallestPixelValueInSeries", "LargestPixelValueInSeries"),
    *(
        "IconImageSequence",
        "ExtendedOffsetTable",
        "ExtendedOffsetTableLengths",
        "EncapsulatedPixelDataValueTotalLength",
    ),
    *("DigitalSignaturesSequence", "MACParametersSequence", "DataSetTrailingPadding", "InstanceCreatorUID"),
)


def write_derived(
    file: BinaryIO,
    frames: Iterable[Array],
    source: Image,
    label: str,
    description: str,
    key: str,
    gain: int,
    *,
    is_stack: bool,
) -> None:
    """Write the frames' pixels under a copy of the source's header. `description` is ASCII.

    The series' UID follows from the source's series and `key`, and the instance's from all that it holds. So a
    rerun gives the same UIDs, and other pixels never do. `gain` is that of `Precision`.
    """
    original, content = header_of(source), hashlib.sha256(source.header or b"")
    dataset = _derived(original, source, label, description, gain, is_stack)
    with tempfile.TemporaryFile() as spool:
        for pixels in frames:
            spool.write(data := pixels.astype(pixels.dtype.newbyteorder("<")).tobytes())
            content.update(data)
        spool.write(bytes(spool.tell() % 2))
        spool.seek(0)
        is_of_a_series = value_of(original, "SeriesInstanceUID") or "ImagePositionPatient" in original
        series = _uid(series_identity(original) if is_of_a_series else content.hexdigest(), key)
        instance = _uid(series, content.hexdigest(), source.frame, description)
        put(dataset, SeriesInstanceUID=series, SOPInstanceUID=instance)
        for keyword in ("ConcatenationUID", "SOPInstanceUIDOfConcatenationSource"):
            if earlier := value_of(dataset, keyword):
                put(dataset, **{keyword: _uid(series, earlier)})
        _save(dataset, getattr(spool, "file", spool), pixels.dtype, file)  # Windows wraps it


def _derived(original: Dataset, source: Image, label: str, description: str, gain: int, is_stack: bool) -> Dataset:
    dataset, is_one_of_several = transcoded(original), source.frames > 1 and not is_stack
    _mark_lossy(dataset, original.file_meta.TransferSyntaxUID)
    drop(dataset, *_STALE_TAGS)
    drop_overlays(dataset, overlays_without_data(dataset))
    number = int(next(iter(numbers(dataset, "SeriesNumber") or []), 0))
    put(dataset, SOPClassUID=class_of(original), SeriesNumber=(number + _RENUMBERED) % 2**31)
    mark_derived(dataset, source.frame if is_one_of_several else None, label, description)
    if is_one_of_several:
        keep_frame(dataset, source.frame, source.frames)
    if source.extent is not None:
        move_geometry(dataset, source)
    _describe_pixels(dataset, source)
    if gain > 1:
        refine(dataset, source, gain)
    return dataset


def _uid(*facts: object) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, ascii(facts)).int}"


def _save(dataset: Dataset, pixels: object, dtype: np.dtype[np.generic], file: BinaryIO) -> None:
    if dtype.kind == "f":
        setattr(dataset, "FloatPixelData" if dtype.itemsize == 4 else "DoubleFloatPixelData", pixels)
    else:
        dataset.add_new("PixelData", "OB" if dtype.itemsize == 1 else "OW", pixels)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    pydicom.dcmwrite(file, dataset, enforce_file_format=True)


def _mark_lossy(dataset: Dataset, syntax: uid.UID) -> None:
    """A syntax that allows loss counts as lossy, unless it also allows none and the file says that there was none."""
    flag = value_of(dataset, "LossyImageCompression")
    if syntax in _LOSSY_METHODS and (flag != "00" or syntax in _ALWAYS_LOSSY):
        put(dataset, LossyImageCompression="01")
        if flag != "01":
            put(dataset, LossyImageCompressionMethod=_LOSSY_METHODS[syntax])


def _describe_pixels(dataset: Dataset, source: Image) -> None:
    dataset.Rows, dataset.Columns = source.pixels.shape
    dtype = np.dtype(source.depth)
    if not dataset.PhotometricInterpretation.startswith("MONOCHROME"):
        dataset.PhotometricInterpretation, dataset.SamplesPerPixel = "MONOCHROME2", 1
        dataset.BitsStored = 8 * dtype.itemsize
        drop(dataset, "PlanarConfiguration", "ICCProfile")
        drop(dataset, *(keyword for keyword in map(keyword_for_tag, dataset.keys()) if "Palette" in keyword))
    if dtype.kind != "f":
        put(dataset, BitsAllocated=8 * dtype.itemsize, HighBit=dataset.BitsStored - 1)
