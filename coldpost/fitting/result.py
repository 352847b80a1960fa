"""What the training loop publishes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from coldpost.deferred import torch
from coldpost.errors import SettingsError
from coldpost.figures.cell import sentences_html
from coldpost.figures.output import figure_html, figure_of
from coldpost.figures.panels import Panel, Plate, greys_of, inset_of
from coldpost.fitting.scores import RESIDUAL
from coldpost.images.display import Display
from coldpost.images.image import Array
from coldpost.inference.base import Weights
from coldpost.networks.priors import PriorId
from coldpost.noise.error_fields import error_fields
from coldpost.noise.model import Noise
from coldpost.notices import Notice
from coldpost.operators import Identity, Operator
from coldpost.operators.picture import enlarged
from coldpost.operators.solver.unseen_fields import unseen_fields
from coldpost.settings import SAMPLES, STRENGTH, Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Progress:
    """How far a run has come. Small enough to send often."""

    iterations: int
    steps: tuple[int, ...] = ()
    scores: tuple[float, ...] = ()
    """The score after each of `steps`."""
    seconds: float = 0.0
    likelihoods: tuple[float, ...] = ()
    """The mean negative log likelihood, up to a constant, at each of `steps` but step 0."""
    divergences: tuple[float, ...] = ()
    """The KL term in nats at the same steps, before T weights it. Only mfvi has one."""

    @property
    def step(self) -> int:
        return self.steps[-1] if self.steps else 0

    @property
    def fraction(self) -> float:
        return self.step / self.iterations


@dataclass(frozen=True, eq=False)
class Neighbour:
    """A slice that lies `offset` slices further on. Its noise and its pixels are in its own stored values."""

    offset: int
    noise: Noise
    slope: float
    intercept: float
    noisy: Array | None = None
    """The series keeps it, once that slice is done."""


@dataclass(frozen=True, eq=False)
class Result:
    """A run's estimate at one moment. The arrays are read-only, (rows, columns), in stored values."""

    mean: Array = field(repr=False)
    """The denoised image."""
    std: Array = field(repr=False)
    """The expected error of `mean` against the clean image."""
    epistemic: Array = field(repr=False)
    """The standard deviation of the network's output, over draws of the weights and over steps or orientations."""
    aleatoric: Array = field(repr=False)
    """The standard deviation of the noise. It is zero if the data are no picture, as with a sinogram."""
    settings: Settings
    noise: Noise = field(repr=False)
    score_name: str
    progress: Progress = field(repr=False)
    device: str
    warnings: tuple[Notice, ...] = ()
    """Reasons to distrust the result: sentences, each with a `code`. Empty when all is well."""
    prior: PriorId | None = None
    noisy: Array | None = field(default=None, repr=False)
    """The image that was denoised, or the data that were restored."""
    strength: float = 1.0
    """How much of the full estimate `mean` holds: see `blended`."""
    operator: Operator = field(default_factory=Identity)
    """What the data came through. The maps lie on the result's grid."""
    classical: Array | None = field(default=None, repr=False)
    """A restoration's textbook answer, which `operator.words.classical` names."""
    weights: Weights | None = field(default=None, repr=False)
    """The distribution of the network's weights at this moment, from which a fit can go on."""
    notices: tuple[Notice, ...] = ()
    """What was done to the data before the fit, such as finding a scan's axis, as plain sentences."""
    is_predicted: bool = False
    """Whether `weights` were fitted to another image, as for a slice of a series."""
    neighbours: tuple[Neighbour, ...] = field(default=(), repr=False)
    """The slices of its series that helped it."""
    display: Display = field(default_factory=Display, repr=False)
    """The units, window and pixel size of the maps."""

    def __post_init__(self) -> None:
        for array in (self.mean, self.std, self.epistemic, self.aleatoric):
            array.flags.writeable = False

    @property
    def total(self) -> Array:
        """√(epistemic² + aleatoric²): the expected distance of `mean` from a noisy measurement."""
        return np.hypot(self.epistemic, self.aleatoric)

    @property
    def score(self) -> float:
        """The quantity that `score_name` names."""
        return self.progress.scores[-1]

    @property
    def _noise_map(self) -> Array:
        return self.noise.total_map(self.mean) * (self.std > 0)

    def samples(self, count: int, seed: int = 0) -> Array:
        """`count` plausible clean images, (count, rows, columns), which scatter about `mean` by `std`.

        Their errors are correlated between pixels, so the spread of a region's mean over them is
        its error bar. They show what the noise leaves open, not structures that it may have hidden.
        """
        rng = np.random.default_rng(Settings.specs()["seed"].check("seed", seed))
        if not self.operator.restores:
            fields = error_fields(self.std, self._noise_map, self.noise.power, rng)
        else:
            assert self.noisy is not None
            fields = unseen_fields(self.std, self.noisy, self.noise, self.operator, rng)
        samples = np.empty((SAMPLES.check("count", count), *self.mean.shape), self.mean.dtype)
        for sample, error in zip(samples, fields, strict=False):
            sample[:] = self.mean + np.nan_to_num(error)
        return samples

    def blended(self, strength: float, score: Callable[[Array], float] | None = None) -> "Result":
        """This result weakened, with no new fit: 0 is the input, and 1 this estimate.

        What was removed is uncorrelated with the estimate's error, so the share of it that returns adds
        to `std` in squares. Its size is √(noise² − std²), or its own at a filled defect.

        Args:
            strength: From 0 to 1.
            score: Gives the PSNR of a picture, for a result that had a reference. A result does not keep that, so
                without this the weakened one's `score` is NaN.
        """
        if (strength := STRENGTH.check("strength", strength)) == 1:
            return self
        if self.operator.restores:
            raise SettingsError("Strength goes with denoising alone: a restoration has no input to blend with.")
        assert self.noisy is not None
        with np.errstate(invalid="ignore"):  # infinite pixels stay as they are
            removed = np.nan_to_num(self.noisy - self.mean, nan=0)
        noise = self._noise_map
        returned = np.where(abs(removed) > 6 * noise, abs(removed), np.sqrt(np.maximum(noise**2 - self.std**2, 0)))
        mean = np.where(removed == 0, self.mean, self.noisy - strength * removed).astype(self.mean.dtype)
        scored = strength * self.score if self.score_name == RESIDUAL else score(mean) if score else math.nan
        return replace(
            self,
            mean=mean,
            progress=replace(self.progress, scores=(*self.progress.scores[:-1], scored)),
            std=np.hypot(self.std, (1 - strength) * returned).astype(np.float32),
            epistemic=strength * self.epistemic,
            strength=strength * self.strength,
        )

    def plot(
        self, *, window: tuple[float, float] | None = None, inset: tuple[int, int, int, int] | bool = True
    ) -> "Figure":
        """The input, the result, the residual and the expected error, in the image's units. It needs Matplotlib.

        A restoration has its classical answer too, and its residual is data − operator(result).

        Args:
            window: The lowest and the highest value that are shown, in the image's units. By default the file's.
            inset: The part to magnify, as (top, left, height, width), or False. By default one with much detail.

        Example:
            >>> result.plot(window=(-160, 240), inset=(200, 180, 64, 64)).savefig("figure.pdf")
        """
        return figure_of(self._plate(window, inset))

    def _plate(self, window: object = None, inset: object = True) -> Plate:
        assert self.noisy is not None
        display, operator, data = self.display, self.operator, self.noisy
        greys = greys_of(self.mean[self.std > 0], display, window)  # padding has no error
        estimate = Panel.grey(operator.words.label, self.mean, display, greys)
        explained = operator(torch.tensor(np.nan_to_num(self.mean))).numpy() if operator.restores else self.mean
        with np.errstate(invalid="ignore"):  # of infinite pixels
            residual = np.subtract(data, explained, dtype=np.result_type(data, np.float32))
        if operator.keeps_values:
            given = Panel.grey("Input", enlarged(data, self.mean.shape), display, greys)
            left = Panel.residual("Residual", enlarged(residual, self.mean.shape), display)
        else:
            given = Panel.grey("Data", data, Display(), greys_of(data, Display()), is_picture=False)
            left = Panel.residual("Residual", residual, Display(), is_picture=False)
        classical = (
            [] if self.classical is None else [Panel.grey(operator.words.classical, self.classical, display, greys)]
        )
        panels = given, *classical, estimate, left, Panel.error("Expected error", self.std, display)
        return Plate(panels, inset_of(inset, estimate))

    def _repr_html_(self) -> str:
        settings, progress = self.settings, self.progress
        steps = progress.step if progress.fraction == 1 else f"{progress.step} of {progress.iterations}"
        strength = "" if self.strength == 1 else f" Shown at strength {self.strength:g}."
        score = "" if math.isnan(self.score) else f" {self.score_name}: {self.score:.2f}."
        facts = (
            f"{self.operator.words.task or 'Denoising'} of {self.mean.shape[0]} × {self.mean.shape[1]} pixels: preset "
            f"{settings.preset}, {settings.method}, {steps} steps.{score}{strength}"
        )
        said = sentences_html(filter(None, (facts, self.operator.words.caution, *self.notices)), self.warnings)
        return said + figure_html(self._plate(), "The input, the result, the residual and the expected error")
