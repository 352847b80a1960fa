"""DICOM files in. pydicom parses them; imagecodecs decodes the JPEG family."""

import io
import zlib
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import get_frame
from pydicom.pixels import apply_color_lut, as_pixel_options, get_decoder, pixel_array

from coldpost.errors import ImageError
from coldpost.images.dicom import jpeg_plugin
from coldpost.images.dicom.overlays import has_embedded_overlay
from coldpost.images.dicom.places import places_in
from coldpost.images.dicom.tags import drop, put, value_of
from coldpost.images.dicom.values import meaning
from coldpost.images.image import MAX_BYTES, Array, Frames, Image, check_size, from_samples
from coldpost.images.raster import jpeg
from coldpost.notices import Notice

PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_LEFT_ON_DISK = 16 * 2**20  # bytes of pixels, from which a file's frames are fetched one by one


def open_dicom(file: BinaryIO, name: str) -> Frames:
    dataset = parse(file, name)
    frames = int(dataset.get("NumberOfFrames") or 1)
    source = _Pixels(dataset, file, frames, name)
    check_size((dataset.Rows, dataset.Columns), name)
    pixel_data = {tag: dataset.get_item(tag, keep_deferred=True) for tag in PIXEL_TAGS if tag in dataset}
    drop(dataset, *pixel_data)
    header = serialise(dataset)  # before more of it is parsed, which would rewrite it
    if not source.is_on_disk:
        dataset.update({element.tag: element for element in pixel_data.values()})
    return Frames(frames, partial(_read, dataset, source, header, name), partial(places_in, dataset))


class _Pixels:
    """A dataset's pixel data: in the dataset, or for a large stack still in its file."""

    def __init__(self, dataset: Dataset, file: BinaryIO, frames: int, name: str) -> None:
        self.frames, self._dataset, self._file = frames, dataset, file
        self._keyword = next((tag for tag in PIXEL_TAGS if tag in dataset), PIXEL_TAGS[0])
        raw = dataset.get_item(self._keyword, keep_deferred=True)
        is_deferred = isinstance(raw, RawDataElement) and raw.value is None and raw.length > _LEFT_ON_DISK
        self._raw = raw if isinstance(raw, RawDataElement) and is_deferred and frames > 1 else None
        if not (self.is_on_disk or dataset.get(self._keyword)):
            cause = f"no image, but {kind}" if (kind := other_kind(dataset)) else "truncated"
            raise ImageError(f"{name} has no pixel data: it is {cause}.")

    @property
    def is_on_disk(self) -> bool:
        return self._raw is not None

    def array(self, frame: int, **options: Any) -> Array:
        if self._raw is None:
            return pixel_array(self._dataset, index=frame, **options)
        self._file.seek(self._raw.value_tell)
        options = as_pixel_options(self._dataset, pixel_keyword=self._keyword, pixel_vr=self._raw.VR, **options)
        return get_decoder(self._dataset.file_meta.TransferSyntaxUID).as_array(self._file, index=frame, **options)[0]

    def stream_header(self, frame: int) -> jpeg.StreamHeader:
        if self._raw is not None:
            self._file.seek(self._raw.value_tell)
        data = self._file if self.is_on_disk else self._dataset.PixelData
        return jpeg.read_header(get_frame(data, frame, number_of_frames=self.frames))


def _read(dataset: Dataset, source: _Pixels, header: bytes, name: str, frame: int) -> Image:
    samples = _decode(dataset, source, frame, name)
    notices: list[Notice] = []
    if has_embedded_overlay(dataset):
        unused = 8 * samples.itemsize - dataset.BitsStored  # which a compressed stream still holds
        samples = samples << unused >> unused
        said = "An overlay lies in its pixels' unused bits. It is left out, here and in the result."
        notices.append(Notice("overlay", said))
    if corrections := _corrections(dataset, source, samples, frame):
        corrected = pydicom.dcmread(io.BytesIO(header))
        put(corrected, **corrections)
        header = serialise(corrected)
    if "BitsStored" in corrections:
        said = f"Its pixels need {corrections['BitsStored']} bits, though its header says {dataset.BitsStored}."
        notices.append(Notice("bits-stored", said))
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        samples = _palette_colours(dataset, samples)
    return from_samples(
        samples,
        name,
        "dicom",
        notices,
        inverted=_is_inverted(dataset),
        padding=_padding(dataset, samples),
        frame=frame,
        frames=source.frames,
        header=header,
        **meaning(dataset, frame, name, notices),
    )


def _is_inverted(dataset: Dataset) -> bool:
    """Whether low values are white. Digital X-ray says so in both tags, which means one inversion."""
    kind = dataset.PhotometricInterpretation
    return kind == "MONOCHROME1" or (kind == "MONOCHROME2" and value_of(dataset, "PresentationLUTShape") == "INVERSE")


def header_of(image: Image) -> Dataset:
    assert image.header is not None
    return pydicom.dcmread(io.BytesIO(image.header))


def class_of(dataset: Dataset) -> uid.UID:
    """Its SOP Class, which an anonymiser may have left in the file meta alone."""
    stated = value_of(dataset, "SOPClassUID") or value_of(dataset.file_meta, "MediaStorageSOPClassUID")
    return stated or uid.SecondaryCaptureImageStorage


def has_pixels(dataset: Dataset) -> bool:
    return any(tag in dataset for tag in PIXEL_TAGS)


def other_kind(dataset: Dataset) -> str | None:
    """The kind of an object that is no image, such as a report or a presentation state; else None."""
    kind = uid.UID(str(class_of(dataset)))
    if has_pixels(dataset) or "Image" in kind.name:
        return None
    if kind.keyword:
        return f"DICOM's {kind.name.partition(' Storage')[0]}"
    return "DICOM of a private class" if "SOPInstanceUID" in dataset else None  # else it may end within its class


def serialise(dataset: Dataset) -> bytes:
    """`dataset` in its own transfer syntax, whether or not its file meta is complete."""
    dataset.preamble = bytes(128)
    file = io.BytesIO()
    pydicom.dcmwrite(file, dataset)
    return file.getvalue()


def parse(file: BinaryIO, name: str) -> Dataset:
    if is_deflated := uid.DeflatedExplicitVRLittleEndian.encode() in file.read(2048):
        _check_inflated_size(file, name)
    file.seek(0)
    dataset = pydicom.dcmread(file, None if is_deflated else _LEFT_ON_DISK, force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def _check_inflated_size(file: BinaryIO, name: str) -> None:
    """pydicom inflates a whole deflated file before any of its header can be checked."""
    file.seek(0)
    data = file.read(MAX_BYTES)
    meta = 132 if data[128:132] == b"DICM" else 0
    start = meta + 12 + int.from_bytes(data[meta + 8 : meta + 12], "little")
    inflater, rest, size = zlib.decompressobj(-zlib.MAX_WBITS), data[start:], 0
    while rest and not inflater.eof:
        size += len(inflater.decompress(rest, 2**24))
        rest = inflater.unconsumed_tail
        if size > MAX_BYTES:
            raise ImageError(f"{name} inflates to more than the limit of {MAX_BYTES // 2**20} MB.")


def _decode(dataset: Dataset, source: _Pixels, frame: int, name: str) -> Array:
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.UncompressedTransferSyntaxes or syntax == uid.RLELossless:
        return _uncompressed(dataset, source, frame)
    if syntax not in jpeg_plugin.SYNTAXES:
        raise ImageError(f"{name} is compressed as {syntax.name}, which coldpost cannot decode.")
    header = source.stream_header(frame)
    if not header.complete:
        raise ImageError(f"{name} is truncated: its compressed pixels have no end marker.")
    if header.shape != (dataset.Rows, dataset.Columns):
        raise ImageError(f"{name} is damaged: its header and its compressed pixels disagree about the size.")
    return source.array(frame, decoding_plugin=jpeg_plugin.PLUGIN, planar_configuration=0)


def _uncompressed(dataset: Dataset, source: _Pixels, frame: int) -> Array:
    """pydicom takes the lowest bits, whatever High Bit says. That tag is often wrong, so the pixels must agree."""
    high, stored = value_of(dataset, "HighBit"), value_of(dataset, "BitsStored")
    if isinstance(high, int) and isinstance(stored, int) and stored <= high < dataset.BitsAllocated:
        words = source.array(frame, correct_unused_bits=False)
        words = words.astype(words.dtype.newbyteorder("="))
        unused, above = 8 * words.itemsize - stored, 8 * words.itemsize - 1 - high
        if (words << unused >> unused != words).any():
            return words << above >> unused
    return source.array(frame)


def _corrections(dataset: Dataset, source: _Pixels, samples: Array, frame: int) -> dict[str, Any]:
    """The tags that a compressed stream proves wrong."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in jpeg_plugin.SYNTAXES:
        return {}
    header, corrections = source.stream_header(frame), dict[str, Any]()
    needed = max(int(samples.max()), -int(samples.min()) - 1).bit_length() + (samples.dtype.kind == "i")
    if needed > dataset.BitsStored:
        corrections["BitsStored"] = min(header.bits, dataset.BitsAllocated)
    if syntax in uid.JPEG2000TransferSyntaxes and header.lossy and value_of(dataset, "LossyImageCompression") == "00":
        corrections["LossyImageCompression"] = "01"
    return corrections


def _palette_colours(dataset: Dataset, indices: Array) -> Array:
    colours: Array = apply_color_lut(indices, dataset)
    if "RedPaletteColorLookupTableData" in dataset and not dataset.file_meta.TransferSyntaxUID.is_little_endian:
        colours = colours.byteswap()  # pydicom reads a plain table in the machine's byte order
    return (colours >> 8).astype(np.uint8) if colours.itemsize > indices.itemsize else colours


def padding_range(dataset: Dataset, dtype: np.dtype[Any]) -> tuple[int, int] | None:
    """The lowest and highest padding value. Devices write them with either sign convention."""
    first = value_of(dataset, "PixelPaddingValue")
    if not isinstance(first, int):
        return None
    last = value_of(dataset, "PixelPaddingRangeLimit")
    low, high = sorted(np.array([first, last if isinstance(last, int) else first]).astype(dtype).tolist())
    return low, high


def _padding(dataset: Dataset, samples: Array) -> Array | None:
    bounds = padding_range(dataset, samples.dtype)
    if bounds is None or samples.ndim != 2:
        return None
    padding = (samples >= bounds[0]) & (samples <= bounds[1])
    return padding if padding.any() else None
