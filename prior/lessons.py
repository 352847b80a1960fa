"""What each learnt prior is trained on, and by which loss."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from coldpost.fitting.recipes.refinement import input_of
from coldpost.networks.priors import FUSION, PHANTOMS, REFINER, Network
from prior.examples import Examples
from prior.restorations import Restorations
from prior.stacks import Stacks


class Lesson(Protocol):
    @property
    def network(self) -> Network: ...

    def attempt(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The network's output for a fresh batch, and its loss."""


class Denoising:
    def __init__(self, rng: Generator) -> None:
        self.network, self._examples = PHANTOMS.network, Examples(rng)

    def attempt(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Faint objects hold little of the squared error, so theirs counts several times."""
        fields = zip(*(self._examples.draw() for _ in range(8)), strict=True)
        clean, noisy, deviation, spectrum, objects = (
            torch.from_numpy(np.array(each, np.float32))[:, None] for each in fields
        )
        noise, log_variance = self.network.forward(weights, noisy, deviation, spectrum)
        squared, weight = (noise - (noisy - clean) / deviation) ** 2, 1 + 4 * (2 * objects.abs()).clamp(max=1)
        error = (weight * squared).mean((1, 2, 3)).sqrt().mean()
        return noise, error + 0.02 * (weight * _miscalibration(squared, log_variance.float())).mean()


class Refining:
    """Many restorations are under way. A batch takes a few one round further, so the network meets its own errors."""

    def __init__(self, rng: Generator) -> None:
        self.network, self._rng, self._source = REFINER.network, rng, Restorations(rng)
        self._open = [self._source.draw() for _ in range(160)]

    def attempt(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        places = self._rng.choice(len(self._open), 4, replace=False)
        chosen = [self._open[place] for place in places]
        inputs = [input_of(each.system, each.iterate, each.support) for each in chosen]
        maps, scale, spectra = map(torch.cat, zip(*(shown.batched() for shown in inputs), strict=True))
        removed, log_variance = self.network.forward(weights, maps, scale, spectra)
        mean = maps[:, :1] - scale * removed
        for place, each, shown, *answer in zip(
            places, chosen, inputs, mean, scale**2 * log_variance.exp(), strict=True
        ):
            each.iterate = each.iterate.following(shown, *(part[0].detach() for part in answer))
            if each.iterate.rounds >= self._rng.integers(4, 10):
                self._open[place] = self._source.draw()

        clean, support = (
            torch.stack([getattr(each, name) for each in chosen])[:, None] for name in ("clean", "support")
        )
        squared = ((mean - clean) / scale).square() * support
        # Logarithms make easy and hard cases count alike. The second term keeps holes from drowning out the rest.
        error = (squared * scale**2).mean((1, 2, 3)).log() + 0.3 * squared.mean((1, 2, 3)).log()
        return removed, 0.12 * error.mean() + 0.04 * (_miscalibration(squared, log_variance) * support).mean()


class Fusing:
    """A stack takes longer to denoise than a step, so each serves many."""

    def __init__(self, rng: Generator) -> None:
        self.network, self._rng, self._source = FUSION.network, rng, Stacks(rng)
        self._stacks = [self._source.draw() for _ in range(150)]

    def attempt(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """An object in one slice alone counts several times, there and in the next slices."""
        rng, stacks = self._rng, self._stacks
        if rng.random() < 0.25:
            stacks[rng.integers(len(stacks))] = self._source.draw()
        examples = (stacks[place].example(rng) for place in rng.integers(len(stacks), size=8))
        maps, deviation, spectra, clean, objects = map(torch.cat, zip(*examples, strict=True))
        noise, log_variance = self.network.forward(weights, maps, deviation, spectra)
        squared, weight = (noise - (maps[:, :1] - clean) / deviation) ** 2, 1 + 8 * (2 * objects).clamp(max=1)
        error = (weight * squared).mean((1, 2, 3)).sqrt().mean()
        return noise, error + 0.02 * (weight * _miscalibration(squared, log_variance)).mean()


def _miscalibration(squared_error: Tensor, log_variance: Tensor) -> Tensor:
    return squared_error.detach() * torch.exp(-log_variance) + log_variance


LESSONS: dict[str, Callable[[Generator], Lesson]] = {
    PHANTOMS.name: Denoising,
    REFINER.name: Refining,
    FUSION.name: Fusing,
}
