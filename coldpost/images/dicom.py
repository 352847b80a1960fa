"""DICOM files in. pydicom parses them; imagecodecs decodes the JPEG family."""

import io
import zlib
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, pixel_array

from coldpost.errors import ImageError
from coldpost.images.image import MAX_BYTES, Array, Image, check_frame, check_size, from_samples

PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def read_dicom(data: bytes, name: str, frame: int) -> Image:
    dataset = _parse(data, name)
    if not any(dataset.get(tag) for tag in PIXEL_TAGS):
        raise ImageError(f"{name} has no pixel data: it is truncated, or a DICOM file of another kind.")
    frames = int(dataset.get("NumberOfFrames") or 1)
    check_size((dataset.Rows, dataset.Columns), name)
    check_frame(frame, frames, name)
    samples = _decode(dataset, frame, frames, name)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        samples = _palette_colours(dataset, samples)

    def lookup(keyword: str, sequence: str) -> Any:
        return _lookup(dataset, frame, keyword, sequence)

    centre, width = (lookup(keyword, "FrameVOILUTSequence") for keyword in ("WindowCenter", "WindowWidth"))
    windowed = centre is not None and width and "ModalityLUTSequence" not in dataset
    hounsfield = lookup("RescaleType", "PixelValueTransformationSequence") in ("HU", None)
    for tag in PIXEL_TAGS:
        dataset.pop(tag, None)
    return from_samples(
        samples,
        name,
        "dicom",
        inverted=dataset.PhotometricInterpretation == "MONOCHROME1",
        slope=float(lookup("RescaleSlope", "PixelValueTransformationSequence") or 1),
        intercept=float(lookup("RescaleIntercept", "PixelValueTransformationSequence") or 0),
        units="HU" if dataset.get("Modality") == "CT" and hounsfield else "",
        window=(float(centre - width / 2), float(centre + width / 2)) if windowed else None,
        padding=_padding(dataset, samples),
        frame=frame,
        frames=frames,
        header=serialise(dataset),
    )


def serialise(dataset: Dataset) -> bytes:
    """`dataset` in its own transfer syntax, whether or not its file meta is complete."""
    dataset.preamble = bytes(128)
    file = io.BytesIO()
    pydicom.dcmwrite(file, dataset)
    return file.getvalue()


def _parse(data: bytes, name: str) -> Dataset:
    if uid.DeflatedExplicitVRLittleEndian.encode() in data[:2048]:
        _check_inflated_size(data, name)
    dataset = pydicom.dcmread(io.BytesIO(data), force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def _check_inflated_size(data: bytes, name: str) -> None:
    """pydicom inflates a whole deflated file before any of its header can be checked."""
    meta = 132 if data[128:132] == b"DICM" else 0
    start = meta + 12 + int.from_bytes(data[meta + 8 : meta + 12], "little")
    inflater, rest, size = zlib.decompressobj(-zlib.MAX_WBITS), data[start:], 0
    while rest and not inflater.eof:
        size += len(inflater.decompress(rest, 2**24))
        rest = inflater.unconsumed_tail
        if size > MAX_BYTES:
            raise ImageError(f"{name} inflates to more than the limit of {MAX_BYTES // 2**20} MB.")


def _decode(dataset: Dataset, frame: int, frames: int, name: str) -> Array:
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.UncompressedTransferSyntaxes or syntax == uid.RLELossless:
        return pixel_array(dataset, index=frame)
    decode: Any
    if syntax in uid.JPEGTransferSyntaxes:
        decode = imagecodecs.jpeg8_decode
    elif syntax in uid.JPEGLSTransferSyntaxes:
        decode = imagecodecs.jpegls_decode
    elif syntax in uid.JPEG2000TransferSyntaxes:
        decode = imagecodecs.jpeg2k_decode
    else:
        raise ImageError(f"{name} is compressed as {syntax.name}, which coldpost cannot decode.")
    stream = get_frame(dataset.PixelData, frame, number_of_frames=frames)
    if b"\xff\xd9" not in stream[-16:]:  # the decoders would fill in what is missing without a word
        raise ImageError(f"{name} is truncated: its compressed pixels have no end marker.")
    shape = dataset.Rows, dataset.Columns
    # A buffer of the header's size keeps a stream that claims more from being decoded.
    samples: Array = decode(stream, out=bytearray(shape[0] * shape[1] * min(dataset.SamplesPerPixel, 4) * 4))
    if samples.shape[:2] != shape:
        raise ImageError(f"{name} is damaged: its header and its compressed pixels disagree about the size.")
    # Streams often carry signed values as unsigned: shifting up and down restores the sign.
    unused = dataset.BitsAllocated - dataset.BitsStored
    stored = samples.astype(f"{'i' if dataset.PixelRepresentation else 'u'}{dataset.BitsAllocated // 8}")
    return stored << unused >> unused


def _palette_colours(dataset: Dataset, indices: Array) -> Array:
    colours: Array = apply_color_lut(indices, dataset)
    if "RedPaletteColorLookupTableData" in dataset and not dataset.file_meta.TransferSyntaxUID.is_little_endian:
        colours = colours.byteswap()  # pydicom reads a plain table in the machine's byte order
    return (colours >> 8).astype(np.uint8) if colours.itemsize > indices.itemsize else colours


def _lookup(dataset: Dataset, frame: int, keyword: str, sequence: str) -> Any:
    """A tag's first value, from the dataset or from an enhanced file's functional groups."""
    groups = [
        *(dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1],
        *(dataset.get("SharedFunctionalGroupsSequence") or []),
    ]
    for place in [dataset, *(item for group in groups for item in group.get(sequence) or [])]:
        if (value := place.get(keyword)) not in (None, ""):
            return value[0] if isinstance(value, MultiValue) else value
    return None


def padding_range(dataset: Dataset, dtype: np.dtype[Any]) -> tuple[int, int] | None:
    """The lowest and highest padding value. Devices write them with either sign convention."""
    first = dataset.get("PixelPaddingValue")
    if not isinstance(first, int):
        return None
    last = dataset.get("PixelPaddingRangeLimit")
    low, high = sorted(np.array([first, last if isinstance(last, int) else first]).astype(dtype).tolist())
    return low, high


def _padding(dataset: Dataset, samples: Array) -> Array | None:
    bounds = padding_range(dataset, samples.dtype)
    if bounds is None or samples.ndim != 2:
        return None
    padding = (samples >= bounds[0]) & (samples <= bounds[1])
    return padding if padding.any() else None
