"""What is to be denoised or restored: data, their noise and their operator."""

from dataclasses import dataclass, field, replace

import numpy as np

from coldpost.caching import cached_property
from coldpost.errors import SettingsError
from coldpost.fitting.learnt_prior import LearntPrior
from coldpost.fitting.scores import Score, score_of
from coldpost.images.image import Array, Image, Region
from coldpost.images.reference import converted
from coldpost.noise.hints import Hints
from coldpost.noise.measurement import Measurement
from coldpost.noise.model import Noise
from coldpost.notices import Notice
from coldpost.operators import Identity, Operator
from coldpost.operators.solver.inversion import Inversion

_IDENTITY = Identity()


@dataclass(frozen=True, eq=False)
class Problem:
    """A fit sees its `inversion` alone. `reference` and `held_out` only ever score."""

    image: Image
    noise: Noise
    reference: Image | None = None
    """The clean image, on the result's grid."""
    region: Region | None = None
    """The part to work on. The noise is that of the whole."""
    held_out: Array | None = None
    hints: Hints = field(default_factory=Hints)
    """What the user said of the noise. `noise` follows from it and `image`."""
    operator: Operator = _IDENTITY
    """What made `image` from the picture that is sought."""
    neighbours: dict[int, "Problem"] = field(default_factory=dict, repr=False)
    """The other slices of its series that may help it, by their offset."""
    prior: LearntPrior | None = None
    """In place of the general prior. It has been found to suit this image."""
    warnings: tuple[Notice, ...] = ()
    """The warnings that every result of this problem gets."""

    def __post_init__(self) -> None:
        if self.restores and self.region is not None:
            raise SettingsError("A region goes with denoising alone. To restore a part, crop the image first.")

    @classmethod
    def of(
        cls,
        image: Image,
        reference: Image | None = None,
        hints: Hints | None = None,
        operator: Operator = _IDENTITY,
        noise: Noise | None = None,
    ) -> "Problem":
        """Its `noise` is estimated, unless that has been done."""
        hints = hints or Hints()
        if hints.repeat is not None:
            hints = replace(hints, repeat=converted(hints.repeat, image, role="repeat exposure"))
        if hints.flat is not None:
            image.cropped(hints.flat)  # refuses a region that is too small or lies outside
        operator, image = operator.prepared(image)
        noise = noise or _noise_of(image, hints, operator)
        reference = reference and operator.inversion_type(image, noise, operator).on_grid(reference)
        return cls(image, noise, reference, hints=hints, operator=operator)

    @classmethod
    def simulated(
        cls, clean: Image, deviation: float, hints: Hints | None = None, operator: Operator = _IDENTITY
    ) -> "Problem":
        clean = replace(clean, unshrunk=None)  # all that it holds is picture
        return cls.of(*operator.simulate(clean, deviation), hints, operator)

    def reestimated(self) -> "Problem":
        """The same problem, with its noise estimated anew."""
        return replace(self, noise=_noise_of(self.image, self.hints, self.operator))

    def split(self, seed: int) -> "Problem":
        """The problem of fitting a part of the data, scored on the rest in place of a reference."""
        image, noise, held_out = self.cropped.inversion.split(np.random.default_rng([seed, 0x5EED]))
        return Problem(image, noise, held_out=held_out, operator=self.operator, prior=self.prior)

    @property
    def restores(self) -> bool:
        return self.operator.restores

    @property
    def cropped(self) -> "Problem":
        """The problem of its region alone. Caching itself would keep it in memory until the garbage collector ran."""
        return self if self.region is None else self._part

    @cached_property
    def _part(self) -> "Problem":
        assert self.region is not None
        image, noise = self.image.cropped(self.region), self.noise.cropped(self.region, self.image.pixels.shape)
        reference = self.reference and self.reference.cropped(self.region)
        return Problem(image, noise, reference, prior=self.prior, warnings=self.warnings)

    @cached_property
    def inversion(self) -> Inversion:
        neighbours = {offset: each.inversion for offset, each in self.neighbours.items()}
        return self.operator.inversion_type(self.image, self.noise, self.operator, self.held_out, neighbours=neighbours)

    @cached_property
    def noise_level(self) -> float:
        """The noise's typical standard deviation, in stored values."""
        return self.noise.typical(self.image)

    @cached_property
    def score(self) -> Score:
        """The function that scores an estimate."""
        return score_of(self.inversion, self.reference)

    @property
    def measurement(self) -> Measurement:
        return self.inversion.data

    @property
    def canvas(self) -> Image:
        return self.inversion.canvas

    @property
    def shape(self) -> tuple[int, ...]:
        """The result's rows and columns."""
        return self.cropped.inversion.shape

    def describe_noise(self) -> str:
        return self.noise.describe(self.inversion.shown)


def _noise_of(image: Image, hints: Hints, operator: Operator) -> Noise:
    """Its doubts include the operator's."""
    noise = operator.noise_of(image, hints)
    return replace(noise, doubts=(*noise.doubts, *map(Notice.of, operator.diagnose(image))))
