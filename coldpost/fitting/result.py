"""What the training loop publishes."""

from dataclasses import dataclass, field, replace

import numpy as np

from coldpost.errors import SettingsError
from coldpost.images.image import Array
from coldpost.inference.base import Weights
from coldpost.networks.priors import PriorId
from coldpost.noise.error_fields import error_fields
from coldpost.noise.model import Noise
from coldpost.operators import Identity, Operator
from coldpost.operators.solver.unseen_fields import unseen_fields
from coldpost.settings import SAMPLES, STRENGTH, Settings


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
    warnings: tuple[str, ...] = ()
    """Reasons to distrust the result, as plain sentences. Empty when all is well."""
    prior: PriorId | None = None
    noisy: Array | None = field(default=None, repr=False)
    """The image that was denoised, or the data that were restored."""
    strength: float = 1.0
    """How much of the full estimate `mean` holds: see `blended`."""
    operator: Operator = field(default_factory=Identity)
    """What the data came through. The maps lie on the result's grid."""
    classical: Array | None = field(default=None, repr=False)
    """A restoration's textbook answer, which `operator.classical_name` names."""
    weights: Weights | None = field(default=None, repr=False)
    """Their distribution at this moment, from which a fit can go on."""
    notices: tuple[str, ...] = ()
    """What was done to the data before the fit, such as finding a scan's axis, as plain sentences."""
    is_predicted: bool = False
    """Whether `weights` were fitted to another image, as for a slice of a series."""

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

    def blended(self, strength: float) -> "Result":
        """This result weakened, with no new fit: 0 is the input, and 1 this estimate.

        What was removed is uncorrelated with the estimate's error, so the share of it that returns adds
        to `std` in squares. Its size is √(noise² − std²), or its own at a filled defect. The curve and the
        score stay the fit's.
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
        return replace(
            self,
            mean=np.where(removed == 0, self.mean, self.noisy - strength * removed).astype(self.mean.dtype),
            std=np.hypot(self.std, (1 - strength) * returned).astype(np.float32),
            epistemic=strength * self.epistemic,
            strength=strength * self.strength,
        )
