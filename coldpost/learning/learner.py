"""The fit of the general prior to a collection: the same tempered objective as on one image, for many more steps."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from threading import Event

import numpy as np

from coldpost.deferred import Tensor, torch
from coldpost.errors import StoppedError
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.devices import Lane
from coldpost.fitting.examination import ALPHA, Examination, posterior_variance
from coldpost.fitting.learnt_prior import TEXTURE_GAIN, LearntPrior
from coldpost.fitting.loop import pace
from coldpost.fitting.problem import Problem
from coldpost.fitting.recipes.recorruption import PRIOR_PIXELS, Pairs, Recorruption, input_given
from coldpost.fitting.result import Progress
from coldpost.fitting.step import Step
from coldpost.inference.base import Start, Weights
from coldpost.inference.mfvi import Mfvi
from coldpost.inference.muon import kernels_of
from coldpost.learning.collection import CROP, Collection
from coldpost.networks.priors import PHANTOMS
from coldpost.networks.tiles import predict
from coldpost.noise.series import Key
from coldpost.notices import codes
from coldpost.settings import Settings

STEPS = 720
_CROPS = 4
_ROUND, _PATIENCE = 40, 4  # steps between two examinations, and how many of those may bring nothing
_RATE, _KERNEL_RATE = 3e-3, 0.03
_GENTLEST, _FULL_GAIN = 0.025, 3.0  # the least share of those rates, and the dB from which they are whole
_RECENT = 0.04  # each step's share in the running mean of the weights
_VARIANCE_WEIGHT = 0.01
_BARRIER = 0.01  # a posterior variance, over the noise's
_TEMPERATURES, _SCALES = (1e-9, 1e-8, 1e-7), (1.0, 0.1, 0.03)
_LEAST_GAIN = 0.3  # dB; so much is shown by chance, and by what the fit to each image gains anyway
_PREDICTABLE = 0.25  # of the noise's variance; to pass on a random grain, a network must pass on more of the noise


class Crops:
    """The likelihood of a few crops of several tiles at a time."""

    def __init__(self, tiles: list[Recorruption], seed: int, has_references: bool) -> None:
        self._tiles, self._seed, self._has_references, self.steps = tiles, seed, has_references, 0

    def draw(self) -> None:
        rng, pairs = np.random.default_rng([self._seed, self.steps]), []
        for tile in rng.choice(len(self._tiles), min(_CROPS, len(self._tiles)), replace=False):
            self._tiles[tile].draw(rng)
            pairs.append(self._tiles[tile].pair())
        self._pairs, self.steps = Pairs(*map(torch.cat, zip(*pairs, strict=True))), self.steps + 1

    def mean_nll(self, weights: Tensor) -> Tensor:
        """Half the squared error, and a small term whose optimum makes the network's variance the posterior's.

        Where the noise is told too high, recorrupted pairs reward a negative Jacobian: the network would invert the
        noise, and score well by it. No posterior has one, so that reward fades as the variance nears zero.
        """
        pairs = self._pairs
        removed, log_variance = PHANTOMS.network.forward(weights, *pairs[:3])
        target, variance = posterior_variance(pairs, removed.detach()).repeat_interleave(2, 0), log_variance.exp()
        miscalibration = (variance - (target + _BARRIER / 4) * log_variance) / variance.detach().mean()
        level = variance.detach().unflatten(0, (-1, 2)).mean(1).repeat_interleave(2, 0)
        fading = 0 if self._has_references else 0.8 * (-level / _BARRIER).exp()
        losses = (
            pairs.target - fading * (pairs.target - pairs.added) - removed
        ) ** 2 / 2 + _VARIANCE_WEIGHT * miscalibration
        return (losses * pairs.mask).mean() / pairs.mask.mean().clamp(min=0.1)


class Learner:
    def __init__(self, collection: Collection, settings: Settings, device: torch.device, stop: Event) -> None:
        started = time.perf_counter()
        self._collection, self._stop = collection, stop
        self._settings = replace(settings, objective="full", temperature=_TEMPERATURES[0], prior_scale=_SCALES[0])
        self._generator = torch.Generator(device).manual_seed(settings.seed)
        general, layout = PHANTOMS.mean.to(device), PHANTOMS.network.layout
        assert PHANTOMS.curvature is not None
        self._start = Start(
            layout,
            general,
            torch.zeros_like(general),
            PRIOR_PIXELS,
            _RATE,
            spread_rate=0.02,
            curvature=PHANTOMS.curvature.to(device),
            kernels=kernels_of(layout)[3:-1],
            kernel_rate=_KERNEL_RATE,
        )
        self._method = Mfvi(self._start, self._settings, self._generator)
        tiles = [self._likelihood(tile, CROP) for tile in collection.training]
        self._crops = Crops(tiles, settings.seed, collection.facts.has_references)
        self._examination = Examination([self._likelihood(tile, 2 * CROP) for tile in collection.held_out], 8)
        self._step = Step(self._crops, self._method, is_capturable=False)
        self._average, self._best = torch.zeros_like(general), torch.zeros_like(general)
        self.progress = Progress(settings.iterations or 1, (0,), (0.0,), time.perf_counter() - started)

    def _likelihood(self, tile: Problem, side: int) -> Recorruption:
        data, weights = tile.measurement, self._start.prior_mean
        shown = input_given(data.blurred(), data, weights.device)
        estimate = predict(PHANTOMS.network, weights, shown, 0, self._stop)[0]
        reference = None
        if tile.reference is not None:
            known = (tile.reference.pixels - np.float64(data.origin)) / data.unit
            known = np.where(True if tile.reference.padding is None else ~tile.reference.padding, known, np.nan)
            reference = torch.from_numpy(known).to(weights)
        return Recorruption(PHANTOMS.network, shown, data, side, 8, estimate, ALPHA, reference)

    def advance(self) -> LearntPrior:
        """Train for a round. The more has been gained, the further off the optimum lies, and the longer the steps."""
        started, before = time.perf_counter(), self.progress
        end, boldness = min(before.step + _ROUND, before.iterations), max(before.scores) / _FULL_GAIN
        self._crops.steps = before.step
        for index in range(before.step, end):
            if self._stop.is_set():
                raise StoppedError
            self._method.set_pace(pace(index, before.iterations) * min(max(boldness, _GENTLEST), 1))
            self._step()
            self._average.lerp_(self._method.offset.detach(), _RECENT)
        gain = self._examination.gain([self._start.prior_mean + self._average])
        if gain > max(before.scores):
            self._best.copy_(self._average)
        scores = (*before.scores, gain if np.isfinite(gain) else -100.0)
        is_done = len(scores) - 1 - np.argmax(scores) >= _PATIENCE
        seconds = before.seconds + time.perf_counter() - started
        self.progress = Progress(end if is_done else before.iterations, (*before.steps, end), scores, seconds)
        return self._chosen() if self.progress.fraction == 1 else self.snapshot()

    def snapshot(self) -> LearntPrior:
        return self._prior(self._best, max(self.progress.scores), self._settings)

    def _chosen(self) -> LearntPrior:
        """Under the σ, and then the T, whose posterior predicts the held-out images best."""

        def posterior(settings: Settings) -> Mfvi:
            method = Mfvi(self._start, settings, torch.Generator(self._best.device).manual_seed(settings.seed))
            method.resume(Weights(self._best.numpy(force=True)), self._settings)
            return method

        best = self._settings
        for name, values in ("prior_scale", _SCALES), ("temperature", _TEMPERATURES):
            candidates = [Settings.of(vars(best) | {name: value}) for value in values]
            best = min(candidates, key=lambda each: self._examination.error(posterior(each).ensemble()))
        chosen = posterior(best)
        return self._prior(chosen.offset.detach(), self._examination.gain(chosen.ensemble()), best)

    def _prior(self, offset: Tensor, gain: float, settings: Settings) -> LearntPrior:
        collection, general, noises = self._collection, self._start.prior_mean, self._collection.noises
        gain, mean = (gain, general + offset) if gain >= _LEAST_GAIN else (0.0, general)
        if gain >= TEXTURE_GAIN and self._examination.expected(mean) < _PREDICTABLE:
            noises = tuple(map(_with_grain_as_texture, noises))
        weights = mean.half().numpy(force=True)
        return LearntPrior(weights, collection.pattern, noises, collection.facts, gain, settings, self.progress)

    def state(self) -> dict[str, Tensor]:
        kept = {"generator": self._generator.get_state(), "average": self._average, "best": self._best}
        return kept | self._step.state()

    def restore(self, checkpoint: Checkpoint) -> None:
        if progress := checkpoint.restore(state := self.state(), self.progress.iterations):
            self._generator.set_state(state["generator"])
            self.progress = progress


def _with_grain_as_texture(key: Key) -> Key:
    if codes(key.noise.doubts) != ["grain-kept"]:
        return key
    return replace(key, noise=replace(key.noise, doubts=(), unexplained=0.0))


def learnt_priors(
    collection: Collection, settings: Settings, device: torch.device, stop: Event, checkpoint: Checkpoint | None
) -> Iterator[LearntPrior]:
    """The best prior so far: at the start, and after each round."""
    lane = Lane(device)
    with lane.active():
        learner = Learner(collection, settings, device, stop)
        if checkpoint:
            learner.restore(checkpoint)
        prior = learner.snapshot()
    while prior.progress.fraction < 1:
        yield prior
        with lane.active():
            prior = learner.advance()
            if checkpoint and prior.progress.fraction < 1:
                checkpoint.save_if_due(learner.state(), learner.progress)
    yield prior
