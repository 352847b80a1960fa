"""Training examples for the refiner: pictures, measured through every kind of operator."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage, special
from skimage import draw
from torch import Tensor

from coldpost.fitting.recipes.refinement import Iterate
from coldpost.noise.spectrum import blurred_spectrum, coloured_noise
from coldpost.operators import Downsample, Inpaint, Operator, Radon
from coldpost.operators.linear import Linear
from coldpost.operators.solver.system import System
from prior.noises import smooth_field
from prior.phantoms import Field, log_uniform
from prior.pictures import SLICES, Pictures

CROP = 96
_SHAPE = (CROP, CROP)
_GRID = np.mgrid[:CROP, :CROP] - CROP // 2


@dataclass
class RestorationExample:
    """One under way."""

    clean: Tensor
    support: Tensor
    system: System
    iterate: Iterate


class Restorations:
    def __init__(self, pictures: Pictures, rng: Generator) -> None:
        self._pictures, self._rng = pictures, rng

    def draw(self) -> RestorationExample:
        rng = self._rng
        make = [_scan, _holes, _enlargement, _filter][rng.choice(4, p=[0.42, 0.24, 0.26, 0.08])]
        operator, is_scan = make(rng), make is _scan
        clean = self._slice() if rng.random() < (0.95 if is_scan else 0.22) else self._pictures.crop(CROP) + 0.2
        support = operator.support(_SHAPE)
        forward = operator.on(_SHAPE, torch.device("cpu"))
        data = forward(_tensor(clean)).numpy()
        if is_scan and rng.random() < 0.5:  # no scanner is quite the model
            data = ndimage.gaussian_filter1d(data, rng.uniform(0.25, 0.45))

        deviation = np.full(data.shape, log_uniform(rng, 0.0006, 0.05) * data.max() if is_scan else _level(rng, make))
        if rng.random() < 0.3:
            deviation *= np.exp(rng.uniform(-0.2, 0.6) * (data - data.mean()) / (data.std() + 1e-9)).clip(0.25, 4)
        power = blurred_spectrum(rng.uniform(0.1, 0.8) if rng.random() < (0.08 if is_scan else 0.25) else 0)
        data = data + deviation * coloured_noise(power, data.shape, rng)
        known = ~operator.missing if isinstance(operator, Inpaint) else np.ones(data.shape, bool)
        if rng.random() < 0.2:
            known = known & ~operator.held_out(known, rng)
        deviation *= np.exp(rng.normal(0, 0.05) + (rng.random() < 0.2) * rng.uniform(-0.3, 0.5))  # as it is estimated
        system = System(forward, _SHAPE, _tensor(data), _tensor(known / deviation), power)
        first = Iterate.first(_tensor(operator.classical(data, known)))
        return RestorationExample(_tensor(clean), torch.from_numpy(support), system, first)

    def _slice(self) -> Field:
        """Attenuation: a body of 1 in air of 0, or a drawn phantom. A scanner's field may cut it off."""
        rng = self._rng
        if rng.random() < 0.12:
            image = _ellipses(rng)
        else:
            sizes = rng.uniform(0.33, 0.8, (2, 1, 1)) * CROP
            radius = np.hypot(*((_GRID + rng.normal(0, 4, (2, 1, 1))) / sizes)) + 0.06 * smooth_field(rng, CROP)
            body = special.expit((1 - radius) * sizes.mean() / log_uniform(rng, 0.15, 0.7))
            tissue = self._pictures.crop(CROP, SLICES)
            tissue = 1 + rng.uniform(0.85, 1.5) * (tissue - np.quantile(tissue, 0.7))
            image = ndimage.gaussian_filter(body * np.maximum(tissue, 0), rng.uniform(0, 0.55))
            if rng.random() < 0.4:  # a table, a tube or a sample's holder
                ring = np.hypot(*(_GRID - rng.normal(0, 25, (2, 1, 1)))) - rng.uniform(30, 70)
                image += rng.uniform(0.3, 1.3) * (1 - body) * np.exp(-((ring / rng.uniform(0.6, 1.8)) ** 2))
        return image * (np.hypot(*_GRID) <= CROP / 2 - rng.uniform(0, 4)) if rng.random() < 0.6 else image


def _ellipses(rng: Generator) -> Field:
    image = np.zeros(_SHAPE)
    for size in sorted((log_uniform(rng, 2, 45) for _ in range(rng.integers(3, 14))), reverse=True):
        row, column = CROP / 2 + rng.normal(0, (48 - size) / 2.5, 2)
        where = draw.ellipse(row, column, size, size * rng.uniform(0.4, 1), _SHAPE, rng.uniform(0, np.pi))
        image[where] = rng.uniform(0, 1.5) if rng.random() < 0.6 else abs(image[where] + rng.normal(0, 0.15))
    return ndimage.gaussian_filter(image, rng.uniform(0, 0.8)) + 1e-3 * smooth_field(rng, CROP)


def _level(rng: Generator, make: object) -> float:
    if rng.random() < 0.15:  # a shrunk picture has next to no noise
        return log_uniform(rng, 0.0004, 0.004)
    return log_uniform(rng, 0.004, 0.12) if make is _holes else log_uniform(rng, 0.002, 0.06)


def _scan(rng: Generator) -> Operator:
    views = round(CROP * (log_uniform(rng, 0.08, 0.35) if rng.random() < 0.75 else log_uniform(rng, 0.35, 1.2)))
    span = 180 if rng.random() < 0.78 else rng.uniform(70, 160)
    angles = rng.uniform(0, span, views) if rng.random() < 0.08 else np.linspace(0, span, views, endpoint=False)
    return Radon(angles + rng.choice([0, rng.uniform(0, 180)]))


def _holes(rng: Generator) -> Operator:
    if rng.random() < 0.12:
        return Inpaint(rng.random(_SHAPE) < rng.uniform(0.1, 0.85))
    missing, share, largest = np.zeros(_SHAPE, bool), rng.uniform(0.03, 0.35), log_uniform(rng, 6, 36)
    while missing.mean() < share:
        mark, size = np.zeros(_SHAPE, bool), log_uniform(rng, 1.5, largest)
        if (kind := rng.random()) < 0.5:
            mark[draw.line(*rng.integers(CROP, size=4))] = True
            mark = ndimage.maximum_filter(mark, rng.integers(1, 5))
        elif kind < 0.88:
            row, column = rng.uniform(0, CROP, 2)
            mark[draw.ellipse(row, column, size, size * rng.uniform(0.5, 1), _SHAPE, rng.normal())] = True
        else:
            mark[tuple(slice(at, at + int(rng.uniform(1, 2.5 * size))) for at in rng.integers(CROP, size=2))] = True
        missing |= mark
    return Inpaint(missing)


def _enlargement(rng: Generator) -> Operator:
    factor = int(rng.choice([2, 3, 4, 6, 8], p=[0.38, 0.16, 0.36, 0.05, 0.05]))
    return Downsample(factor, factor * rng.uniform(0.15, 0.7) if rng.random() < 0.3 else 0)


def _filter(rng: Generator) -> Operator:
    """What users may bring of their own: a blur, a streak, or some lines of the spectrum."""
    down, across = np.fft.fftfreq(CROP)[:, None], np.fft.rfftfreq(CROP)
    match rng.integers(3):
        case 0:
            gain = np.exp(-2 * (np.pi * log_uniform(rng, 0.6, 3)) ** 2 * (down**2 + across**2))
        case 1:
            gain = np.sinc(rng.normal(0, 6) * down + rng.normal(0, 6) * across)
        case _:
            gain = 0 * down + ((across < 0.04) | (rng.random(across.shape) < rng.uniform(0.12, 0.5)))
    gains = _tensor(gain)
    return Linear(lambda image: torch.fft.irfft2(torch.fft.rfft2(image) * gains), _SHAPE)


def _tensor(values: Field) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32))
