"""The description in which ImageJ keeps a TIFF file's calibration and axes, read and written as ImageJ does."""

import math
import re
from typing import Any

import numpy as np

from coldpost.images.image import Image
from coldpost.images.places import Place
from coldpost.images.spacing import millimetres
from coldpost.images.tiff.axes import makes_up, places_along
from coldpost.notices import Notice

_LENGTH_KEYS = ("unit", "yunit")
_VALUE_KEYS = ("cf", "c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7", "c8", "vunit", "zeroclip")
_STEP_KEYS = ("spacing", "zunit", "finterval", "tunit")
_SHAPE_KEYS = ("images", "channels", "slices", "frames", "hyperstack", "mode", "order")
_COUNTS = {"T": "frames", "Z": "slices", "C": "channels"}
_LINE = "0"  # the function c0 + c1 · stored
_RESOLUTION_UNITS = {"centimeter": "cm", "inch": "inch"}


def calibration(metadata: dict[str, Any], is_float: bool, notices: list[Notice]) -> dict[str, Any]:
    """The fields of `Image` that the description fills."""
    keys = (*_LENGTH_KEYS, *_VALUE_KEYS, *_STEP_KEYS, *_SHAPE_KEYS)
    kept = {key: _text(metadata[key]) for key in keys if key in metadata}
    fields: dict[str, Any] = {"imagej": kept or None}
    units, line = kept.get("vunit", "").replace("Gray Value", ""), (metadata.get("c1"), metadata.get("c0"))
    if kept.get("cf") == _LINE and all(isinstance(c, int | float) and math.isfinite(c) for c in line) and line[0]:
        return fields | {"slope": float(metadata["c1"]), "intercept": float(metadata["c0"]), "units": units}
    if "cf" in kept:
        said = "Its calibration is not a straight line: it is kept on export, but numbers are stored values."
        notices.append(Notice("curved-calibration", said))
    elif is_float:  # which ImageJ holds in their units
        fields["units"] = units
    return fields


def has_curve(image: Image) -> bool:
    """Whether a function other than a straight line calibrates it. ImageJ applies one to whole numbers alone."""
    return (image.imagej or {}).get("cf", _LINE) != _LINE


def places(metadata: dict[str, Any], frames: int) -> list[Place]:
    axes = str(metadata.get("order", "")).upper()[::-1]
    axes = axes if sorted(axes) == sorted(_COUNTS) else "TZC"
    shape = tuple(metadata.get(_COUNTS[axis], 1) for axis in axes)
    # ImageJ leaves out a spacing of 1.
    spacing = millimetres(metadata.get("spacing", 1), _text(metadata.get("zunit", metadata.get("unit", ""))))
    return places_along(axes, shape, spacing) if makes_up(shape, frames) else [Place()] * frames


def description_for(source: Image, *, as_source: bool, is_stack: bool) -> bytes | None:
    """The description of a result, or None if it needs none. It calibrates the values only if `as_source`."""
    stated = source.imagej or {}

    def those(keys: tuple[str, ...]) -> dict[str, str]:
        return {key: stated[key] for key in keys if key in stated}

    kept = those(_LENGTH_KEYS)
    if as_source and (np.dtype(source.depth).kind != "f" or has_curve(source)):
        kept |= those(_VALUE_KEYS)
    elif as_source and source.units:
        kept["vunit"] = source.units
    if is_stack and stated.get("images") == str(source.frames):
        kept |= those(_STEP_KEYS + _SHAPE_KEYS)
    elif is_stack and kept:
        kept |= those(_STEP_KEYS) | dict.fromkeys(("images", "slices"), str(source.frames))
    if not kept:
        return None
    if source.resolution and source.resolution.unit in _RESOLUTION_UNITS:  # a description overrides the tag's unit
        kept.setdefault("unit", _RESOLUTION_UNITS[source.resolution.unit])
    lines = "".join(f"{key}={value}\n" for key, value in ({"ImageJ": "1.11a"} | kept).items())
    return re.sub(r"[^\0-~]", lambda found: f"\\u{ord(found[0]):04X}", lines).encode()


def _text(value: object) -> str:
    """A value that tifffile has parsed, as Java spells it, and without the escapes of Java's properties."""
    if isinstance(value, bool):
        return str(value).lower()
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), str(value))
