"""Training examples for the denoiser: crops with faint objects planted in them, under every kind of noise."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from prior import noises
from prior.noises import Example
from prior.phantoms import Field, faint_objects, log_uniform, specks
from prior.pictures import MIXED, SLICES, Pictures

CROP = 80
_SCANS, _OBJECTS = 300, 3000


class Examples:
    def __init__(self, pictures: Pictures, rng: Generator) -> None:
        self._pictures, self._rng = pictures, rng
        self._objects = [faint_objects(rng, CROP) for _ in range(_OBJECTS)]
        scans = [noises.scan(rng) for _ in range(_SCANS)]
        self._mix: list[tuple[Callable[[Generator, Field], Example], float, dict[str, float]]] = [
            (noises.white, 0.52, MIXED),
            (noises.blurred, 0.12, MIXED),
            (partial(noises.back_projected, scans=scans), 0.23, SLICES),
            (noises.enlarged, 0.025, MIXED),
            (noises.compressed, 0.015, MIXED),
            (noises.counted, 0.09, MIXED),
        ]

    def draw(self) -> Example:
        rng = self._rng
        add_noise, _, kinds = self._mix[rng.choice(len(self._mix), p=[share for _, share, _ in self._mix])]
        crop = self._pictures.crop(CROP, kinds)
        usual = (0.007, 0.1) if kinds is SLICES else (0.014, 0.13)
        level = log_uniform(rng, *usual) if rng.random() < 0.8 else log_uniform(rng, 0.0015, 0.6)
        clean = (crop - crop.mean()) / level * rng.choice([-1, 1])
        objects = np.zeros_like(clean)
        if add_noise not in (noises.enlarged, noises.counted):  # which move or rescale the picture
            objects += (rng.random() < 0.4) * self._objects[rng.integers(_OBJECTS)]
            objects += (rng.random() < 0.55) * specks(rng, CROP)
        example = add_noise(rng, clean + objects)
        misjudged = rng.normal(0, 0.02, (1, 1))
        if rng.random() < 0.04:
            misjudged = misjudged + rng.uniform(-0.15, 0.3) + 0.08 * noises.smooth_field(rng, CROP)
        return example._replace(deviation=example.deviation * np.exp(misjudged), objects=objects)
