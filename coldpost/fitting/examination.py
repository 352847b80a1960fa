"""How much one set of weights gains over the general prior's, told from noisy pixels alone."""

from __future__ import annotations

from collections.abc import Sequence
from threading import Event

import numpy as np

from coldpost.deferred import Tensor, no_grad, torch
from coldpost.fitting.recipes.recorruption import Pairs, Recorruption
from coldpost.fitting.recipes.second_look import erased
from coldpost.networks.priors import PHANTOMS
from coldpost.networks.tiles import NetworkInput

ALPHA = 0.25
"""Small, so that a network meets nearly the noise that it will be used on."""


def posterior_variance(pairs: Pairs, removed: Tensor) -> Tensor:
    """An unbiased guess of each pixel's variance given the data, (crops, 1, side, side), in that of the noise.

    For a posterior mean f it is the diagonal of ∂f/∂y times the noise's covariance (Tweedie's formula).
    """
    probe, change = (each[::2] - each[1::2] for each in (pairs.added, pairs.added - removed))
    return probe * change * (1 + ALPHA**2) / (4 * ALPHA**2)


class Examination:
    """The same crops and noise for any weights, so that most of the chance cancels between two."""

    def __init__(self, images: Sequence[Recorruption], crops: int) -> None:
        rng, self._pairs = np.random.default_rng(0), []
        for index in range(crops):
            (image := images[index % len(images)]).draw(rng)
            self._pairs.append(Pairs(*(part.clone() for part in image.pair())))
        self._general = self._errors([PHANTOMS.mean.to(self._pairs[0].noisy.device)], looks_again=False)

    def gain(self, draws: Sequence[Tensor]) -> float:
        """In dB, of the mean prediction of these `draws` of the weights, with its second look.

        The targets give the difference of two squared errors, and the posterior's variance the size of the lesser.
        """
        (general, general_variance), (error, variance) = self._general, self._errors(draws, looks_again=True)
        least = max(variance if error < general else general_variance, 1e-3)
        return float(np.sign(general - error) * 10 * np.log10(1 + abs(general - error) / least))

    def error(self, draws: Sequence[Tensor]) -> float:
        """Their squared error, up to a constant. It ranks weights more surely than `gain`, whose divisor is noisy."""
        return self._errors(draws, looks_again=True)[0]

    @no_grad()
    def expected(self, weights: Tensor) -> float:
        """The mean squared error that a network of these `weights` expects of itself, over the noise's variance."""
        firsts = [Pairs(*(part[:1] for part in each)) for each in self._pairs]
        inside = [PHANTOMS.network.forward(weights, *each[:3])[1][each.mask > 0] for each in firsts]
        return float(torch.cat(inside).exp().mean())

    @no_grad()
    def _errors(self, draws: Sequence[Tensor], looks_again: bool) -> tuple[float, float]:
        sums = []
        for pairs in self._pairs:
            removed = torch.stack([PHANTOMS.network.forward(weights, *pairs[:3])[0] for weights in draws]).mean(0)
            returned = torch.zeros_like(removed)
            for index in (0, 1) if looks_again else ():
                shown = NetworkInput(*(part[index, 0] for part in pairs[:3]))
                estimate = shown.noisy - shown.deviation * removed[index, 0]
                returned[index, 0] = erased(shown, estimate, pairs.mask[index, 0] > 0, Event()) / shown.deviation
            maps = (pairs.target - removed + returned) ** 2, posterior_variance(pairs, removed) + returned**2, 1
            sums.append([float((each * pairs.mask).sum()) for each in maps])
        error, variance, count = np.sum(sums, 0).tolist()
        return error / max(count, 1), variance / max(count, 1)
