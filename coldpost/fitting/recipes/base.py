"""What the training loop asks of a preset's recipe: a network, a likelihood and an estimate."""

from __future__ import annotations

from collections.abc import Callable
from threading import Event
from typing import NamedTuple, Protocol

import numpy as np

from coldpost.deferred import Tensor, torch
from coldpost.images.image import Array
from coldpost.inference.base import Start
from coldpost.networks.priors import Network, Prior
from coldpost.operators.solver.inversion import Inversion


class Prediction(NamedTuple):
    """The posterior predictive distribution of the clean image: (rows, columns), in working units."""

    mean: Array
    epistemic: Array
    """The variance of the network's output, over draws of the weights and over steps or orientations."""
    conditional: Array
    """The clean image's variance given the weights: the error that the prior predicts, or the data leave open."""
    aleatoric: Array
    """The noise's standard deviation."""


def spaced_steps(first: int, last: int, intervals: int) -> list[int]:
    return sorted(set(np.linspace(first, last, intervals + 1).round().astype(int).tolist()))


class State(Protocol):
    """A named tuple of all the tensors that change during a run. They are updated in place."""

    def _asdict(self) -> dict[str, Tensor]: ...


class Likelihood(Protocol):
    """As with `Method`, `draw` alone is random, and `mean_nll` must be safe to capture."""

    def draw(self) -> None:
        """Put the next step's input into fixed buffers."""

    def mean_nll(self, weights: Tensor) -> Tensor:
        """The data term of this step, averaged over pixels."""


class Recipe(Likelihood, Protocol):
    @property
    def start(self) -> Start: ...

    @property
    def state(self) -> State: ...

    def snapshot_steps(self, iterations: int) -> list[int]:
        """After which steps to predict. The last is `iterations`."""

    def predict(self, ensemble: Callable[[], list[Tensor]]) -> None:
        """Bring the estimate up to date. `ensemble` draws weights from the posterior."""

    def estimate(self) -> Prediction: ...


class Design(Protocol):
    """A recipe's prior and constants."""

    @property
    def prior(self) -> Prior[Network]: ...

    def begin(self, inversion: Inversion, learns_noise: bool, generator: torch.Generator, stop: Event, /) -> Recipe:
        """The run's tensors live on the generator's device. Slow parts raise `StoppedError` once `stop` is set."""
