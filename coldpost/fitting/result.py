"""What the training loop publishes."""

from dataclasses import dataclass, field

import numpy as np

from coldpost.images.image import Array
from coldpost.images.noise import Noise
from coldpost.settings import Settings


@dataclass(frozen=True)
class Progress:
    """How far a run has come. Small enough to send often."""

    iterations: int
    steps: tuple[int, ...] = ()
    scores: tuple[float, ...] = ()
    """The score after each of `steps`."""
    seconds: float = 0.0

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
    """The standard deviation of the network's output under the posterior."""
    aleatoric: Array = field(repr=False)
    """The standard deviation of the noise."""
    settings: Settings
    noise: Noise = field(repr=False)
    score_name: str
    progress: Progress = field(repr=False)
    device: str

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
