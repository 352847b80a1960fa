"""Training examples: crops of generated pictures, under every kind of noise."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from prior import noises
from prior.noises import Example
from prior.phantoms import SIDE, Field, faint_objects, log_uniform, projection, section

CROP = 80
_PROJECTIONS, _SECTIONS, _SCANS = 2000, 1000, 500


class Examples:
    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self._projections = [projection(rng) for _ in range(_PROJECTIONS)]
        self._sections = [section(rng) for _ in range(_SECTIONS)]
        self._scans = [noises.scan(rng) for _ in range(_SCANS)]

    def draw(self) -> Example:
        rng = self._rng
        mix: list[tuple[Callable[[Generator, Field], Example], float, float]] = [
            # A kind of noise, its share of the examples, and how many of those are slices.
            (noises.white, 0.42, 0.12),
            (noises.blurred, 0.13, 0.1),
            (partial(noises.back_projected, scans=self._scans), 0.3, 0.85),
            (noises.enlarged, 0.03, 0.25),
            (noises.compressed, 0.02, 0.2),
            (noises.counted, 0.1, 0.1),
        ]
        add_noise, _, slices = mix[rng.choice(len(mix), p=[share for _, share, _ in mix])]
        is_section = rng.random() < slices
        pictures = self._sections if is_section else self._projections
        top, left = rng.integers(SIDE - CROP + 1, size=2)
        crop = pictures[rng.integers(len(pictures))][top : top + CROP, left : left + CROP]
        crop = np.rot90(crop.T if rng.random() < 0.5 else crop, int(rng.integers(4)))
        usual = (0.006, 0.14) if is_section else (0.012, 0.13)
        level = log_uniform(rng, *usual) if rng.random() < 0.8 else log_uniform(rng, 0.002, 0.6)
        clean = (crop - crop.mean()) / level * rng.choice([-1, 1])
        is_rescaled = add_noise in (noises.enlarged, noises.counted)
        objects = faint_objects(rng, CROP) if rng.random() < (0.3 if is_rescaled else 0.6) else np.zeros_like(clean)
        example = add_noise(rng, clean + objects)
        misjudged = rng.normal(0, 0.02, (1, 1))
        if rng.random() < 0.06:
            misjudged = misjudged + rng.uniform(-0.15, 0.4) + 0.08 * noises.smooth_field(rng, CROP)
        return example._replace(deviation=example.deviation * np.exp(misjudged), objects=objects * (not is_rescaled))
