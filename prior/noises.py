"""Noise as devices make it, each with what a fallible estimate would say of it.

Each function takes a clean crop in units of the noise, and returns an `Example`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from PIL import Image
from scipy import fft, ndimage
from skimage.transform import iradon

from coldpost.noise.spectrum import ACROSS, DOWN, FREQUENCY, blurred_spectrum, coloured_noise
from prior.phantoms import SIDE, Field, log_uniform

_BLURRED = [blurred_spectrum(percent / 100) for percent in range(96)]
_WHITE = _BLURRED[0]
_WINDOW = np.outer(*[np.hanning(len(FREQUENCY) + 2)[1:-1]] * 2)


class Example(NamedTuple):
    clean: Field
    noisy: Field
    deviation: Field
    """As the network is told it, like `spectrum`."""
    spectrum: Field
    objects: Field | None = None
    """The faint ones in `clean`."""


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


class ScanNoise(NamedTuple):
    """The noise of a filtered back-projection, (SIDE, SIDE), divided by its local level."""

    noise: Field
    level: Field
    spectrum: Field


def scan(rng: Generator, softest: float = 0.11) -> ScanNoise:
    """Rays are as noisy as a few ellipses make them by their attenuation, which gives streaks.

    `softest` is the kernel's lowest cutoff, in cycles a pixel.
    """
    angles, offsets = np.linspace(0, np.pi, 300, endpoint=False), np.arange(-150.0, 150)[:, None]
    attenuation = np.zeros((len(offsets), len(angles)))
    for size in rng.uniform(45, 150), *rng.uniform(4, 30, rng.integers(4)):
        width = size * np.hypot(np.cos(turn := angles - rng.uniform(0, np.pi)), rng.uniform(0.55, 1) * np.sin(turn))
        centre = rng.uniform(0, 70) * np.cos(angles - rng.uniform(0, 2 * np.pi))
        chord = np.sqrt(np.maximum(1 - ((offsets - centre) / width) ** 2, 0)) * size / width
        attenuation += chord * (rng.uniform(0.5, 6) if size > 40 else rng.uniform(0, 1.2))
    cutoff, sharpness = log_uniform(rng, softest, 1), rng.uniform(1.5, 5)
    frequency = fft.rfftfreq(len(offsets))[:, None]
    kernel = np.exp(-((frequency / cutoff) ** sharpness) / 2) / np.sinc(frequency) ** rng.choice([0, 0, 2])
    rays = np.exp(attenuation / 2) * rng.standard_normal(attenuation.shape)
    noise = iradon(fft.irfft(kernel * fft.rfft(rays, axis=0), axis=0), np.degrees(angles), SIDE, circle=False)
    level = np.sqrt(ndimage.gaussian_filter(noise**2, rng.uniform(9, 20)))
    noise = noise / level + log_uniform(rng, 0.005, 0.1) * rng.standard_normal(noise.shape)
    return ScanNoise(noise.astype(np.float32), level.astype(np.float32), spectrum_of(noise))


def spectrum_of(noise: Field) -> Field:
    """Welch's estimate, on the grid of `noise.spectrum`."""
    patches = sliding_window_view(noise, FREQUENCY.shape)[::8, ::8] * _WINDOW
    power = fft.fftshift(np.mean(abs(fft.fft2(patches.astype(np.float32))) ** 2, (0, 1)))
    return power / power.mean()


def back_projected(rng: Generator, clean: Field, scans: Sequence[ScanNoise]) -> Example:
    flip, turns = rng.choice([-1, 1]), int(rng.integers(4))
    noise, level, spectrum = (np.rot90(part[::flip], turns) for part in scans[int(rng.integers(len(scans)))])
    window = tuple(slice(start, start + len(clean)) for start in rng.integers(SIDE - len(clean) + 1, size=2))
    level = level[window] / np.sqrt(np.mean(level[window] ** 2))
    deviation = level * np.exp(0.08 * smooth_field(rng, len(clean)) + rng.normal(0, 0.05))
    noisy = clean + rng.choice([-1, 1]) * level * noise[window]
    return Example(clean, noisy, deviation, misjudged_ramp(rng, spectrum))


def misjudged_ramp(rng: Generator, spectrum: Field) -> Field:
    """Anatomy fills the dip of the ramp filter at low frequencies, so an estimate often has little of that."""
    filled = rng.uniform(0, 0.7) * spectrum[(FREQUENCY > 0.08) & (FREQUENCY < 0.25)].mean() * (FREQUENCY < 0.12)
    return _misjudged(rng, np.maximum(spectrum, filled), 0.15)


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
    is_speckle, mean = rng.random() < 0.25, log_uniform(rng, 0.07, 150 if rng.random() < 0.7 else 1)
    mean = max(mean, 3) if is_speckle else mean  # the number of looks
    contrast = 1 / max(mean**0.5, clean.std() / log_uniform(rng, 0.15, 1))  # few counts hide most of a picture
    clean = mean * np.logaddexp(np.log(1.04), 6 * (1 + contrast * (clean - clean.mean()))) / 6
    noisy = clean * rng.gamma(mean, 1 / mean, clean.shape) if is_speckle else rng.poisson(clean)
    # With few counts, a level that knew the clean picture would give it away.
    known, width = rng.uniform(0.6, 1) * (mean > 2), max(2, rng.uniform(1.8, 3.5) / mean**0.5)
    pilot = known * ndimage.gaussian_filter(clean, rng.uniform(0.5, 2))
    pilot += (1 - known) * ndimage.gaussian_filter(noisy.astype(float), width) + mean / 50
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
