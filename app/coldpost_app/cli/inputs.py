"""From paths and flags to requests."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from coldpost.caching import cached_property
from coldpost.errors import ImageError, SettingsError
from coldpost.fitting.learnt_prior import LearntPrior, as_prior
from coldpost.fitting.problem import Problem
from coldpost.images.files import SAMPLES, decode_image, read_image, read_sample
from coldpost.images.image import Image, Region
from coldpost.images.series.series import SeriesFile
from coldpost.jobs.request import Request
from coldpost.jobs.saved_settings import SavedSettings, read_settings
from coldpost.jobs.service import Service
from coldpost.jobs.work import Denoising
from coldpost.operators import Identity, Operator
from coldpost.options import ImageOptions
from coldpost.settings import Settings
from coldpost_app.cli.flags import ImageFlags, TaskFlags, given
from coldpost_app.cli.tasks import bundled_sinogram, operator_from
from coldpost_app.cli.terminal import say

_SAMPLES = {f"sample:{name}": name for name in SAMPLES}


@dataclass(frozen=True)
class Inputs:
    """The flags that hold for all images of a command. What would be wrong for every one is refused at once."""

    flags: ImageFlags
    task: TaskFlags
    settings: Settings

    def __post_init__(self) -> None:
        ImageOptions(**given(self.flags, ImageOptions))
        self._regions()
        self._prior  # noqa: B018

    @cached_property
    def _prior(self) -> LearntPrior | None:
        return None if self.flags.prior is None else as_prior(self.flags.prior)

    @property
    def repeat(self) -> Path | None:
        """--noise-from names a file, unless it is numbers with commas."""
        if self.flags.noise_from is None or re.fullmatch(r"[\d\s.+-]*(,[\d\s.+-]*)+", self.flags.noise_from):
            return None
        return Path(self.flags.noise_from)

    def request(
        self, path: Path, reference: Path | None, name: str | None = None, member: SeriesFile | None = None
    ) -> Request:
        """`name` stands in for the file's own, and the `member` of a zip file for its content."""
        flags, task = self.flags, self.task
        if flags.frame == "all":
            raise SettingsError("--frame all goes with denoise alone; choose one frame here.")
        if task and flags.add_noise is not None and (task.flats, task.darks, task.row) != (None, None, None):
            raise SettingsError("--add-noise scans a clean slice, so it does not go with --flats, --darks or --row.")
        bundle = bundled_sinogram(path, task) if task and flags.add_noise is None else None
        operator = operator_from(task, bundle) if task else Identity()
        image = bundle.image if bundle else _read(path, flags.frame or 0, member)
        return self.request_on(replace(image, name=name or image.name), reference, operator)

    def request_on(self, image: Image, reference: Path | None, operator: Operator | None = None) -> Request:
        clean, repeat = (_companion(path, image.frame) if path else None for path in (reference, self.repeat))
        flat, region = self._regions()
        options = given(self.flags, ImageOptions)
        return Request(
            image, operator or Identity(), clean, flat, repeat, region, self.settings, self._prior, **options
        )

    def _regions(self) -> tuple[Region | None, Region | None]:
        flat = None if self.repeat else _region("--noise-from", self.flags.noise_from)
        return flat, _region("--region", self.flags.region)


def work_of(request: Request) -> Denoising:
    work = request.work()
    say_notices(request, work.problem)
    return work


def say_notices(request: Request, problem: Problem) -> None:
    """Print the notices of the request's images, from reading and from preparing them."""
    images = filter(None, (request.image, problem.image, problem.reference, problem.hints.repeat))
    for notice in dict.fromkeys(f"{image.name}: {notice}" for image in images for notice in image.notices):
        say(notice)


def is_sample(path: Path) -> bool:
    return str(path) in _SAMPLES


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


def _read(path: Path, frame: int, member: SeriesFile | None = None) -> Image:
    if member:
        return decode_image(member.data or b"", path.name, frame)
    return read_sample(_SAMPLES[str(path)]) if is_sample(path) else read_image(path, frame)


def _companion(path: Path, frame: int) -> Image:
    """A second picture of the image. One with a single frame serves every frame."""
    other = _read(path, 0)
    return _read(path, frame) if frame and other.frames > 1 else other


def _region(flag: str, text: str | None) -> Region | None:
    try:
        return None if text is None else Region.of([int(number) for number in text.split(",")])
    except ValueError:
        raise ImageError(f"{flag} takes TOP,LEFT,HEIGHT,WIDTH in pixels, not {text!r}.") from None
