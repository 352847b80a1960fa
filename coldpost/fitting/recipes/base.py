"""What the training loop asks of a preset's recipe: a network, a likelihood and an estimate."""

from collections.abc import Callable
from threading import Event
from typing import NamedTuple, Protocol

from torch import Tensor

from coldpost.images.image import Array
from coldpost.inference.base import Start


class Estimate(NamedTuple):
    """(rows, columns), in stored values. The uncertainties are standard deviations."""

    mean: Array
    epistemic: Array
    aleatoric: Array


class Recipe(Protocol):
    """As with `Method`, `draw` alone is random, and `mean_nll` must be safe to capture."""

    start: Start
    state: dict[str, Tensor]
    """All that changes during a run, updated in place."""

    def snapshot_steps(self, iterations: int) -> list[int]:
        """After which steps to survey. The last is `iterations`."""

    def draw(self) -> None:
        """Put the next step's input into fixed buffers."""

    def mean_nll(self, weights: Tensor) -> Tensor:
        """The data term of this step, averaged over pixels."""

    def survey(self, ensemble: Callable[[], list[Tensor]], stop: Event) -> None:
        """Bring the estimate up to date. `ensemble` draws weights from the posterior."""

    def estimate(self) -> Estimate: ...
