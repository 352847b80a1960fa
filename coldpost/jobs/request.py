"""What a user asks for, as one value. Python, the command line and the page fill it in, and it makes the work."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from coldpost.errors import SettingsError
from coldpost.fitting.learnt_prior import LearntPrior, as_prior
from coldpost.fitting.presets import PRESETS
from coldpost.fitting.problem import Problem
from coldpost.fitting.suitability import under
from coldpost.images.image import Image, Region, as_image
from coldpost.images.reference import converted
from coldpost.images.series.series import Series
from coldpost.inference.base import Box
from coldpost.jobs.series_work import SeriesDenoising
from coldpost.jobs.work import Denoising
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise
from coldpost.operators import Identity, Operator
from coldpost.options import ImageOptions
from coldpost.settings import SearchSettings, Settings
from coldpost.tuning.search import Search


@dataclass(frozen=True, eq=False)
class Request(ImageOptions):
    """The image is shrunk to `size`, then given any simulated noise, and then cropped to `region`.

    `region` and `flat` are in the pixels of the working size, and `noise_level` is in the data's stored values.
    """

    image: Image
    """The data; or with `add_noise` the clean picture, from which they are simulated."""
    operator: Operator = field(default_factory=Identity)
    reference: Image | None = None
    flat: Region | None = None
    """A part of the image that holds nothing but noise."""
    repeat: Image | None = None
    """A second exposure of the same scene."""
    region: Region | None = None
    settings: Settings = field(default_factory=Settings)
    prior: LearntPrior | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.add_noise is not None and self.reference is not None:
            raise SettingsError("Give a reference or simulated noise, not both.")
        if self.prior and (self.operator.restores or not PRESETS[self.settings.preset].prior.learnt):
            raise SettingsError("A learnt prior goes with denoising under the preset fast or best.")
        is_shrunk = self.size is not None and self.size < max(self.image.pixels.shape)
        if is_shrunk and self.operator.restores and self.add_noise is None:
            raise SettingsError("A working size would change what was measured. Here it needs simulated noise.")

    @classmethod
    def of_arguments(
        cls,
        data: Any,
        operator: Operator,
        reference: Any = None,
        noise_from: Any = None,
        region: Any = None,
        prior: Any = None,
        **keywords: Any,
    ) -> Self:
        """Fill it in from Python's arguments: arrays or images, tuples, and options and settings by name."""
        options = {name: keywords.pop(name) for name in ImageOptions.specs().keys() & keywords.keys()}
        is_flat = isinstance(noise_from, tuple | list | np.ndarray) and all(map(np.isscalar, noise_from))
        return cls(
            operator.as_data(data) if options.get("add_noise") is None else as_image(data),
            operator,
            None if reference is None else as_image(_picture(reference), "reference"),
            Region.of(noise_from) if is_flat else None,
            None if noise_from is None or is_flat else as_image(noise_from, "repeat exposure"),
            None if region is None else Region.of(region),
            Settings.of(keywords),
            None if prior is None else as_prior(prior),
            **options,
        )

    def problem(self, known: Noise | None = None) -> Problem:
        """Prepare the data and estimate their noise. The `known` noise spares that, unless anything is said of it."""
        image = self.image if self.size is None else self.image.shrunk(self.size)
        hints = self._hints(image)
        if self.add_noise is not None:
            problem = Problem.simulated(image, self.add_noise, hints, self.operator)
        else:
            noise = known if hints == Hints() else None
            problem = Problem.of(image, self._reference_for(image, hints), hints, self.operator, noise)
        return under(self.prior, problem if self.region is None else replace(problem, region=self.region))

    def work(self) -> Denoising:
        return Denoising(self.problem(), self.settings)

    def work_on(self, series: Series) -> SeriesDenoising:
        """The work that does the same to every slice of the `series` that the image is from."""
        if self.reference or self.repeat or self.add_noise is not None:
            raise SettingsError("A reference, a repeat exposure and simulated noise go with one frame, not a series.")
        series = series if self.size is None else series.shrunk(self.size)
        return SeriesDenoising.of(series, self.settings, self._hints(self.image), self.region, self.prior)

    def _hints(self, image: Image) -> Hints:
        repeat = self.repeat and self._at_size(self.repeat, image)
        repeat = repeat and converted(repeat, image, self.reference_units, role="repeat exposure")
        return Hints(self.noise_level, self.noise_correlation, self.flat, repeat)

    def _reference_for(self, image: Image, hints: Hints) -> Image | None:
        reference = self.reference and self._at_size(self.reference, image, is_result=True)
        if reference is None or self.reference_units is None or not self.operator.keeps_values:
            return reference
        grid = Problem.of(image, None, hints, self.operator).canvas if self.operator.restores else image
        return converted(reference, grid, self.reference_units)

    def _at_size(self, other: Image, image: Image, is_result: bool = False) -> Image:
        if self.size is None:
            return other
        return other.shrunk(max(self.operator.image_shape(image.pixels.shape) if is_result else image.pixels.shape))


def _picture(given: Any) -> Any:
    """A tensor of (1, 1, rows, columns), as torch code has it, without its leading ones."""
    return given.squeeze() if getattr(given, "ndim", 2) > 2 else given


def search_on(requests: Sequence[Request], search: SearchSettings, box: Box | None) -> Search:
    """One search for all of these images, which share their settings."""
    if not requests:
        raise SettingsError("A search needs at least one image.")
    if len(requests) > 1 and requests[0].repeat:
        raise SettingsError("A repeat exposure goes with one image, not several.")
    return Search(tuple(each.problem() for each in requests), requests[0].settings, search, box)
