"""The user's choices about the image and its noise, and the problem that follows from them."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Literal

import numpy as np

from coldpost.errors import ImageError
from coldpost.evaluation.peers import best_blur
from coldpost.fitting.problem import Problem
from coldpost.images.files import SAMPLES, read_sample
from coldpost.images.image import Image, Region, blankness, check_frame, digest, not_blank
from coldpost.images.reference import Units, converted
from coldpost.images.series import Series, SeriesFile, series_among
from coldpost.physics.hints import Hints
from coldpost.physics.noise import add_noise
from coldpost.settings import ADDED_NOISE

SAMPLE_SIZE = 256
_MOST_BLURRED_PIXELS = 1024**2  # tuning a blur on more would keep the user waiting
MOST_STORED_BYTES = 32 * 2**20  # of a stack, which each of its runs would otherwise store whole


@dataclass(frozen=True, eq=False)
class File:
    """One frame of a file, or one slice of a series, at its full size."""

    image: Image
    uploaded: tuple[Series, ...] = field(default=(), repr=False)
    """All that came with it, if it is not alone."""
    chosen: int = 0
    """Which of those it is from."""
    index: int = 0
    left_out: tuple[str, ...] = ()
    """The files that came with it and could not be read as images."""
    unstored: int = 0
    """How many other slices came with it, if they were too large to be stored with a run."""

    @classmethod
    def of_files(cls, files: list[SeriesFile]) -> "File":
        found, left_out = series_among(files)
        return replace(cls.of_series(tuple(found)), left_out=tuple(left_out))

    @classmethod
    def of_series(cls, uploaded: tuple[Series, ...], chosen: int = 0) -> "File":
        """At a stack's first frame that is not blank, or a scan's middle slice."""
        series = uploaded[chosen]
        order = range(0 if series.is_stack else len(series) // 2, len(series))
        index = next((index for index in order if not blankness(series[index])), order[0])
        return cls(not_blank(series[index]), uploaded if sum(map(len, uploaded)) > 1 else (), chosen, index)

    @property
    def series(self) -> Series | None:
        """Its own, if that has other slices."""
        return self.uploaded[self.chosen] if self.uploaded and len(self.uploaded[self.chosen]) > 1 else None

    @property
    def position(self) -> int:
        return self.index if self.series or self.unstored else self.image.frame

    def at(self, index: int) -> "File":
        """A single picture serves for every frame."""
        image, series = self.image, self.series
        if index == self.position or (series is None and image.frames == 1 and not self.unstored):
            return self
        if series is None:
            raise ImageError(f"Only frame {self.position} of {image.name} is here. Upload it again for its others.")
        check_frame(index, len(series), image.name)
        return replace(self, image=not_blank(series[index]), index=index)

    def storable(self) -> "File":
        size = sum(len(file.data or b"") for series in self.uploaded for file in series.files)
        if size <= MOST_STORED_BYTES:
            return self
        return File(self.image, index=self.index, unstored=self.unstored + sum(map(len, self.uploaded)) - 1)


@dataclass(frozen=True, eq=False)
class Source:
    """Either a `sample` or an `upload`."""

    sample: str | None = None
    upload: File | None = None
    size: int | None = None
    mode: Literal["own", "simulated", "reference"] = "own"
    added_noise: float = 0.1
    reference: File | None = None
    reference_units: Units = "stored"
    noise_from: Literal["image", "flat", "repeat"] = "image"
    flat: Region | None = None
    repeat: File | None = None
    noise_level: float | None = None
    """In the image's units, as the page shows them."""
    noise_correlation: float | None = None

    @classmethod
    def of_problem(cls, problem: Problem) -> "Source":
        """The choices behind a problem that was made elsewhere, as far as its pixels tell them."""
        image, clean, hints = problem.image, problem.reference, problem.hints
        source = cls(
            upload=File(image),
            noise_from="flat" if hints.flat else "repeat" if hints.repeat else "image",
            flat=hints.flat,
            repeat=File(hints.repeat) if hints.repeat else None,
            noise_level=hints.level and float(f"{hints.level * abs(image.slope):.12g}"),
            noise_correlation=hints.correlation,
        )
        if clean is not None and (added := _added_noise(image, clean)):
            source = replace(source, upload=File(clean), mode="simulated", added_noise=added)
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

    @cached_property
    def image(self) -> Image:
        """At the working size, before any simulated noise."""
        return self._at_size(self.file.image)

    @cached_property
    def problem(self) -> Problem:
        whole = self.file.image
        repeat = self.repeat if self.noise_from == "repeat" else None
        hints = Hints(
            self.noise_level and self.noise_level / abs(whole.slope),
            self.noise_correlation,
            self.flat if self.noise_from == "flat" else None,
            self._at_size(converted(repeat.image, whole, role="repeat exposure")) if repeat else None,
        )
        if self.mode == "simulated":
            return Problem.simulated(self.image, self.added_noise, hints)
        if self.mode == "own" or self.reference is None:
            return Problem.of(self.image, None, hints)
        return Problem.of(
            self.image, self._at_size(converted(self.reference.image, whole, self.reference_units)), hints
        )

    @cached_property
    def input_key(self) -> str:
        """The same for two sources that put the same picture before the denoiser, whatever they say of it."""
        return _key(self.problem.image)

    @property
    def series(self) -> Series | None:
        """At the working size."""
        series = self.file.series
        return series if series is None or self.size is None else series.shrunk(self.size)

    @property
    def series_key(self) -> str:
        """As `input_key`, for all slices. Empty if the input is not one of them as it is."""
        series = self.file.series
        return f"{series.name} {series.digest} {self.size}" if series and self.mode != "simulated" else ""

    @cached_property
    def reference_key(self) -> str:
        return _key(self.problem.reference) if self.problem.reference else ""

    @cached_property
    def blur_psnr(self) -> float | None:
        problem = self.problem
        affordable = problem.reference is not None and problem.image.pixels.size <= _MOST_BLURRED_PIXELS
        return problem.score(best_blur(problem)) if affordable else None

    @cached_property
    def noise_description(self) -> str:
        hints = self.problem.hints
        origin = "In the flat region" if hints.flat else "From the repeat" if hints.repeat else "Estimated"
        if hints.level is not None or hints.correlation is not None:
            origin = "As you set it"
        return f"{origin}: {self.problem.noise.describe(self.problem.image)}"

    def prepared(self) -> "Source":
        """With the slow properties computed, which is work for a background thread."""
        _ = self.input_key, self.series_key, self.reference_key, self.blur_psnr, self.noise_description
        return self

    def at_frame(self, frame: int) -> "Source":
        upload, reference, repeat = (each and each.at(frame) for each in (self.upload, self.reference, self.repeat))
        return replace(self, upload=upload, reference=reference, repeat=repeat)

    def with_likely_units(self) -> "Source":
        """With a reference that makes no sense as stored values taken as rescaled ones. The page shows which."""
        assert self.reference is not None
        try:
            converted(self.reference.image, self.file.image, "stored")
        except ImageError:
            return replace(self, reference_units="rescaled")
        return replace(self, reference_units="stored")

    def storable(self) -> "Source":
        upload, reference, repeat = (each and each.storable() for each in (self.upload, self.reference, self.repeat))
        return replace(self, upload=upload, reference=reference, repeat=repeat)

    def _at_size(self, image: Image) -> Image:
        return image if self.size is None else image.shrunk(self.size)


@cache
def sample_source(name: str) -> Source:
    """A sample as the paper would set it up. All pages share it."""
    return Source(name, size=SAMPLE_SIZE, mode="simulated").prepared()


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
