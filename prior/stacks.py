"""Training examples for the fusion network: noisy stacks, each slice of which the 2-D prior has denoised."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor

from coldpost.fitting.recipes.neighbours import fusion_input
from coldpost.networks.fusion import OFFSETS
from coldpost.networks.priors import PHANTOMS
from coldpost.networks.tiles import NetworkInput, orient
from prior import noises, phantoms
from prior.noises import Example
from prior.phantoms import Field, faint_objects, log_uniform
from prior.pictures import Pictures
from prior.volumes import SIDE, SLICES, film, sliced, solid

_CROP = 64
_SOLIDS, _FILMS, _SCANS = 350, 300, 60
_ANATOMY = {"ct": 0.6, "mr": 0.4}


class Stack(NamedTuple):
    maps: Tensor
    """(6, SLICES, SIDE, SIDE): noisy, its estimate and that one's variance, deviation, clean, and lone objects."""
    spectrum: Tensor

    def example(self, rng: Generator) -> tuple[Tensor, ...]:
        """Of a crop of one slice: the network's input, the clean image, and where it or the next has a lone object."""
        (top, left), orientation = rng.integers(SIDE - _CROP + 1, size=2), int(rng.integers(8))
        index = int(rng.integers(3, SLICES - 3) if rng.random() < 0.85 else rng.integers(SLICES))
        maps = orient(self.maps[..., top : top + _CROP, left : left + _CROP], orientation)
        maps = maps.flip(1) if rng.random() < 0.5 else maps
        first, last = (index - rng.integers(3), index + rng.integers(3)) if rng.random() < 0.1 else (0, SLICES)
        present, missing = range(max(first, 0), min(last + 1, SLICES)), torch.full_like(maps[:2, 0], torch.nan)
        others = [maps[:2, index + offset] if index + offset in present else missing for offset in OFFSETS]
        if rng.random() < 0.1:  # defects or padding
            holes = torch.from_numpy(noises.smooth_field(rng, _CROP) + rng.normal(0, rng.random(), (_CROP, _CROP)) > 1)
            others = [each.masked_fill(holes, torch.nan) if rng.random() < 0.5 else each for each in others]
        shown = NetworkInput(maps[0, index], maps[3, index], orient(self.spectrum, orientation))
        objects = maps[5, max(index - 1, 0) : index + 2].abs().amax(0)
        return *fusion_input(shown, maps[1:3, index], others).batched(), maps[None, None, 4, index], objects[None, None]


class Stacks:
    def __init__(self, pictures: Pictures, rng: Generator) -> None:
        self._rng = rng
        self._volumes = [solid(rng) for _ in range(_SOLIDS)]
        self._volumes += [
            sliced(rng, pictures.crop(phantoms.SIDE, _ANATOMY)) + rng.uniform(0, 0.5) * each for each in self._volumes
        ]
        self._volumes += [film(rng, pictures.crop(phantoms.SIDE)) for _ in range(_FILMS)]
        self._scans = [noises.scan(rng) for _ in range(_SCANS)]

    @torch.no_grad()
    def draw(self) -> Stack:
        rng, volume = self._rng, self._volume()
        level = log_uniform(rng, 0.01, 0.13) if rng.random() < 0.8 else log_uniform(rng, 0.002, 0.5)
        clean = (volume - volume.mean()) / level * rng.choice([-1, 1])
        if rng.random() < 0.5:
            length = log_uniform(rng, 0.7, 8)
            clean += faint_objects(rng, SIDE) * np.exp(-(((np.arange(SLICES) - 6) / length) ** 2))[:, None, None]
        if rng.random() < 0.7:  # tissue has texture about as faint as the noise, which slices share more or less
            for _ in range(2):
                across, within = rng.uniform(0, 2), rng.uniform(0, 2)
                texture = ndimage.gaussian_filter(
                    rng.standard_normal(clean.shape), (across, within, within), mode="wrap"
                )
                patches = np.exp(rng.uniform(0, 0.6) * noises.smooth_field(rng, SIDE))
                clean += log_uniform(rng, 0.08, 0.5) * patches * texture / texture.std()
        objects = np.zeros_like(clean)
        for index in rng.integers(SLICES, size=rng.integers(6)):
            objects[index] = log_uniform(rng, 1, 3) * faint_objects(rng, SIDE)
        clean, noisy, deviation, spectrum, _ = self._noisy(clean + objects)
        deviation = deviation * np.exp(rng.normal(0, 0.03) + (rng.random() < 0.3) * rng.uniform(-0.1, 0.25))
        parts = (torch.tensor(each, dtype=torch.float32) for each in (noisy, deviation, clean, objects))
        shown, told, truth, lone = (each.view(SLICES, 1, SIDE, SIDE) for each in parts)
        power = torch.tensor(spectrum, dtype=torch.float32)
        noise, log_variance = PHANTOMS.network.forward(PHANTOMS.mean, shown, told, power[None, None])
        maps = shown, shown - told * noise, told**2 * log_variance.exp(), told, truth, lone
        return Stack(torch.stack(maps)[:, :, 0], power)

    def _volume(self) -> Field:
        """At times with a cut, or wholly of unrelated frames."""
        rng = self._rng
        sources = np.cumsum(rng.random(SLICES) < rng.choice([0, 0.15, 1], p=[0.87, 0.05, 0.08]))
        chosen = rng.integers(len(self._volumes), size=SLICES + 1)[sources]
        return np.array([self._volumes[source][index] for index, source in enumerate(chosen)])

    def _noisy(self, clean: Field) -> Example:
        """Its maps have the slices one below the other."""
        rng, tall = self._rng, clean.reshape(-1, SIDE)
        if rng.random() < 0.1:
            return noises.counted(rng, tall)
        if rng.random() < 0.45:
            scan = self._scans[rng.integers(_SCANS)]
            corners = rng.integers(phantoms.SIDE - SIDE + 1, size=(SLICES, 2))
            noise = np.array([rng.choice([-1, 1]) * scan.noise[top:, left:][:SIDE, :SIDE] for top, left in corners])
            spectrum = noises.misjudged_ramp(rng, scan.spectrum)
        else:
            example = (noises.white if rng.random() < 0.7 else noises.blurred)(rng, 0 * tall)
            noise, spectrum = example.noisy.reshape(clean.shape), example.spectrum
        if rng.random() < 0.55:  # overlapping slices, a detector's lag, or frames that were doubled
            shared = ndimage.gaussian_filter1d(noise, log_uniform(rng, 0.35, 1.5), 0, mode="wrap")
            noise = noise[np.arange(SLICES) // 2] if rng.random() < 0.05 else shared / shared.std()
        if rng.random() < 0.1:  # a fixed pattern
            pattern = rng.uniform(0.1, 1)
            noise = (noise + pattern * noise[0].T) / np.hypot(1, pattern)
        doses = np.exp(rng.choice([0, 0.03, 0.3], p=[0.6, 0.3, 0.1]) * rng.standard_normal((SLICES, 1, 1)))
        deviation = (doses * np.exp(rng.uniform(0, 0.2) * noises.smooth_field(rng, SIDE))).reshape(tall.shape)
        return Example(tall, tall + deviation * noise.reshape(tall.shape), deviation, spectrum)
