"""From paths and flags to problems and settings."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from coldpost.errors import ImageError, SettingsError
from coldpost.fitting.problem import Problem
from coldpost.images.files import SAMPLES, decode_image, read_image, read_sample
from coldpost.images.image import Image, Region
from coldpost.images.reference import converted
from coldpost.images.series.series import Series, SeriesFile
from coldpost.jobs.saved_settings import SavedSettings, read_settings
from coldpost.jobs.series_work import SeriesDenoising
from coldpost.jobs.service import Service
from coldpost.noise.hints import Hints
from coldpost.operators import Identity
from coldpost.settings import Settings
from coldpost_app.cli.flags import ImageFlags, TaskFlags
from coldpost_app.cli.tasks import bundled_sinogram, operator_of
from coldpost_app.cli.terminal import say

_SAMPLES = {f"sample:{name}": name for name in SAMPLES}


def read_problems(
    paths: Sequence[Path], references: Sequence[Path], flags: ImageFlags, task: TaskFlags
) -> tuple[Problem, ...]:
    if references and len(references) != len(paths):
        raise SettingsError(f"Give one --reference for each of the {len(paths)} files.")
    check_flags(flags, len(paths))
    return tuple(
        read_problem(path, references[index] if references else None, flags, task=task)
        for index, path in enumerate(paths)
    )


def check_flags(flags: ImageFlags, images: int) -> None:
    """Refuse once what would be wrong for every image."""
    if repeat_file(flags) and images > 1:
        raise SettingsError("A repeat exposure in --noise-from goes with one image, not several.")
    _region("--region", flags.region)
    _hints(flags)


def read_problem(
    path: Path,
    reference: Path | None,
    flags: ImageFlags,
    name: str | None = None,
    task: TaskFlags | None = None,
    member: SeriesFile | None = None,
) -> Problem:
    """`name` stands in for the file's own, and the `member` of a zip file for its content."""
    if reference is not None and flags.add_noise is not None:
        raise SettingsError("Give --reference or --add-noise, not both.")
    if flags.frame == "all":
        raise SettingsError("--frame all goes with denoise alone; choose one frame, and save what you find for all.")
    if task and flags.add_noise is not None and (task.flats, task.darks, task.row) != (None, None, None):
        raise SettingsError("--add-noise scans a clean slice, so it does not go with --flats, --darks or --row.")
    bundle = bundled_sinogram(path, task) if task and flags.add_noise is None else None
    operator = operator_of(task, bundle) if task else Identity()
    if operator.restores and flags.size and flags.add_noise is None:
        raise SettingsError("--size would change what was measured. Here it goes with --add-noise alone.")
    image = bundle.image if bundle else _read(path, flags.frame or 0, flags.size, member)
    image = replace(image, name=name or image.name)
    _say_notices(image)
    hints = _hints(flags)
    if repeat := repeat_file(flags):
        hints = replace(hints, repeat=_companion(repeat, image, flags, "repeat exposure"))
    if flags.add_noise is not None:
        problem = Problem.simulated(image, flags.add_noise, hints, operator)
    elif reference is None or not operator.restores:
        clean = _companion(reference, image, flags, "reference") if reference else None
        problem = Problem.of(image, clean, hints, operator)
    else:
        clean = _read(reference, 0, flags.size)
        if flags.reference_units and operator.keeps_values:
            clean = converted(clean, Problem.of(image, None, hints, operator).canvas, flags.reference_units)
        problem = Problem.of(image, clean, hints, operator)
    _say_notices(replace(image, notices=problem.image.notices[len(image.notices) :]))
    return replace(problem, region=_region("--region", flags.region))


def series_work(series: Series, reference: Path | None, flags: ImageFlags, settings: Settings) -> SeriesDenoising:
    if reference or repeat_file(flags) or flags.add_noise is not None:
        raise SettingsError(
            "A reference, a repeat exposure and simulated noise go with one frame; choose it by --frame."
        )
    series = series if flags.size is None else series.shrunk(flags.size)
    return SeriesDenoising.of(series, settings, _hints(flags), _region("--region", flags.region))


def is_sample(path: Path) -> bool:
    return str(path) in _SAMPLES


def repeat_file(flags: ImageFlags) -> Path | None:
    """--noise-from names a file, unless it is numbers with commas."""
    if flags.noise_from is None or re.fullmatch(r"[\d\s.+-]*(,[\d\s.+-]*)+", flags.noise_from):
        return None
    return Path(flags.noise_from)


def settings_from(values: dict[str, Any], saved: str | None, service: Service) -> Settings:
    if saved is None:
        return Settings.of(values)
    if saved.endswith(".json"):
        base = read_settings(Path(saved))
    else:
        shelf = SavedSettings(service.store.root)
        base = shelf.load(saved)
        if caveat := shelf.caveat(saved):
            say(caveat)
    if base.earlier and replace(base, **values) != base:
        say("The flags change the settings of a continued fit, so this is a new fit without its earlier stages.")
        base = replace(base, earlier=())
    if values.get("preset", base.preset) != base.preset:  # a preset is above all a number of steps
        base = replace(base, iterations=None)
    return replace(base, **values)


def _hints(flags: ImageFlags) -> Hints:
    """All but a repeat exposure."""
    flat = None if repeat_file(flags) else _region("--noise-from", flags.noise_from)
    return Hints(flags.noise_level, flags.noise_correlation, flat)


def _read(path: Path, frame: int, size: int | None, member: SeriesFile | None = None) -> Image:
    if member:
        image = decode_image(member.data or b"", path.name, frame)
    else:
        image = read_sample(_SAMPLES[str(path)]) if is_sample(path) else read_image(path, frame)
    return image if size is None else image.shrunk(size)


def _companion(path: Path, image: Image, flags: ImageFlags, role: str) -> Image:
    """A second picture of `image`, in its stored values. One with a single frame serves every frame."""
    other = _read(path, 0, flags.size)
    if image.frame and other.frames > 1:
        other = _read(path, image.frame, flags.size)
    other = converted(other, image, flags.reference_units, role=role)
    _say_notices(other)
    return other


def _say_notices(image: Image) -> None:
    for notice in image.notices:
        say(f"{image.name}: {notice}")


def _region(flag: str, text: str | None) -> Region | None:
    try:
        return None if text is None else Region.of([int(number) for number in text.split(",")])
    except ValueError:
        raise ImageError(f"{flag} takes TOP,LEFT,HEIGHT,WIDTH in pixels, not {text!r}.") from None
