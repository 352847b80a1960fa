"""A result as files: the denoised image, its error map, and a JSON description without patient tags."""

import json
import math
import os
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from coldpost.errors import ImageError
from coldpost.export.folder import write_files
from coldpost.fitting.presets import resolve
from coldpost.fitting.result import Result
from coldpost.fitting.stages import history_of
from coldpost.images.files import base_name, shortened, split_name
from coldpost.images.image import Image, digest
from coldpost.images.saving.precision import Precision
from coldpost.images.saving.writing import encode_like, encode_map
from coldpost.images.spacing import spacing_of
from coldpost.noise.hints import Hints
from coldpost.notices import codes
from coldpost.operators import Identity, Operator
from coldpost.operators.base import arguments_of
from coldpost.settings import Settings

_IDENTITY = Identity()


def _canvas(result: Result, image: Image) -> Image:
    """The image that the result's files take their size, spacing and format from."""
    return result.operator.canvas(image, result.mean)


def file_names(image: Image, operator: Operator = _IDENTITY, precision: Precision | None = None) -> dict[str, str]:
    """The three files' names, by part. The JSON is last, so it marks a whole set. A series gives `precision`."""
    format, precision = (image.format, precision) if precision else operator.storage(image)
    format = precision.format_for(format)
    stem, suffix = split_name(replace(image, format=format))
    std = ".std" + (suffix.lower() if format == "nifti" else ".tif")
    if image.region is not None:
        stem += ".region-{}-{}-{}x{}".format(*image.region)
    if operator.restores:
        stem = shortened(stem, f".restored.std{suffix}") + ".restored"
        return {"denoised": stem + suffix, "std": stem + std, "settings": f"{stem}.json"}
    stem = shortened(stem, f".denoised{suffix}")
    return {"denoised": f"{stem}.denoised{suffix}", "std": stem + std, "settings": f"{stem}.json"}


def describe_input(image: Image) -> dict[str, Any]:
    names = ("frame", "slope", "intercept", "units", "notices", "region", "size", "added_noise")
    return {
        "name": base_name(image.name),  # an archive's folders are often named after the patient
        **{name: getattr(image, name) for name in names},
        "notice_codes": codes(image.notices),
        "shape": image.pixels.shape,
        "sha256": digest(image.pixels),
    }


def describe_hints(hints: Hints) -> dict[str, Any]:
    repeat = hints.repeat and digest(hints.repeat.pixels)
    return {"level": hints.level, "correlation": hints.correlation, "flat": hints.flat, "repeat": repeat}


def describe(result: Result, image: Image, hints: Hints | None = None) -> dict[str, Any]:
    """`defaults` and `hints` tell a later version what was asked for, as against chosen or estimated."""
    settings, canvas = result.settings, _canvas(result, image)
    return {
        "coldpost": version("coldpost"),
        "input": describe_input(replace(image, notices=tuple(dict.fromkeys(image.notices + result.notices)))),
        "settings": asdict(settings),
        "strength": result.strength,
        "neighbours_used": len(result.neighbours),
        "prior": result.prior and asdict(result.prior),
        "noise": result.noise.summary(image),
        "warnings": result.warnings,
        "warning_codes": codes(result.warnings),
        "steps_done": result.progress.step,
        "finished": result.progress.fraction == 1,
        "seconds": round(result.progress.seconds, 2),
        "device": result.device,
        "score": {"name": result.score_name, "value": result.score if math.isfinite(result.score) else None},
        "defaults": asdict(resolve(Settings(settings.preset, settings.method), result.operator)),
        "hints": hints and describe_hints(hints),
    } | ({"operator": _describe_operator(result.operator, canvas)} if result.operator.restores else {})


def _describe_operator(operator: Operator, canvas: Image) -> dict[str, Any]:
    spacing = spacing_of(canvas)
    return {
        "kind": type(operator).__name__,
        **operator.summary(),
        "caution": operator.words.caution,
        "result_shape": canvas.pixels.shape,
        "result_spacing_mm": spacing[:2] if spacing.unit == "mm" else None,
    }


def _choices(result: Result, image: Image) -> str:
    facts = asdict(result.settings) | {
        "earlier": None,
        "neighbours": len(result.neighbours) or None,
        "strength": result.strength,
        "prior": result.prior and f"{result.prior.name} {result.prior.digest}",
        "working size": image.size,
        "region": image.region and "top {} left {} height {} width {}".format(*image.region),
        "simulated noise": image.added_noise,
    }
    return ", ".join(f"{name} {value}" for name, value in facts.items() if value is not None)


def derivation(result: Result, image: Image) -> str:
    caution = " It came with warnings: see its JSON file." if result.warnings else ""
    history = f" The fit was continued: {history_of(result)}." if result.settings.earlier else ""
    label, caution = result.operator.words.label, f" {result.operator.words.caution}".rstrip() + caution
    return (
        f"{label} by coldpost {version('coldpost')} after {result.progress.step} steps ({_choices(result, image)})."
        f"{caution} Research use only.{history}"
    )


def request_of(result: Result, image: Image, hints: Hints | None) -> str:
    """What was asked for, and of what kind of device. It is the same for slices that are treated alike, one by one."""
    arguments = {name: value for name, value in arguments_of(result.operator).items() if np.isscalar(value)}
    hints = hints or Hints()
    said = (hints.level, hints.correlation, hints.flat, hints.repeat is not None)
    run = (version("coldpost"), result.progress.step, result.settings.earlier, result.device.partition(":")[0])
    return str([_choices(result, image), type(result.operator).__name__, arguments, said, run])


def encode_part(part: str, result: Result, image: Image, hints: Hints | None = None) -> bytes:
    """The content of one of the files of `file_names`."""
    if part == "settings":
        return json.dumps(describe(result, image, hints), indent=2).encode()
    canvas, description = _canvas(result, image), derivation(result, image)
    if part == "std":
        return encode_map(result.std, canvas, description)
    key, precision = request_of(result, image, hints), result.operator.storage(image)[1]
    return encode_like(result.mean, canvas, description, key, precision, result.operator.words.label)


def save_result(result: Result, image: Image, folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
    """Write NAME.denoised.EXT, NAME.std.tif and NAME.json: all, or none. A restoration's are NAME.restored.*.

    Args:
        result: Its maps are written in stored values.
        image: What was denoised or restored. It gives the name, the format, the units and any DICOM tags.
        folder: It is made if need be.
        overwrite: Whether to replace files of these names.

    Returns:
        The paths that were written.

    Example:
        >>> coldpost.save_result(coldpost.denoise(image), image, "denoised")
    """
    image = result.operator.as_data(image)
    sides = 2 if result.operator.keeps_values else 1  # a scan's detector may have been widened
    if image.pixels.shape[:sides] != np.shape(result.mean if result.noisy is None else result.noisy)[:sides]:
        raise ImageError("The result is not of this image: their sizes differ.")
    files = {name: encode_part(part, result, image) for part, name in file_names(image, result.operator).items()}
    return write_files(Path(folder), files, overwrite)
