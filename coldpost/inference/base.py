"""What the training loop asks of an inference method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coldpost.deferred import Tensor, no_grad, torch
from coldpost.inference.muon import Kernels
from coldpost.layout import Layout
from coldpost.settings import Settings

Box = dict[str, tuple[float, float]]
"""The bounds of two settings, for the search."""


@dataclass(frozen=True)
class Start:
    """Where training begins. The tensors are (weights,), on the run's device."""

    layout: Layout
    prior_mean: Tensor
    offset: Tensor
    """The first weights, less the prior's mean."""
    pixels: float
    """The N in the prior's variance."""
    learning_rate: float
    rho: float = -3.0
    """Where the curvature is not known, MFVI's spreads start near softplus(rho)."""
    spread_rate: float | None = None
    """The learning rate of MFVI's ρ, if it is not the weights'."""
    curvature: Tensor | None = None
    """The diagonal of the mean NLL's Hessian at the prior's mean, where that is known."""
    kernels: tuple[Kernels, ...] = ()
    """The weights that take Muon's steps, at `kernel_rate`, in place of Adam's."""
    kernel_rate: float = 0.0
    anneals: bool = False
    """Whether the weights' rates fall towards the last step."""


@dataclass(frozen=True, eq=False)
class Weights:
    """What a method has learnt, from which it can go on under other settings. The arrays are (weights,)."""

    offset: NDArray[np.float32] = field(repr=False)
    """The weights, or their means, less the prior's."""
    spread: NDArray[np.float32] | None = field(default=None, repr=False)
    """The weights' standard deviations, under a method that has any."""


class Group(NamedTuple):
    """A tensor that AdamW trains, with its learning rate (a scalar on its device) and its weight decay."""

    parameter: Tensor
    rate: Tensor
    decay: float = 0.0


class Method:
    """A point estimate of the weights; subclasses add their randomness and regularisation.

    `draw` alone may use random numbers, and writes them into fixed buffers. `weights`, `loss` and
    `finish_step` neither read values on the host nor rebind tensors, so a CUDA graph can replay them.
    """

    label: ClassVar[str]
    defaults: ClassVar[dict[str, Any]] = {}
    """The settings that it reads, at the paper's values. A preset may override them."""
    box: ClassVar[Box] = {}
    learns_noise: ClassVar[bool] = True
    """Whether a network that can predict the noise's variance does so; else, squared error."""

    def __init__(self, start: Start, settings: Settings, generator: torch.Generator) -> None:
        """Of `settings`, those in `defaults` have values."""
        self.start, self.generator = start, generator
        self.offset = start.offset.clone().requires_grad_()
        self.terms = start.offset.new_zeros(2)
        """The data term and the KL divergence of the last `loss`, before any weighting."""
        self.pace = start.offset.new_ones(())
        """The share of their rates that the weights learn at now."""
        self.groups = [Group(self.offset, start.learning_rate * self.pace, settings.weight_decay or 0)]

    def set_pace(self, pace: float) -> None:
        self.pace.fill_(pace)
        self.groups[0].rate.fill_(pace * self.start.learning_rate)

    def learnt(self) -> Weights:
        return Weights(self.offset.numpy(force=True).copy())

    @no_grad()
    def load(self, weights: Weights) -> None:
        self.offset.copy_(torch.tensor(weights.offset))

    def resume(self, weights: Weights, before: Settings) -> None:
        """Go on from what was learnt under the settings `before`."""
        self.load(weights)

    def draw(self) -> None:
        """Renew the random numbers that the next step uses."""

    def weights(self) -> Tensor:
        """The current draw, differentiable in the parameters."""
        return self.start.prior_mean + self.offset

    def loss(self, mean_nll: Callable[[Tensor], Tensor]) -> Tensor:
        """What to minimise at the current draw. `mean_nll` is the data term, from the weights."""
        likelihood = mean_nll(self.weights())
        self.terms[0].copy_(likelihood.detach())
        return likelihood

    def finish_step(self) -> None:
        """Runs after the optimiser, without gradients."""

    def ensemble(self) -> list[Tensor]:
        """Fresh draws of the weights, to predict with."""
        self.draw()
        return [self.weights()]
