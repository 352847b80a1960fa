"""DICOM files in. pydicom parses them; imagecodecs decodes the JPEG family."""

import io
import zlib
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.pixels import apply_color_lut, pixel_array

from coldpost.errors import ImageError
from coldpost.images import jpeg
from coldpost.images.image import MAX_BYTES, Array, Image, check_frame, check_size, from_samples
from coldpost.images.tags import numbers, put, value_of

PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def read_dicom(data: bytes, name: str, frame: int) -> Image:
    dataset = _parse(data, name)
    if not any(dataset.get(tag) for tag in PIXEL_TAGS):
        raise ImageError(f"{name} has no pixel data: it is truncated, or a DICOM file of another kind.")
    frames = int(dataset.get("NumberOfFrames") or 1)
    check_size((dataset.Rows, dataset.Columns), name)
    check_frame(frame, frames, name)
    pixel_data = [dataset.pop(tag) for tag in PIXEL_TAGS if tag in dataset]
    header = serialise(dataset)  # before more of it is parsed, which would rewrite it
    dataset.update({element.tag: element for element in pixel_data})
    samples = _decode(dataset, frame, frames, name)
    notices: list[str] = []
    if corrections := _corrections(dataset, samples, frame, frames):
        corrected = pydicom.dcmread(io.BytesIO(header))
        put(corrected, **corrections)
        header = serialise(corrected)
    if "BitsStored" in corrections:
        notices.append(
            f"Its pixels need {corrections['BitsStored']} bits, though its header says {dataset.BitsStored}."
        )
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        samples = _palette_colours(dataset, samples)

    rescale = _group(dataset, frame, "PixelValueTransformationSequence", "RescaleSlope", "RescaleIntercept")
    slope, intercept = numbers(rescale, "RescaleSlope"), numbers(rescale, "RescaleIntercept")
    if slope is None or intercept is None:
        raise ImageError(f"{name} is damaged: its Rescale Slope or Intercept is not a number.")
    hounsfield = value_of(dataset, "Modality") == "CT" and value_of(rescale, "RescaleType") in ("HU", "", None)
    return from_samples(
        samples,
        name,
        "dicom",
        notices,
        inverted=dataset.PhotometricInterpretation == "MONOCHROME1",
        slope=next(filter(None, slope), 1.0),
        intercept=next(iter(intercept), 0.0),
        units="HU" if hounsfield else "",
        padding=_padding(dataset, samples),
        frame=frame,
        frames=frames,
        header=header,
        **_display(dataset, frame, notices),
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
    if syntax not in jpeg.SYNTAXES:
        raise ImageError(f"{name} is compressed as {syntax.name}, which coldpost cannot decode.")
    header = _stream_header(dataset, frame, frames)
    if not header.complete:
        raise ImageError(f"{name} is truncated: its compressed pixels have no end marker.")
    if header.shape != (dataset.Rows, dataset.Columns):
        raise ImageError(f"{name} is damaged: its header and its compressed pixels disagree about the size.")
    return pixel_array(dataset, index=frame, decoding_plugin=jpeg.PLUGIN, planar_configuration=0)


def _stream_header(dataset: Dataset, frame: int, frames: int) -> jpeg.Header:
    return jpeg.read_header(get_frame(dataset.PixelData, frame, number_of_frames=frames))


def _corrections(dataset: Dataset, samples: Array, frame: int, frames: int) -> dict[str, Any]:
    """The tags that a compressed stream proves wrong."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in jpeg.SYNTAXES:
        return {}
    header, corrections = _stream_header(dataset, frame, frames), dict[str, Any]()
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


def _group(dataset: Dataset, frame: int, sequence: str, *keywords: str) -> Dataset:
    """Where a frame's `keywords` are: in the dataset, or in an enhanced file's functional groups."""
    groups = [
        *(dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1],
        *(dataset.get("SharedFunctionalGroupsSequence") or []),
    ]
    places = [dataset, *(item for group in groups for item in group.get(sequence) or [])]
    return next((place for place in places if any(keyword in place for keyword in keywords)), dataset)


def _display(dataset: Dataset, frame: int, notices: list[str]) -> dict[str, Any]:
    """The `window` and `tone` of an `Image`. A fault in them is no reason to refuse the pixels."""
    if "ModalityLUTSequence" in dataset:  # they are in its output's values
        return {}
    group = _group(dataset, frame, "FrameVOILUTSequence", "WindowCenter", "VOILUTSequence")
    centre, width = numbers(group, "WindowCenter"), numbers(group, "WindowWidth")
    if centre and width and width[0] > 0:
        return {"window": (centre[0] - width[0] / 2, centre[0] + width[0] / 2)}
    try:
        if group.get("VOILUTSequence"):
            return _voi_lut(group.VOILUTSequence[0], dataset.file_meta.TransferSyntaxUID.is_little_endian)
    except (AttributeError, IndexError, TypeError, ValueError):
        centre = None
    if centre is None or width is None:
        notices.append("Its display window cannot be read, and is ignored.")
    return {}


def _voi_lut(item: Dataset, little_endian: bool) -> dict[str, Any]:
    entries, first, _ = item.LUTDescriptor
    entries, table = entries % 2**16 or 2**16, item.LUTData
    if isinstance(table, bytes):
        table = np.frombuffer(table, "u1" if len(table) < 2 * entries else "<u2" if little_endian else ">u2")
    table = np.array(table[:entries], float)
    changes = np.flatnonzero(np.diff(table))
    start, stop = int(changes[0]), int(changes[-1]) + 1
    tone = (np.interp(np.linspace(start, stop, 256), np.arange(len(table)), table) - table.min()) / np.ptp(table)
    return {"window": (float(first + start), float(first + stop)), "tone": tuple(tone.round(4).tolist())}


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
