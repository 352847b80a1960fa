"""Whether a learnt prior suits an image, and what it says of that image's noise."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from coldpost.deferred import torch
from coldpost.fitting.devices import Lane
from coldpost.fitting.examination import ALPHA, Examination
from coldpost.fitting.learnt_prior import TEXTURE_GAIN, LearntPrior
from coldpost.fitting.problem import Problem
from coldpost.fitting.recipes.recorruption import Recorruption, input_given
from coldpost.images.image import Image
from coldpost.networks.priors import PHANTOMS
from coldpost.noise.estimation import estimate_noise
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise, three_digits
from coldpost.noise.pattern import without_pattern
from coldpost.noise.periodogram import refutes
from coldpost.noise.screening import screen
from coldpost.noise.series import noise_at
from coldpost.notices import Notice

_CROP, _CROPS = 80, 4
_LEVELS, _CORRELATIONS = 1.5, 0.2  # how far the noise may lie outside the collection's
_SHARE, _CHANCE = 0.25, 0.1  # of the collection's gain that an image must show, and the dB that chance may take
_SAME_LEVEL = 1.06
_NO_GAIN = Notice("prior-gained-nothing", "The prior gained nothing when it was learnt, so the general one was used.")


def under(prior: LearntPrior | None, problem: Problem) -> Problem:
    """`problem` with `prior`, if that gains on it. If not, it keeps the general prior, and has a warning."""
    if prior is None:
        return problem
    if (image := without_pattern(problem.image, prior.pattern)) is not problem.image:
        repeat = problem.hints.repeat and without_pattern(problem.hints.repeat, prior.pattern)
        hints = replace(problem.hints, repeat=repeat)
        problem = replace(problem, image=image, noise=estimate_noise(image, hints), hints=hints)
    noise = pooled_noise(prior, image, problem.noise) if problem.hints == Hints() else problem.noise
    tried = replace(problem, noise=noise)
    if not (objection := _other_noise(prior, tried)) and not prior.gain:
        return replace(tried, warnings=(_NO_GAIN,))
    if not objection and _gain(prior, tried.cropped) >= _SHARE * prior.gain - _CHANCE:
        return replace(tried, prior=prior)
    objection = objection or f"it does not gain here, as it did on its own images ({prior.gain:.2f} dB)"
    said = f"The prior seems to be of another protocol: {objection}. The general prior was used instead."
    return replace(problem, warnings=(Notice("prior-unsuited", said),))


def pooled_noise(prior: LearntPrior, image: Image, own: Noise) -> Noise:
    """The collection's noise where the image's `own` is in doubt, or may hold the texture that the prior knows."""
    pooled = noise_at(0, image, prior.noises)
    is_higher = own.typical(image) > _SAME_LEVEL * pooled.typical(image)
    is_texture = prior.gain >= TEXTURE_GAIN and is_higher and pooled.gains is None
    if pooled.doubts or not (own.doubts or is_texture) or refutes(found := screen(image), found.valid, pooled):
        return own
    return pooled


def _other_noise(prior: LearntPrior, problem: Problem) -> str | None:
    facts, level = prior.learnt_from, problem.noise_level * abs(problem.image.slope)
    if not facts.levels[0] / _LEVELS < level < facts.levels[1] * _LEVELS:
        return f"this image's noise is {three_digits(level)}, and it was learnt from {facts}"
    low, high = facts.correlations
    if not low - _CORRELATIONS < problem.noise.correlation < high + _CORRELATIONS:
        return f"this image's noise is {'finer' if problem.noise.correlation < low else 'coarser'} than that of its own"
    return None


def _gain(prior: LearntPrior, problem: Problem) -> float:
    cpu = torch.device("cpu")  # so that the verdict is the same on any machine
    with Lane(cpu).active():
        data = problem.measurement
        image = Recorruption(PHANTOMS.network, input_given(data.blurred(), data, cpu), data, _CROP, 1, alpha=ALPHA)
        return Examination([image], _CROPS).gain([torch.from_numpy(prior.mean.astype(np.float32))])
