"""Training examples: crops of generated pictures, under every kind of noise."""

import numpy as np
from numpy.random import Generator

from prior import noises
from prior.noises import Example
from prior.phantoms import SIDE, faint_objects, log_uniform, projection, section

CROP = 80
_PROJECTIONS, _SECTIONS = 1700, 400
# By kind of noise: its share of the examples, and how many of those are slices.
_MIX = {
    noises.white: (0.5, 0.03),
    noises.blurred: (0.16, 0.08),
    noises.back_projected: (0.21, 0.85),
    noises.enlarged: (0.04, 0.25),
    noises.compressed: (0.02, 0.2),
    noises.counted: (0.07, 0.1),
}


class Examples:
    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self._projections = [projection(rng) for _ in range(_PROJECTIONS)]
        self._sections = [section(rng) for _ in range(_SECTIONS)]

    def draw(self) -> Example:
        rng = self._rng
        add_noise = list(_MIX)[rng.choice(len(_MIX), p=[share for share, _ in _MIX.values()])]
        is_section = rng.random() < _MIX[add_noise][1]
        pictures = self._sections if is_section else self._projections
        top, left = rng.integers(SIDE - CROP + 1, size=2)
        crop = pictures[rng.integers(len(pictures))][top : top + CROP, left : left + CROP]
        crop = np.rot90(crop.T if rng.random() < 0.5 else crop, int(rng.integers(4)))
        usual = (0.005, 0.12) if is_section else (0.012, 0.13)
        level = log_uniform(rng, *usual) if rng.random() < 0.8 else log_uniform(rng, 0.002, 0.6)
        clean = (crop - crop.mean()) / level * rng.choice([-1, 1])
        if rng.random() < 0.6:
            clean = clean + faint_objects(rng, CROP)
        example = add_noise(rng, clean)
        misjudged = rng.normal(0, 0.02, (1, 1))
        if rng.random() < 0.06:
            misjudged = misjudged + rng.uniform(-0.15, 0.4) + 0.08 * noises.smooth_field(rng, CROP)
        return example._replace(deviation=example.deviation * np.exp(misjudged))
