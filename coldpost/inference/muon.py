"""Muon (Jordan et al. 2024): momentum, made orthogonal, so that all of a kernel's directions learn alike."""

from typing import NamedTuple

from coldpost.deferred import Tensor, no_grad, torch
from coldpost.layout import Layout

_MOMENTUM = 0.9


class Kernels(NamedTuple):
    """Where `members` matrices of one shape lie, one after another, in the flat weight vector."""

    start: int
    members: int
    rows: int
    columns: int

    def of(self, flat: Tensor) -> Tensor:
        """A view, (members, rows, columns)."""
        return flat[self.start :][: self.members * self.rows * self.columns].view(self[1:])


def kernels_of(layout: Layout, members: int = 1) -> tuple[Kernels, ...]:
    """All of a network's, if it is so many networks side by side."""
    kernels, place = [], 0
    for block in layout.blocks:
        if block.role == "kernel":
            kernels.append(Kernels(place, members, block.shape[0] // members, block.size // block.shape[0]))
        place += block.size
    return tuple(kernels)


def orthogonalised(matrices: Tensor) -> Tensor:
    """(..., rows, columns) with singular values near 1, by Newton-Schulz. torch's own is in bfloat16, slow on CPUs."""
    matrices = matrices / (matrices.norm(dim=(-2, -1), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = 3.4445 * matrices + (-4.7750 * gram + 2.0315 * gram @ gram) @ matrices
    return matrices


class Muon:
    def __init__(self, weights: Tensor, kernels: tuple[Kernels, ...], rate: float) -> None:
        self._weights, self._kernels, self._rate = weights, kernels, rate
        self.velocity = torch.zeros_like(weights)

    @no_grad()
    def step(self, pace: Tensor) -> None:
        """Move the kernels at `pace` times the rate, and use up their gradients, which leaves Adam the rest."""
        gradient = self._weights.grad
        assert gradient is not None
        direction = gradient.lerp(self.velocity.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
        for kernels in self._kernels:
            kernels.of(self._weights).addcmul_(orthogonalised(kernels.of(direction)), pace, value=-self._rate)
            kernels.of(gradient).zero_()
