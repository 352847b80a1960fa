"""From paths and flags to problems and settings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from coldpost.errors import ImageError, SettingsError
from coldpost.fitting.problem import Problem
from coldpost.images.files import SAMPLES, read_image, read_sample
from coldpost.images.image import Image, Region
from coldpost.jobs.saved_settings import SavedSettings, read_settings
from coldpost.jobs.service import Service
from coldpost.settings import Settings
from coldpost_app.cli.flags import ImageFlags
from coldpost_app.cli.terminal import say

_SAMPLES = {f"sample:{name}": name for name in SAMPLES}


def read_problems(paths: Sequence[Path], references: Sequence[Path], flags: ImageFlags) -> tuple[Problem, ...]:
    if references and len(references) != len(paths):
        raise SettingsError(f"Give one --reference for each of the {len(paths)} files.")
    return tuple(
        read_problem(path, references[index] if references else None, flags) for index, path in enumerate(paths)
    )


def read_problem(path: Path, reference: Path | None, flags: ImageFlags, name: str | None = None) -> Problem:
    """`name` stands in for the file's own."""
    if reference is not None and flags.add_noise is not None:
        raise SettingsError("Give --reference or --add-noise, not both.")
    image = _read(path, flags)
    image = replace(image, name=name or image.name)
    for notice in image.notices:
        say(f"{image.name}: {notice}")
    if flags.add_noise is None:
        problem = Problem.of(image, None if reference is None else _read(reference, flags))
    else:
        problem = Problem.simulated(image, flags.add_noise)
    return replace(problem.with_noise(flags.noise_level, flags.noise_correlation), region=_region(flags.region))


def settings_from(values: dict[str, Any], saved: str | None, service: Service) -> Settings:
    if saved is None:
        return Settings.of(values)
    base = read_settings(Path(saved)) if saved.endswith(".json") else SavedSettings(service.store.root).load(saved)
    return replace(base, **values)


def _read(path: Path, flags: ImageFlags) -> Image:
    image = read_sample(_SAMPLES[str(path)]) if str(path) in _SAMPLES else read_image(path, flags.frame)
    return image if flags.size is None else image.shrunk(flags.size)


def _region(text: str | None) -> Region | None:
    try:
        return None if text is None else Region.of([int(number) for number in text.split(",")])
    except ValueError:
        raise ImageError(f"--region takes TOP,LEFT,HEIGHT,WIDTH in pixels, not {text!r}.") from None
