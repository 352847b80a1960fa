"""Noise as devices make it, each with what a fallible estimate would say of it.

Each function takes a clean crop in units of the noise, and returns an `Example`.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import fft, ndimage

from coldpost.physics.spectrum import ACROSS, DOWN, FREQUENCY, blurred_spectrum, coloured_noise
from prior.phantoms import Field, log_uniform

_BLURRED = [blurred_spectrum(percent / 100) for percent in range(96)]
_WHITE = _BLURRED[0]


class Example(NamedTuple):
    clean: Field
    noisy: Field
    deviation: Field
    """As the network is told it, like `spectrum`."""
    spectrum: Field


def white(rng: Generator, clean: Field) -> Example:
    return Example(clean, clean + rng.standard_normal(clean.shape), np.ones_like(clean), _WHITE)


def blurred(rng: Generator, clean: Field) -> Example:
    """As from a scintillator, at times over the white noise of the electronics."""
    spectrum = _BLURRED[rng.integers(3, 65) if rng.random() < 0.7 else rng.integers(65, 96)]
    if rng.random() < 0.4:
        spectrum = spectrum + log_uniform(rng, 0.005, 2)
    if rng.random() < 0.3:
        spectrum = spectrum * np.exp(-log_uniform(rng, 2, 30) * (DOWN, ACROSS)[rng.integers(2)] ** 2)
    spectrum = spectrum / spectrum.mean()
    noisy = clean + coloured_noise(spectrum, clean.shape, rng)
    return Example(clean, noisy, np.ones_like(clean), _misjudged(rng, spectrum, 0.12))


def back_projected(rng: Generator, clean: Field) -> Example:
    """A ramp under a reconstruction kernel. Each direction has a level that varies over the picture."""
    cutoff, sharpness = log_uniform(rng, 0.1, 0.6), rng.uniform(1.5, 5)
    pedestal, floor = log_uniform(rng, 0.002, 0.15), log_uniform(rng, 1e-4, 2e-2)
    streakiness, focus = rng.uniform(0, 1.3), log_uniform(rng, 1.5, 14)

    angles = rng.uniform(0, np.pi) + np.arange(6) * np.pi / 6

    def fans(down: Field, across: Field) -> Field:
        """The power of each direction's noise, (directions, *frequencies)."""
        radius, turns = np.hypot(down, across), 2 * (np.arctan2(down, across) - angles[:, None, None])
        ramp = (radius + pedestal) / cutoff * np.exp(-((radius / cutoff) ** sharpness)) + floor / 10
        return ramp * np.exp(focus * (np.cos(turns.astype(np.float32)) - 1) / 2 * (radius > 0))

    side, powers = len(clean), fans(DOWN, ACROSS)
    levels = np.exp([streakiness * (0.3 * smooth_field(rng, side) + rng.normal(0, 0.45)) for _ in angles])
    gains = np.sqrt(fans(fft.fftfreq(side)[:, None], fft.rfftfreq(side)), dtype=np.float32)
    noise = (levels * fft.irfft2(fft.rfft2(rng.standard_normal(levels.shape, np.float32)) * gains)).sum(0)
    variance = np.tensordot(powers.mean((1, 2)), levels**2, 1)
    # The spectrum is often a whole slice's, in which the directions even out.
    spectrum = powers.sum(0) if rng.random() < 0.6 else np.tensordot((levels**2).mean((1, 2)), powers, 1)
    scale = np.sqrt(variance.mean())
    deviation = np.sqrt(variance) / scale * np.exp(0.08 * smooth_field(rng, len(clean)) + rng.normal(0, 0.06))
    return Example(clean, clean + noise / scale, deviation, _misjudged(rng, spectrum, 0.3))


def enlarged(rng: Generator, clean: Field) -> Example:
    """White noise that was resampled with its picture."""
    side, method = len(clean), Image.Resampling(rng.choice([0, 1, 2, 3, 3]))
    small = side // rng.choice([2, 2, 3, 4]) if rng.random() < 0.6 else int(side / rng.uniform(1.2, 3))
    matrix = np.asarray(Image.fromarray(np.eye(small, dtype=np.float32)).resize((small, side), method))
    power = np.mean(abs(np.exp(2j * np.pi * np.outer(ACROSS[0], np.arange(side))) @ matrix[:, 2:-2]) ** 2, 1)
    clean = matrix @ clean[:small, :small] @ matrix.T
    noise = matrix @ rng.standard_normal((small, small)) @ matrix.T / np.square(matrix).sum(1).mean()
    return Example(clean, clean + noise, np.ones_like(clean), _misjudged(rng, np.outer(power, power) + 1e-4, 0.2))


def compressed(rng: Generator, clean: Field) -> Example:
    """White noise, and then 8x8 DCT coefficients rounded ever more coarsely towards high frequencies, as in JPEG."""
    offset, order = rng.integers(8, size=2), np.add.outer(np.arange(8), np.arange(8))

    def coefficients(picture: Field) -> Field:
        blocks = np.roll(picture, offset, (0, 1)).reshape(len(clean) // 8, 8, -1, 8).swapaxes(1, 2)
        return fft.dctn(blocks, axes=(2, 3), norm="ortho")

    steps = log_uniform(rng, 0.3, 3) * np.minimum(1 + 0.012 * order**3, 9)
    rounded = np.round(coefficients(clean + rng.standard_normal(clean.shape)) / steps) * steps
    blocks = fft.idctn(rounded, axes=(2, 3), norm="ortho")
    noisy = np.roll(blocks.swapaxes(1, 2).reshape(clean.shape), -offset, (0, 1))
    power = np.mean((rounded - coefficients(clean)) ** 2, (0, 1))
    spectrum = ndimage.map_coordinates(power, 16 * np.abs([DOWN, ACROSS]), order=1, mode="nearest")
    return Example(clean, noisy, np.full(clean.shape, power.mean() ** 0.5), _misjudged(rng, spectrum, 0.2))


def counted(rng: Generator, clean: Field) -> Example:
    """Photon counts, down to a fraction of one a pixel, or speckle. The level is read off a smoothed picture."""
    is_speckle, mean = rng.random() < 0.35, log_uniform(rng, 0.3, 150)
    mean = max(mean, 3) if is_speckle else mean  # the number of looks
    clean = mean * np.logaddexp(np.log(1.04), 6 * (1 + (clean - clean.mean()) / mean**0.5)) / 6
    noisy = clean * rng.gamma(mean, 1 / mean, clean.shape) if is_speckle else rng.poisson(clean)
    known = rng.uniform(0.6, 1)
    pilot = known * ndimage.gaussian_filter(clean, rng.uniform(0.5, 2))
    pilot += (1 - known) * ndimage.gaussian_filter(noisy.astype(float), 2) + mean / 100
    return Example(clean, noisy, pilot / mean**0.5 if is_speckle else np.sqrt(pilot), _WHITE)


def smooth_field(rng: Generator, side: int) -> Field:
    """(side, side), of about unit variance, with two or three bumps."""
    knots = Image.fromarray(rng.standard_normal((3, 3), np.float32))
    return np.asarray(knots.resize((side, side), Image.Resampling.BICUBIC))


def _misjudged(rng: Generator, spectrum: Field, error: float) -> Field:
    """Wrong above all at low frequencies, where anatomy hides the noise."""
    low = np.exp(-((FREQUENCY / rng.uniform(0.04, 0.14)) ** 2))
    told = spectrum / spectrum.mean()
    told = told * np.exp(error * (1.5 * rng.normal() * low + rng.normal() * FREQUENCY)) + log_uniform(rng, 1e-4, 5e-3)
    return told / told.mean()
