"""The recipe of `fast` and `best`: adapt a pre-trained network to one image, as far as the prior scale allows."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Event
from weakref import WeakKeyDictionary

import numpy as np

from coldpost.deferred import Tensor, functional, torch
from coldpost.fitting.learnt_prior import LearntPrior
from coldpost.fitting.recipes.base import Prediction, Recipe, spaced_steps
from coldpost.fitting.recipes.fallback import fallback
from coldpost.fitting.recipes.feedback import lost_flux, residual_feedback
from coldpost.fitting.recipes.neighbours import first_pass, fused
from coldpost.fitting.recipes.pretrained import PredictedMoments, start_at
from coldpost.fitting.recipes.recorruption import Recorruption, input_given
from coldpost.fitting.recipes.second_look import erased
from coldpost.networks.priors import LEARNT, PHANTOMS, Prior
from coldpost.networks.pyramid import Pyramid
from coldpost.networks.tiles import predict
from coldpost.operators.solver.inversion import Inversion

_ORIENTATIONS = (0, 7, 5, 2, 3, 4, 6, 1)  # each as unlike those before it as can be
_MOST_PREDICTED = 256**2  # pixels; a larger image gets fewer predictions in proportion
_BORNE_OUT = (0.75, 0.93)  # shares of the assumed variance that the image must show, for no fit and for a full one
_PEAKING, _VARIANCE_FACTOR = 0.6, 0.87  # for 90% coverage on training pictures, and 70% at specks in them
_USUAL_ERROR = 0.33  # in deviations of the noise
_USUAL_TEMPERATURE = 1e-8
_WIDENING = (0.3, 1.5), (1.1, 0.68)  # by a learnt prior's gain: the factor on its variance that gives 90% coverage
_PRIORS: WeakKeyDictionary[LearntPrior, Prior[Pyramid]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Adaptation:
    prior: Prior[Pyramid]
    crop: int
    learning_rate: float
    predictions: int
    """At most. Each takes a pass for every draw of the weights."""
    gain: float = 0.0
    """A learnt prior's, in dB."""

    @property
    def widening(self) -> float:
        """The factor on the variance that a learnt prior predicts."""
        return float(np.interp(self.gain, *_WIDENING))

    def under(self, learnt: LearntPrior) -> Adaptation:
        """The collection's posterior as the prior: at the usual T, the weights spread as they did under its own."""
        if learnt not in _PRIORS:
            assert PHANTOMS.curvature is not None
            curvature = PHANTOMS.curvature * _USUAL_TEMPERATURE / (learnt.settings.temperature or _USUAL_TEMPERATURE)
            arrays = {"mean": torch.tensor(learnt.mean).float(), "log_curvature": curvature.log()}
            _PRIORS[learnt] = replace(PHANTOMS, name=LEARNT, arrays=arrays)
        predictions = self.predictions - 1  # which pays in part for the second look and the fallback
        return replace(self, prior=_PRIORS[learnt], predictions=predictions, gain=learnt.gain)

    def begin(self, inversion: Inversion, learns_noise: bool, generator: torch.Generator, stop: Event) -> Recipe:
        return _AdaptationRecipe(self, inversion, generator, stop)


class _AdaptationRecipe:
    def __init__(self, design: Adaptation, inversion: Inversion, generator: torch.Generator, stop: Event) -> None:
        self._design, self._inversion, self._generator, self._stop = design, inversion, generator, stop
        prior, measurement, device = design.prior, inversion.data, generator.device
        weights = prior.mean.to(device)
        self._input = input_given(measurement.blurred(), measurement, device)
        if inversion.neighbours:
            mean, expected = first_pass(measurement, weights, stop)[1:]
        else:
            mean, expected = self._output(weights, 0 if measurement.is_complete else 5)
        if not measurement.is_complete:  # the level stays the blur's: the network would find its own spots in it
            completed = measurement.completed(mean.cpu().numpy())
            self._input = self._input._replace(noisy=torch.from_numpy(completed).to(weights))
            mean, expected = self._output(weights, 0)
        self.state = PredictedMoments.of(mean, expected)
        self._valid = torch.from_numpy(measurement.valid).to(device)
        self._erased, self._fallback = None, None
        if prior.name == LEARNT:
            self._erased = back = erased(self._input, mean, self._valid, stop)
            self._fallback = fallback(self._input, mean + back, expected + back**2, self._valid, design.gain, stop)
            if self._fallback:
                general, share = self._fallback
                general[1] *= _VARIANCE_FACTOR / design.widening  # which is not for the general prior's variance
                back *= 1 - share
        self._likelihood = Recorruption(prior.network, self._input, measurement, design.crop, 8, mean)
        self.mean_nll = self._likelihood.mean_nll
        self.start = replace(start_at(prior, device, design.learning_rate, self._reach()), anneals=True)

    def _reach(self) -> float:
        """The factor on σ and on the steps.

        It is small where the prior expects little error beside the noise, and where the likelihood holds only roughly:
        if the noise is far from Gaussian, or if what the prior removed and its error do not add up to the noise.
        """
        noisy, deviation, _ = self._input
        error, removed = (
            float((variance / deviation**2)[self._valid].mean().nan_to_num())
            for variance in (self.state.expected, (noisy - self.state.mean) ** 2)
        )
        doubt = np.clip(error**0.5 / _USUAL_ERROR, 0.2, 1.2)
        trust = np.interp(error + removed, _BORNE_OUT, (0.01, 1)) / (1 + self._likelihood.non_gaussianity)
        return float(doubt * trust)

    def _output(self, weights: Tensor, orientation: int) -> Tensor:
        return predict(self._design.prior.network, weights, self._input, orientation, self._stop)

    def snapshot_steps(self, iterations: int) -> list[int]:
        share = min(_MOST_PREDICTED / self.state.mean.numel(), 1)
        return spaced_steps(0, iterations, math.ceil(share * self._design.predictions))

    def draw(self) -> None:
        self._likelihood.draw(np.random.default_rng([self._generator.initial_seed(), int(self.state.steps.add_(1))]))

    def predict(self, ensemble: Callable[[], list[Tensor]]) -> None:
        """Each pass has an orientation of its own. Prediction i counts i + 1 times as much as the first pass."""
        index, draws = int(self.state.predictions.add_(1)), ensemble()
        turns = range(len(draws) * (index - 1) + 1, len(draws) * index + 1)
        outputs = [self._output(weights, _ORIENTATIONS[turn % 8]) for weights, turn in zip(draws, turns, strict=True)]
        self.state.add(outputs, 2 / (index + 2))

    def estimate(self) -> Prediction:
        """Given the weights, the error is what the network expects, and the noise that the feedback returns."""
        state, (noisy, deviation, _) = self.state, self._input
        mean, expected = state.mean, state.expected
        if self._fallback:
            mean, expected = torch.stack([mean, expected]).lerp_(*self._fallback)
        if self._inversion.neighbours:
            alone = torch.stack([mean, expected])
            mean, expected = fused(self._inversion, self._input, alone, self.start.prior_mean, self._stop)
        if self._erased is None:
            expected = _calibrated(expected, deviation)
        else:  # a Jacobian is too small wherever the noise is told too high
            expected = _around(expected, deviation).maximum(expected).mul_(self._design.widening)
            mean, expected = mean + self._erased, expected.addcmul_(self._erased, self._erased)
        if self._inversion.noise.correlation:  # under white noise the emphasis keeps as much, at less cost
            feedback = residual_feedback((noisy - mean).mul_(self._valid), expected, deviation)
            mean, expected = mean + feedback, expected.addcmul(feedback, feedback)
        maps = mean + lost_flux((noisy - mean).mul_(self._valid)), state.variance.clone(), expected, deviation
        return Prediction(*(each.cpu().numpy() for each in maps))


def _calibrated(variance: Tensor, deviation: Tensor) -> Tensor:
    """The network spreads its doubt about a speck over the surroundings. This gathers it at the peaks again."""
    return (variance / _around(variance, deviation)).pow_(_PEAKING).mul_(_VARIANCE_FACTOR).mul_(variance)


def _around(variance: Tensor, deviation: Tensor) -> Tensor:
    """The variance, if it were the same share of the noise's as it is on average within 7 px."""
    around = (variance / deviation**2)[None]
    for window in (15, 1), (1, 15):
        around = functional.avg_pool2d(around, window, 1, (window[0] // 2, window[1] // 2), count_include_pad=False)
    return around[0] * deviation**2
