"""What a DICOM file's stored values mean: its rescale or look-up table, and its display window."""

from typing import Any

import numpy as np
from pydicom import Dataset, uid

from coldpost.errors import ImageError
from coldpost.images.dicom.tags import group_of, numbers, value_of
from coldpost.images.image import Array
from coldpost.notices import Notice

_UNREADABLE = (AttributeError, IndexError, TypeError, ValueError)
_ANGIOGRAMS = (uid.XRayAngiographicImageStorage, uid.XRayRadiofluoroscopicImageStorage)
_UNITS = ("HU", "OD")
_NOT_LINEAR = {"LOG": "logarithmic in X-ray intensity", "DISP": "processed for display"}


def meaning(dataset: Dataset, frame: int, name: str, notices: list[Notice]) -> dict[str, Any]:
    """The fields of `Image` that hold its units and its window."""
    table, shown = _table(dataset, frame, name), _display(dataset, frame, notices)
    fields = table or _rescale(dataset, frame, name)
    # An angiogram's table only leads back to X-ray intensity, so its window is in stored values.
    is_angiogram = value_of(dataset, "SOPClassUID") in _ANGIOGRAMS or "ModalityLUTSequence" not in dataset
    is_stored = table is not None and is_angiogram
    if "table" in fields:
        notices.append(
            Notice(
                "curved-table",
                "Its look-up table is not a straight line. Measurements go through it; "
                "pictures, the noise level and the error map are in stored values.",
            )
        )
        return fields | (_before_table(shown, *fields["table"]) if shown and not is_stored else shown)
    if shown and is_stored:
        shown["window"] = tuple(sorted(fields["slope"] * end + fields["intercept"] for end in shown["window"]))
    return fields | {"nonlinearity": _relationship(dataset, frame)} | shown


def _before_table(shown: dict[str, Any], inputs: Array, outputs: Array) -> dict[str, Any]:
    """The window and tone that show stored values as `shown` shows the table's outputs."""
    (low, high), tone = shown["window"], shown.get("tone", (0, 1))
    greys = np.interp(outputs, np.linspace(low, high, len(tone)), tone)
    return _tone(int(inputs[0]), greys) if np.ptp(greys) else {}


def _rescale(dataset: Dataset, frame: int, name: str) -> dict[str, Any]:
    rescale = group_of(dataset, frame, "PixelValueTransformationSequence", "RescaleSlope", "RescaleIntercept")
    slope, intercept = numbers(rescale, "RescaleSlope"), numbers(rescale, "RescaleIntercept")
    if slope is None or intercept is None:
        raise ImageError(f"{name} is damaged: its Rescale Slope or Intercept is not a number.")
    hounsfield = value_of(dataset, "Modality") == "CT" and value_of(rescale, "RescaleType") in ("HU", "", None)
    return {
        "slope": next(filter(None, slope), 1.0),
        "intercept": next(iter(intercept), 0.0),
        "units": "HU" * hounsfield,
    }


def _table(dataset: Dataset, frame: int, name: str) -> dict[str, Any] | None:
    """The fields from a Modality LUT, or an enhanced angiogram's table to intensity. A straight one is a rescale."""
    linearising = group_of(dataset, frame, "PixelIntensityRelationshipLUTSequence", "LUTFunction")
    items = [*(value_of(dataset, "ModalityLUTSequence") or [])]
    items += [linearising] * (value_of(linearising, "LUTFunction") == "TO_LINEAR")
    if not items:
        return None
    try:
        first, outputs = _entries(items[0], dataset)
    except _UNREADABLE as error:
        raise ImageError(f"{name} is damaged: its Modality LUT cannot be read.") from error
    if dataset.get("PixelRepresentation"):  # devices write it with either sign convention
        first = int(np.array(first).astype(np.int16))
    inputs, kind = first + np.arange(len(outputs)), value_of(items[0], "ModalityLUTType")
    fields = {"units": kind if kind in _UNITS else ""}
    slope = (outputs[-1] - outputs[0]) / max(len(outputs) - 1, 1)
    is_whole = len(outputs) >= 2**dataset.BitsStored  # beyond a table's ends, its output stays the same
    if is_whole and slope and abs(outputs[0] + slope * (inputs - first) - outputs).max() <= 0.5:
        return fields | {"slope": float(slope), "intercept": float(outputs[0] - slope * first)}
    return fields | {"table": np.array([inputs, outputs])}


def _relationship(dataset: Dataset, frame: int) -> str:
    group = group_of(dataset, frame, "FramePixelDataPropertiesSequence", "PixelIntensityRelationship")
    stated = str(value_of(group, "PixelIntensityRelationship"))
    if stated == "LIN" and numbers(group, "PixelIntensityRelationshipSign") == [-1]:
        return "falling as X-ray intensity rises"
    return _NOT_LINEAR.get(stated, "")


def _display(dataset: Dataset, frame: int, notices: list[Notice]) -> dict[str, Any]:
    """The `window` and `tone` of an `Image`. A fault in them is no reason to refuse the pixels."""
    group = group_of(dataset, frame, "FrameVOILUTSequence", "WindowCenter", "VOILUTSequence")
    centre, width = numbers(group, "WindowCenter"), numbers(group, "WindowWidth")
    if centre and width and width[0] > 0:
        return {"window": (centre[0] - width[0] / 2, centre[0] + width[0] / 2)}
    try:
        if group.get("VOILUTSequence"):
            return _tone(*_entries(group.VOILUTSequence[0], dataset))
    except _UNREADABLE:
        centre = None
    if centre is None or width is None:
        notices.append(Notice("window-unreadable", "Its display window cannot be read, and is ignored."))
    return {}


def _entries(item: Dataset, dataset: Dataset) -> tuple[int, Array]:
    """A look-up table's first input, and its outputs."""
    entries, first, _ = item.LUTDescriptor
    entries, table = entries % 2**16 or 2**16, item.LUTData
    if isinstance(table, bytes):
        word = "<u2" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">u2"
        table = np.frombuffer(table, "u1" if len(table) < 2 * entries else word)
    if len(table) < 2:
        raise ValueError("a table of one entry")
    return first, np.array(table[:entries], float)


def _tone(first: int, table: Array) -> dict[str, Any]:
    changes = np.flatnonzero(np.diff(table))
    start, stop = int(changes[0]), int(changes[-1]) + 1
    tone = (np.interp(np.linspace(start, stop, 256), np.arange(len(table)), table) - table.min()) / np.ptp(table)
    return {"window": (float(first + start), float(first + stop)), "tone": tuple(tone.round(4).tolist())}
