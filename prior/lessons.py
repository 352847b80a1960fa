"""What each learnt prior is trained on, and by which loss."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from coldpost.fitting.recipes.refinement import input_of
from coldpost.networks.priors import FUSION, PHANTOMS, REFINER, Network
from coldpost.noise.reader import READER, basis
from coldpost.noise.spectrum import FREQUENCY
from prior.examples import Examples
from prior.pictures import Pictures
from prior.restorations import Restorations
from prior.scenes import Scenes
from prior.stacks import Stacks

_BY_OCTAVE = functional.normalize(torch.tensor(1 / (FREQUENCY.ravel() + 0.06), dtype=torch.float32), p=1, dim=0)


class Lesson(Protocol):
    @property
    def network(self) -> Network: ...

    @property
    def steps(self) -> int: ...

    def attempt(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The network's output for a fresh batch, and its loss."""


class SingleImages:
    steps = 46_000

    def __init__(self, pictures: Pictures, rng: Generator) -> None:
        self.network, self._rng, self._examples = PHANTOMS.network, rng, Examples(pictures, rng)

    def attempt(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Faint objects hold little of the squared error, so theirs counts from 1 to 32 times, by the emphasis."""
        fields = zip(*(self._examples.draw() for _ in range(12)), strict=True)
        clean, noisy, deviation, spectrum, objects = (
            torch.from_numpy(np.array(each, np.float32))[:, None] for each in fields
        )
        emphasis = self._rng.random()
        network = replace(self.network, emphasis=(emphasis,))
        noise, log_variance = network.forward(weights, noisy, deviation, spectrum)
        squared, inside = (noise - (noisy - clean) / deviation) ** 2, (2 * objects.abs()).clamp(max=1)
        error = ((1 + (32**emphasis - 1) * inside) * squared).mean((1, 2, 3)).sqrt().mean()
        return noise, error + 0.015 * ((1 + 24 * inside**2) * _miscalibration(squared, log_variance)).mean()


class ReadingNoise:
    """A scene takes longer to make than to learn from, so each serves several steps."""

    steps = 44_000

    def __init__(self, pictures: Pictures, rng: Generator) -> None:
        self.network, self._rng, self._source = READER, rng, Scenes(pictures, rng)
        self._scenes = deque((self._source.draw() for _ in range(1000)), maxlen=12_000)

    def attempt(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Too high a level erases detail, so it costs more than too low a one."""
        self._scenes.extend(self._source.draw() for _ in range(2))
        chosen = (self._scenes[index] for index in self._rng.integers(len(self._scenes), size=12))
        fields = zip(*((*each.patches[:4], *each[1:]) for each in chosen), strict=True)
        *shown, places, log_variance, spectrum = (torch.from_numpy(np.array(each, np.float32)) for each in fields)
        reading, spectrum = self.network.forward(weights, *shown), spectrum.flatten(1)
        is_white = spectrum.std(1) < 0.01
        power = torch.where(is_white[:, None], 1, reading.spectrum)
        errors = (
            (basis(places) @ reading.coefficients[..., None])[..., 0] + power.mean(1, True).log() - log_variance
        ) / 2
        level = (_robust(errors) * torch.where(errors > 0, 1.15, 0.85)).mean(1)
        scaled = power / power.mean(1, True) * (2 * errors.mean(1, True)).exp()
        shape = _robust(((scaled + 0.03) / (spectrum + 0.03)).log() / 2) @ _BY_OCTAVE * ~is_white
        size = errors.detach().abs().mean(1)
        doubt = size * torch.exp(-reading.log_error) + reading.log_error
        kind = functional.binary_cross_entropy_with_logits(reading.whiteness, is_white.float())
        return errors, (level + 0.6 * shape + 0.02 * doubt).mean() + 0.2 * kind


def _robust(errors: Tensor) -> Tensor:
    """Like their size, but hopeless cases do not drown out the last percent of the others."""
    return (
        0.3 * (functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=0.01) / 0.3).log1p()
    )


class Refining:
    """Many restorations are under way. A batch takes a few one round further, so the network meets its own errors."""

    steps = 20_000

    def __init__(self, pictures: Pictures, rng: Generator) -> None:
        self.network, self._rng, self._source = REFINER.network, rng, Restorations(pictures, rng)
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

    steps = 12_000

    def __init__(self, pictures: Pictures, rng: Generator) -> None:
        self.network, self._rng, self._source = FUSION.network, rng, Stacks(pictures, rng)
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


LESSONS: dict[str, Callable[[Pictures, Generator], Lesson]] = {
    PHANTOMS.name: SingleImages,
    "reader": ReadingNoise,
    REFINER.name: Refining,
    FUSION.name: Fusing,
}
