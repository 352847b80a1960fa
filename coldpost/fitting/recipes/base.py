"""What the training loop asks of a preset's recipe: a network, a likelihood and an estimate."""

from collections.abc import Callable
from threading import Event
from typing import NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from coldpost.images.image import Array
from coldpost.inference.base import Start
from coldpost.networks.priors import Network, Prior
from coldpost.physics.inversion import Inversion
from coldpost.physics.measurement import Measurement


class Estimate(NamedTuple):
    """(rows, columns), in the measurement's working units. All but `mean` are standard deviations."""

    mean: Array
    std: Array
    epistemic: Array
    aleatoric: Array


def spaced_steps(first: int, last: int, intervals: int) -> list[int]:
    return sorted(set(np.linspace(first, last, intervals + 1).round().astype(int).tolist()))


class State(Protocol):
    """A named tuple of all the tensors that change during a run. They are updated in place."""

    def _asdict(self) -> dict[str, Tensor]: ...


class Recipe(Protocol):
    """As with `Method`, `draw` alone is random, and `mean_nll` must be safe to capture."""

    @property
    def start(self) -> Start: ...

    @property
    def state(self) -> State: ...

    def snapshot_steps(self, iterations: int) -> list[int]:
        """After which steps to survey. The last is `iterations`."""

    def draw(self) -> None:
        """Put the next step's input into fixed buffers."""

    def mean_nll(self, weights: Tensor) -> Tensor:
        """The data term of this step, averaged over pixels."""

    def survey(self, ensemble: Callable[[], list[Tensor]]) -> None:
        """Bring the estimate up to date. `ensemble` draws weights from the posterior."""

    def estimate(self) -> Estimate: ...


@runtime_checkable
class Borrower(Protocol):
    """A recipe whose network sees the image, so that one fit's weights serve another image."""

    def borrow(self, draws: Tensor) -> None:
        """Survey with another fit's weights, (surveys, draws, weights), in place of training."""


Data_contra = TypeVar("Data_contra", Measurement, Inversion, contravariant=True)


class Design(Protocol[Data_contra]):
    """A recipe's prior and constants."""

    @property
    def prior(self) -> Prior[Network]: ...

    def begin(self, data: Data_contra, learns_noise: bool, generator: torch.Generator, stop: Event, /) -> Recipe:
        """The run's tensors live on the generator's device. Slow parts raise `StoppedError` once `stop` is set."""
