"""One round of a restoration: the data correct the estimate, and a network cleans what comes of it.

The network also says how large its errors are, pixel by pixel, and the next correction weighs the
data against that. It was trained on these very rounds, so it knows streaks, holes and lost detail.
"""

from typing import NamedTuple

from coldpost.deferred import Tensor, torch
from coldpost.networks.tiles import NetworkInput
from coldpost.operators.solver.system import System, smoothed

_INFLATION = 4  # errors are correlated, so the data must move a pixel further than its own error suggests
_SHARED_VARIANCE = 0.1  # no pixel has a far higher precision than the average one


class Iterate(NamedTuple):
    """The tensors are (rows, columns)."""

    mean: Tensor
    variance: Tensor
    removed: Tensor
    """What the network took away last."""
    rounds: int

    @classmethod
    def first(cls, guess: Tensor) -> "Iterate":
        detail = (guess - smoothed(guess, 6)).square().mean().clamp(min=1e-8)
        return cls(guess, (detail / 4).expand_as(guess), torch.zeros_like(guess), 0)

    def following(self, shown: NetworkInput, mean: Tensor, variance: Tensor) -> "Iterate":
        """The next iterate, from the network's answer to `shown`."""
        return Iterate(mean, variance, shown.noisy[0] - mean, self.rounds + 1)


def input_of(system: System, iterate: Iterate, support: Tensor) -> NetworkInput:
    """What the network is shown: the corrected estimate, five maps of how that came about, and three spectra."""
    mean, variance, removed, rounds = iterate
    typical = variance[support].mean()
    scale = _INFLATION * (smoothed(variance.where(support, typical), 2) + _SHARED_VARIANCE * typical).sqrt()
    gradient = system.adjoint(system.target - system.forward(mean))
    correction = system.correction(gradient, scale)
    maps = [
        mean + correction,
        torch.asinh(2 * correction / scale),
        torch.asinh(2 * removed / scale),
        torch.asinh(gradient * (system.precision + scale**-2).rsqrt()),
        torch.asinh(3 * scale * system.precision.sqrt()) / 2,
        torch.full_like(mean, 1 / (1 + rounds)),
    ]
    colour, precision, share = system.spectra
    spectra = [colour, torch.asinh(2 * _INFLATION * (typical * precision).sqrt()), share.sqrt()]
    return NetworkInput(torch.stack(maps), scale, torch.stack(spectra))
