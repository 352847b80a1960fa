"""The user's choices about the image and its noise, and the problem that follows from them."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from coldpost.caching import cached_property
from coldpost.errors import ColdpostError, ImageError, TransposedError, explain
from coldpost.evaluation.others import Other
from coldpost.evaluation.peers import best_blur
from coldpost.fitting.learnt_prior import LearntPrior
from coldpost.fitting.problem import Problem
from coldpost.fitting.suitability import under
from coldpost.images.display import Display
from coldpost.images.files import SAMPLES, read_sample
from coldpost.images.image import Image, Region, digest
from coldpost.images.reference import converted
from coldpost.images.scans.hdf5 import is_hdf5
from coldpost.images.series.series import Series, SeriesFile
from coldpost.jobs.request import Request
from coldpost.noise.model import Noise, add_noise
from coldpost.operators.choice import options_in
from coldpost.operators.flat_field import RawScan
from coldpost.options import ImageOptions
from coldpost.settings import ADDED_NOISE
from coldpost_app.state.file import File
from coldpost_app.state.task import Task

SAMPLE_SIZE = 256
_MOST_BLURRED_PIXELS = 1024**2  # tuning a blur on more would keep the user waiting
_UNUSED_NOISE = Noise((0.0,), (1.0,))  # of an image that is only shown


@dataclass(frozen=True, eq=False)
class Source(ImageOptions):
    """Either a `sample` or an `upload`. The choices of each `mode` and `noise_from` stay while another is chosen."""

    sample: str | None = None
    upload: File | None = None
    mode: Literal["own", "simulated", "reference"] = "own"
    add_noise: float = 0.1
    reference: File | None = None
    noise_from: Literal["image", "flat", "repeat"] = "image"
    flat: Region | None = None
    repeat: File | None = None
    task: Task = field(default_factory=Task)
    raw: RawScan | None = None
    """The projections of which `upload` is one row, if it `is_sinogram`. They are not stored."""
    other: File | None = None
    """What another method made of the input."""

    @classmethod
    def of_problem(cls, problem: Problem) -> "Source":
        """The choices behind a problem that was made elsewhere, as far as its pixels tell them."""
        image, clean, hints = problem.image, problem.reference, problem.hints
        source = cls(
            upload=File(image),
            noise_from="flat" if hints.flat else "repeat" if hints.repeat else "image",
            flat=hints.flat,
            repeat=File(hints.repeat) if hints.repeat else None,
            noise_level=hints.level,
            noise_correlation=hints.correlation,
            task=Task.of_operator(problem.operator),
        )
        if clean is not None and not problem.restores and (added := _added_noise(image, clean)):
            source = replace(source, upload=File(clean), mode="simulated", add_noise=added)
        elif clean is not None:
            source = replace(source, mode="reference", reference=File(clean))
        image = source.file.image
        if (name := image.name.removesuffix(".dcm")) in SAMPLES:
            sample = replace(source, sample=name, upload=None, size=max(image.pixels.shape) if image.extent else None)
            if np.array_equal(sample.image.pixels, image.pixels):
                return sample
        return source

    @property
    def file(self) -> File:
        return self.upload or _sample_file(self.sample)

    @property
    def files(self) -> list[File]:
        """Every uploaded file: the image and its companions."""
        return [each for each in (self.upload, self.reference, self.repeat, self.other) if each]

    @cached_property
    def image(self) -> Image:
        """The image at the working size, before any simulated noise."""
        image = self.file.image
        if not self.is_sinogram:
            return image if self.size is None else image.shrunk(self.size)
        if self.task.views == "rows":
            return image
        return replace(image, pixels=image.pixels.T.copy(), padding=None if image.padding is None else image.padding.T)

    @property
    def is_sinogram(self) -> bool:
        return self.task.kind == "ct" and self.mode != "simulated"

    @property
    def problem(self) -> Problem:
        """The problem to fit; or while there is an `obstacle`, the bare image, only to be shown."""
        return self._posed[0]

    @property
    def obstacle(self) -> str:
        """Why the task cannot start. Its choices must fit one another, so none can be refused as it is made."""
        return self._posed[1]

    @property
    def lacks_holes(self) -> bool:
        """An image's own NaN pixels need no painting."""
        return self.task.kind == "inpaint" and self.task.is_unpainted and bool(np.isfinite(self.image.pixels).all())

    @property
    def blankness(self) -> str:
        """Which of the frames in use has nothing in it, as a sentence; empty if none."""
        if self.file.is_blank:
            whole = " “Denoise all” leaves it as it is." * (self.mode == "own" and not self.task.restores)
            return f"{self.file.place} is blank, so there is nothing to work on in it.{whole}"
        companions = {
            "reference": self.reference if self.mode == "reference" else None,
            "repeat exposure": self.repeat if self.noise_from == "repeat" else None,
        }
        blank = (f"{file.place} of the {role} is blank." for role, file in companions.items() if file and file.is_blank)
        return next(blank, "")

    @property
    def typical(self) -> "Source":
        """What stands for its series: itself, or in place of a blank slice the nearest other."""
        return self._nearest_picture if self.file.is_blank else self

    @cached_property
    def _nearest_picture(self) -> "Source":
        return self.at_frame(self.file.nearest_picture)

    @cached_property
    def _posed(self) -> tuple[Problem, str]:
        if self.blankness:
            return Problem(self.image, _UNUSED_NOISE), self.blankness
        try:
            return self._request().problem(), ""
        except ColdpostError as error:
            if not self.task.restores:
                raise
            obstacle = explain(error)
            if isinstance(error, TransposedError):  # the library's advice is to turn the array, which a field does here
                other = "Columns" if self.task.views == "rows" else "Rows"
                obstacle = f"{error.finding} Set “Views are” to “{other}”."
            return Problem(self.image, _UNUSED_NOISE), obstacle

    def problem_in(self, region: Region | None, prior: LearntPrior | None) -> Problem:
        """`problem` in a region, and under a learnt prior if that suits it there. Finding that out is slow."""
        if prior is None or self.obstacle:
            return replace(self.problem, region=region)
        return self._tried(region, prior)

    @cached_property
    def _tried(self) -> Callable[[Region | None, LearntPrior], Problem]:
        problem = self.problem
        return lru_cache(2)(lambda region, prior: under(prior, replace(problem, region=region)))

    def _request(self) -> Request:
        """The request for the choices that are in force. The setup adds the region and the settings."""
        is_simulated, options = self.mode == "simulated", {name: getattr(self, name) for name in ImageOptions.specs()}
        reference = self.reference.image if self.reference and self.mode == "reference" else None
        options |= {
            "add_noise": self.add_noise if is_simulated else None,
            "size": None if self.is_sinogram else self.size,
            "reference_units": self.reference_units if reference and self.task.keeps_grid else None,
        }
        flat = self.flat if self.noise_from == "flat" else None
        repeat = self.repeat.image if self.repeat and self.noise_from == "repeat" else None
        return Request(self.image, self.task.operator(self.image, is_simulated), reference, flat, repeat, **options)

    @property
    def other_result(self) -> Other | None:
        return self._other[0]

    @property
    def other_obstacle(self) -> str:
        """Why `other` cannot stand beside a result of the input as it is now."""
        return self._other[1]

    @cached_property
    def _other(self) -> tuple[Other | None, str]:
        try:
            return self._other_of(self.other) if self.other else None, ""
        except ImageError as error:
            return None, explain(error)

    def _other_of(self, file: File) -> Other:
        name = file.image.name
        if self.obstacle:
            raise ImageError(self.obstacle)
        if self.mode == "simulated":
            raise ImageError(f"{name} was not made from the simulated noise. Choose “Its own” or “With reference”.")
        if file.index != self.file.index:
            raise ImageError(f"{name} is of {replace(self.file, index=file.index).place.lower()} alone.")
        if self.image.pixels.shape != self.file.image.pixels.shape == file.image.pixels.shape:
            raise ImageError(f"{name} was made from the full image. Set “Working size” to “Full”.")
        return Other.of_picture(file.image, self.problem)

    @cached_property
    def input_key(self) -> str:
        """A key that is equal for sources that give the fit the same data, whatever they say of the noise."""
        problem = self.problem
        if not self.task.restores:
            return _key(problem.image)
        geometry = repr(problem.operator.summary()).encode()
        return f"{_key(problem.image)} {self.task.kind} {hashlib.sha256(geometry).hexdigest()}"

    @cached_property
    def scene_key(self) -> str:
        """A key that lasts while one window suits the pictures: through a series, or while holes are painted."""
        return _key(self.image) if self.task.kind == "inpaint" else self.series_key or self.input_key

    @property
    def series(self) -> Series | None:
        """The series at the working size."""
        series = self.file.series
        return series if series is None or self.size is None else series.shrunk(self.size)

    @property
    def series_key(self) -> str:
        """The `input_key` of the whole series; empty if the input is not one of its slices as it is."""
        series = None if self.mode == "simulated" or self.task.restores else self.file.series
        return f"{series.name} {series.digest} {self.size}" if series else ""

    @cached_property
    def display(self) -> Display:
        """How pictures on the result's grid are shaped and turned."""
        return Display.of(self.problem.canvas)

    @cached_property
    def reference_key(self) -> str:
        return _key(self.problem.reference) if self.problem.reference else ""

    @cached_property
    def baseline(self) -> tuple[str, float] | None:
        """A plain method's name and its score. The blur must be tuned, so it needs a clean image."""
        problem = self.problem
        if problem.restores:
            return problem.operator.words.classical, problem.score(problem.canvas.pixels)
        if problem.reference is None:
            return None
        affordable = problem.image.pixels.size <= _MOST_BLURRED_PIXELS
        return ("Best blur", problem.score(best_blur(problem))) if affordable else None

    @cached_property
    def noise_description(self) -> str:
        if self.obstacle:
            return ""
        hints = self.problem.hints
        origin = "In the flat region" if hints.flat else "From the repeat" if hints.repeat else "Estimated"
        if hints.level is not None or hints.correlation is not None:
            origin = "As you set it"
        if self.task.kind == "ct":
            origin += ", in the sinogram"
        return f"{origin}: {self.problem.describe_noise()}"

    def prepared(self) -> "Source":
        """Compute the slow properties, which is work for a background thread."""
        _ = (
            self.input_key,
            self.scene_key,
            self.reference_key,
            self.baseline,
            self.noise_description,
            self.display,
            self.other_result and self.other_result.key,
            self.typical.problem.canvas,
            self.file.planes,
            [each.upload_key for each in self.files],
        )
        return self

    def at_frame(self, frame: int) -> "Source":
        return self.with_files(lambda file: file.at(frame))

    def with_files(self, change: Callable[[File], File]) -> "Source":
        files = self.upload, self.reference, self.repeat, self.other
        upload, reference, repeat, other = (each and change(each) for each in files)
        return replace(self, upload=upload, reference=reference, repeat=repeat, other=other)

    def of_scan(self, raw: RawScan) -> "Source":
        """Switch to the sinogram of the scan's chosen row, and to any angles that its files hold."""
        sinogram = raw.sinogram()
        task = replace(self.task, **options_in(sinogram))
        return replace(self, upload=File(sinogram.image), sample=None, size=None, raw=raw, task=task, other=None)

    def for_task(self, task: Task) -> "Source":
        """Switch the task. Simulated noise takes its usual value unless typed, and unsuited choices are dropped."""
        before, source = self.task, replace(self, task=task)
        if task.kind == before.kind:
            return source
        source = replace(source, other=None)
        if self.add_noise == before.words.added_noise:
            source = replace(source, add_noise=task.words.added_noise)
        if self.reference and not (task.keeps_grid and before.keeps_grid):
            source = replace(source, reference=None, mode="own" if self.mode == "reference" else self.mode)
        if "ct" in (task.kind, before.kind) and self.mode == "simulated":  # a sinogram's values are on another scale
            source = replace(source, noise_level=None)
        return (replace(source, noise_from="image") if task.restores else source).with_frames_as_needed()

    def with_frames_as_needed(self) -> "Source":
        """Frames are projections while a measured scan is reconstructed, and pictures at any other time."""
        raw, file = self.raw, self.file
        if self.is_sinogram and file.uploaded and file.image.format != "dicom":  # DICOM slices are to be scanned
            return self.of_scan(raw or scan_in([each for series in file.uploaded for each in series.files]))
        if raw and not (self.is_sinogram or file.uploaded or is_hdf5(raw.projections[0])):
            return replace(self, upload=File.of_files(list(raw.projections)))
        return self

    def with_likely_units(self) -> "Source":
        """Take a reference that makes no sense as stored values as rescaled ones. The page shows which."""
        assert self.reference is not None
        try:
            converted(self.reference.image, self.file.image, "stored")
        except ImageError:
            return replace(self, reference_units="rescaled")
        return replace(self, reference_units="stored")


def scan_in(files: list[SeriesFile]) -> RawScan:
    return RawScan(Path(files[0].name).stem if len(files) == 1 else "projections", tuple(files))


@cache
def sample_source(name: str) -> Source:
    """A sample as the paper would set it up. All pages share it."""
    return Source(sample=name, size=SAMPLE_SIZE, mode="simulated").prepared()


@cache
def _sample_file(name: str) -> File:
    return File(read_sample(name))


def _key(image: Image) -> str:
    return f"{image.name} {image.frame} {float(image.slope)} {float(image.intercept)} {digest(image.pixels)}"


def _added_noise(noisy: Image, clean: Image) -> float | None:
    """The deviation with which `add_noise` makes `noisy` of `clean`, if there is one."""
    least, most = ADDED_NOISE.bounds
    unit = add_noise(clean, least).pixels - clean.pixels
    unclipped = (unit != 0) & (clean.limits[0] < noisy.pixels) & (noisy.pixels < clean.limits[1])
    if not unclipped.any():
        return None
    ratios = np.subtract(noisy.pixels, clean.pixels, dtype=float)[unclipped] / unit[unclipped]
    found = float(f"{least * np.median(ratios):.4g}")
    matches = least <= found <= most and np.array_equal(add_noise(clean, found).pixels, noisy.pixels, equal_nan=True)
    return found if matches else None
