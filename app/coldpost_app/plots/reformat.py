"""One row or column of every slice of a series: its input, its result and a map, in the image's units."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coldpost.errors import ImageError
from coldpost.fitting.problem import Problem
from coldpost.images.image import Array, Image, Region
from coldpost.images.series.sections import Axis, Section, is_spatial, volume_around
from coldpost.images.series.series import Series
from coldpost.images.spacing import Spacing, spacing_of
from coldpost.jobs import series_result
from coldpost.jobs.series_result import SeriesResult
from coldpost_app.plots.maps import MAPS, Scale, map_scale

_MOST_HELD_BYTES = 2**28  # of decoded slices; any others are read again for each cut


class Cut(NamedTuple):
    series: Series
    """The series, at its full size."""
    size: int | None
    slice: int
    """The slice on show, which picks the volume in a series of several."""
    axis: Axis
    position: int
    step: float | None
    """The distance between slices that the user has given, for files that give none."""
    result: SeriesResult | None
    strength: float
    map_name: str


class Reformat(NamedTuple):
    section: Section
    marked: float | None
    """How far down the cut's `slice` lies."""
    assumed: tuple[float, str] | None
    """The distance between slices and its unit, unless the files give it."""
    input: Array
    result: Array | None = None
    map: Array | None = None
    scale: Scale | None = None


class Cutter:
    """Too slow for the event loop. It remembers what the next cut is likely to need, so it serves one thread."""

    def __init__(self) -> None:
        self._series: object = None
        self._images: dict[int, Image] = {}
        self._cut: object = None
        self._lines: dict[int, Array] = {}

    def __call__(self, cut: Cut) -> Reformat:
        if self._series != (cut.series, cut.size):
            self._series, self._images = (cut.series, cut.size), {}
        numbers = volume_around(cut.series.places, cut.slice)
        own = self._image(cut, cut.slice)
        section, assumed = _section(cut, numbers, own)
        lines = [self._input_line(cut, number, own) for number in numbers]
        pixels, is_padding, slopes, intercepts = (np.array(each) for each in zip(*lines, strict=True))
        slopes, intercepts = slopes[:, None], intercepts[:, None]
        marked = section.middle_of(numbers.index(cut.slice))
        reformat = Reformat(section, marked, assumed, section.picture(slopes * pixels + intercepts))
        done = [] if cut.result is None else list(filter(cut.result.has, numbers))
        if cut.result is None or not done:
            return reformat
        maps = self._result_lines(cut, cut.result, numbers, done, own)
        reformat = reformat._replace(result=section.picture(slopes * maps["mean"] + intercepts))
        if cut.map_name == "True error":  # a series' result has no reference
            return reformat
        # The lines of all slices make a result of their own, of which any map follows as from a slice's.
        some = cut.result[done[0]]
        noisy = Image(maps["noisy"], own.limits, own.depth, padding=is_padding)
        values = MAPS[cut.map_name].values(replace(some, **maps), Problem(noisy, some.noise))  # type: ignore[arg-type]
        signed = MAPS[cut.map_name].signed
        values = values * (slopes if signed else abs(slopes))
        return reformat._replace(map=section.picture(values), scale=map_scale([values], signed))

    def _image(self, cut: Cut, number: int) -> Image:
        if (image := self._images.get(number)) is None:
            image = cut.series[number]
            image = replace(image.shrunk(cut.size), unshrunk=None) if cut.size else image
            if len(self._images) * image.pixels.nbytes < _MOST_HELD_BYTES:
                self._images[number] = image
        return image

    def _input_line(self, cut: Cut, number: int, own: Image) -> tuple[Array, Array, float, float]:
        image = self._image(cut, number)
        if image.pixels.shape != own.pixels.shape:
            raise ImageError(f"Slices {number} and {cut.slice} of {cut.series.name} differ in size.")
        line = image.pixels.take(cut.position, cut.axis)
        is_padding = np.zeros(len(line), bool) if image.padding is None else image.padding.take(cut.position, cut.axis)
        return line, is_padding, float(image.slope), float(image.intercept)

    def _result_lines(
        self, cut: Cut, result: SeriesResult, numbers: list[int], done: list[int], own: Image
    ) -> dict[str, Array]:
        """Each map's cut, (slices, pixels), in stored values; NaN outside the region and for unfinished slices."""
        if self._cut != (key := (result.folder, cut.axis, cut.position, cut.strength)):  # a run keeps its folder
            self._cut, self._lines = key, {}
        region = result.region or Region(0, 0, *own.pixels.shape)
        across, along = region.slices[cut.axis], region.slices[1 - cut.axis]
        lines = np.full((len(series_result.MAPS), len(numbers), own.pixels.shape[1 - cut.axis]), np.nan)
        if across.start <= cut.position < across.stop:
            stacks = [result.so_far(name) for name in series_result.MAPS]
            for number in set(done) - self._lines.keys():
                maps = [stack[number] for stack in stacks]
                if cut.strength != 1:  # blending needs the noise model of the whole slice
                    blended = result[number].blended(cut.strength)
                    maps = [getattr(blended, name) for name in series_result.MAPS]
                self._lines[number] = np.array([each.take(cut.position - across.start, cut.axis) for each in maps])
            for number in done:
                lines[:, numbers.index(number), along] = self._lines[number]
        return dict(zip(series_result.MAPS, lines, strict=True))


def _section(cut: Cut, numbers: list[int], image: Image) -> tuple[Section, tuple[float, str] | None]:
    places, spacing = [cut.series.places[number] for number in numbers], spacing_of(image)
    if spacing.unit == "mm" and is_spatial(places):
        return Section.of(places, cut.axis, spacing[1 - cut.axis]), None  # type: ignore[arg-type]
    shrinkage = np.divide(image.covered[2:], image.pixels.shape).tolist()
    down, across, unit, _ = spacing if spacing.unit == "mm" else Spacing(*shrinkage)
    step = cut.step or float(f"{across / shrinkage[1]:.4g}")
    return Section.even(len(numbers), step / (down if cut.axis else across)), (step, unit)
