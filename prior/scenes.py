"""Training examples for the noise reader: whole pictures under noise whose level and spectrum are known."""

import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import fft, ndimage

from coldpost.images.image import Array
from coldpost.noise.filters import filled
from coldpost.noise.patches import Patches, patches_of
from coldpost.noise.spectrum import ACROSS, DOWN
from prior import noises
from prior.phantoms import Field, log_uniform
from prior.pictures import MIXED, SLICES, Pictures, resized

PATCHES, _QUERIES = 224, 96
_SCANS = 150

Spectrum = Callable[[Field, Field], Field]
"""The power at frequencies down and across."""


class Scene(NamedTuple):
    patches: Patches
    places: Field
    """(queries, 3), as those of the patches."""
    log_variance: Field
    """The noise's at those places, in the patches' unit."""
    spectrum: Field


class _Noisy(NamedTuple):
    clean: Field
    noisy: Field
    deviation: Field
    spectrum: Field


_WHITE = np.ones_like(DOWN)


class Scenes:
    def __init__(self, pictures: Pictures, rng: Generator) -> None:
        self._pictures, self._rng = pictures, rng
        self._scans = [noises.scan(rng, softest=0.07) for _ in range(_SCANS)]

    def draw(self) -> Scene:
        rng = self._rng
        kinds = _white, _counted, _blurred, _ramped, self._back_projected, _enlarged, _compressed, _haloed
        add_noise = kinds[rng.choice(len(kinds), p=[0.27, 0.08, 0.16, 0.13, 0.2, 0.035, 0.025, 0.1])]
        is_slice = add_noise in (_ramped, self._back_projected, _haloed) and rng.random() < 0.7
        clean, noisy, deviation, spectrum = add_noise(rng, self._clean(SLICES if is_slice else MIXED))
        if rng.random() < 0.15 and add_noise is not _compressed:
            step = deviation.mean() * rng.uniform(0.1, 1)
            noisy, deviation = np.round(noisy / step) * step, np.hypot(deviation, step / 12**0.5)
            share = step**2 / 12 / np.mean(deviation**2)
            spectrum = spectrum if spectrum is _WHITE else (1 - share) * spectrum + share
        if rng.random() < 0.5:
            clean, noisy = -clean, -noisy
        has_anatomy = rng.random() > 0.07
        clipped, valid = np.zeros(clean.shape, bool), _valid(rng, clean.shape)
        if has_anatomy and rng.random() < 0.1:
            clipped = noisy < (floor := np.quantile(clean, rng.uniform(0, 0.1)))
            noisy = np.maximum(noisy, floor)
        samples = filled((noisy if has_anatomy else noisy - clean).astype(np.float32), valid)
        patches = patches_of(samples, samples if has_anatomy else noisy, valid, clipped, has_anatomy, PATCHES)
        if patches is None:
            return self.draw()
        # A third of the places are spread evenly over the brightnesses, as the rare ones matter too.
        pixels = rng.choice(np.flatnonzero(valid), 1024)
        darkest, brightest = np.quantile(clean.flat[pixels], [0.002, 0.998])
        wanted = np.linspace(darkest, brightest, _QUERIES // 3)
        pixels[: len(wanted)] = pixels[abs(clean.flat[pixels] - wanted[:, None]).argmin(1)]
        where, (low, high) = np.unravel_index(pixels[:_QUERIES], clean.shape), patches.ends
        places = np.c_[(clean[where] - low) / (high - low or 1), (np.transpose(where) + 0.5) / clean.shape]
        repeated = np.arange(PATCHES) % len(patches.places)
        features, powers, own_places = (each[repeated] for each in patches[:3])
        patches = patches._replace(features=features, powers=powers, places=own_places)
        return Scene(patches, places, 2 * np.log(deviation[where] / patches.unit), spectrum / spectrum.mean())

    def _clean(self, kinds: dict[str, float]) -> Field:
        """In units of the noise that it is to get."""
        rng, picture = self._rng, self._pictures.whole(kinds)
        is_nearly_clean = rng.random() < 0.12
        if is_nearly_clean:  # shrunk, so that its finest detail is anatomy, not its own noise
            picture = resized(picture, max(rng.uniform(0.3, 0.6), 48 / min(picture.shape)))
        side = int(log_uniform(rng, 32, 128)) if rng.random() < 0.25 else int(rng.integers(128, 257))
        zoom = log_uniform(rng, 1.2, 5) if rng.random() < 0.2 and not is_nearly_clean else 1
        shape = np.minimum(picture.shape, max(round(side / zoom), 16))
        top, left = rng.integers(picture.shape - shape + 1)
        picture = picture[top : top + shape[0], left : left + shape[1]]
        own = _own_noise(picture)
        picture = resized(picture, zoom)
        picture = picture[: len(picture) // 16 * 16, : picture.shape[1] // 16 * 16]
        least = max(own * (0.3 if is_nearly_clean else 3), 5e-4)
        level = log_uniform(rng, least, 8 * least if is_nearly_clean else max(0.2, 2 * least))
        clean = (picture - picture.mean()) / level
        if rng.random() < (0.4 if kinds is SLICES else 0.1):
            clean = _test_object(rng, clean.shape)
        elif rng.random() < 0.18:
            clean = clean + _texture(rng, clean.shape)
        if rng.random() < 0.06:
            clean = clean + _grating(rng, clean.shape)
        return clean

    def _back_projected(self, rng: Generator, clean: Field) -> _Noisy:
        noise, level, spectrum = self._scans[rng.integers(_SCANS)]
        clean = clean[: len(noise), : len(noise)]
        corner = rng.integers(np.subtract(noise.shape, clean.shape) + 1)
        window = tuple(slice(start, start + side) for start, side in zip(corner, clean.shape, strict=True))
        deviation = ndimage.uniform_filter(level[window], 25) / level[window].mean() * _in_air(rng, clean)
        noise = rng.choice([-1, 1]) * noise[window]
        if rng.random() < 0.65:  # a scanner's noise is finer in the air and near the skin than deep in the body
            fine = noise - rng.uniform(0.4, 0.9) * ndimage.gaussian_filter(noise, rng.uniform(0.8, 2))
            outside = 1 - ndimage.gaussian_filter(_brightness(clean), 3).clip(0, 0.5) / 0.5
            noise = noise + outside * (fine / fine.std() - noise)
        return _Noisy(clean, clean + deviation * noise, deviation, spectrum)


def _own_noise(picture: Field) -> float:
    """The finest detail of the quietest tenth of its blocks."""
    detail = np.diff(np.diff(picture, 2, 0), 2, 1) / 6
    rows, columns = np.array(detail.shape) // 8
    energies = np.square(detail[: 8 * rows, : 8 * columns]).reshape(rows, 8, columns, 8).mean((1, 3))
    return 1.3 * float(np.quantile(energies, 0.1)) ** 0.5


def _field(rng: Generator, shape: tuple[int, ...], power: Spectrum) -> tuple[Field, Field]:
    """Gaussian noise of variance 1, and its spectrum."""
    spectrum = power(DOWN, ACROSS)
    gains = np.sqrt(power(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])) / spectrum.mean(), dtype=np.float32)
    return fft.irfft2(fft.rfft2(rng.standard_normal(shape, np.float32)) * gains, shape), spectrum / spectrum.mean()


def _smooth(rng: Generator, shape: tuple[int, ...]) -> Field:
    knots = Image.fromarray(rng.standard_normal(rng.integers(2, 6, 2), np.float32))
    return np.asarray(knots.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def _brightness(clean: Field) -> Field:
    return (clean - clean.min()) / (np.ptp(clean) + 1e-6)


def _deviation(rng: Generator, clean: Field, even: float) -> Field:
    """Constant with the probability `even`, and else a function of the brightness, of the position, or of both."""
    variance, kind = np.ones_like(clean), rng.random()
    if rng.random() < even:
        return variance
    if kind < 0.72 and np.ptp(clean) > 3:
        brightness = _brightness(clean)
        power = (brightness + log_uniform(rng, 0.005, 1)) ** rng.choice([1, 1, 1, 2, rng.uniform(0.5, 2)])
        toned = np.exp(rng.normal(0, 1.2) * brightness + rng.normal(0, 0.5) * np.sin(rng.uniform(2, 6) * brightness))
        variance = power if rng.random() < 0.7 else toned
    if kind > 0.65:
        ramp = (np.linspace(log_uniform(rng, 0.1, 0.8), 1, clean.shape[1]) ** 2)[:: rng.choice([-1, 1])]
        variance = variance * (
            ramp if rng.random() < 0.2 else np.exp(rng.uniform(0.15, 0.7) * _smooth(rng, clean.shape))
        )
    return np.sqrt(variance / variance.mean())


def _in_air(rng: Generator, clean: Field) -> Field:
    """A scanner's noise is often weaker in the darkest parts."""
    return 1 - (rng.random() < 0.4) * min(rng.uniform(0, 1.15), 0.98) * np.exp(
        -((_brightness(clean) / rng.uniform(0.05, 0.3)) ** 2)
    )


def _white(rng: Generator, clean: Field) -> _Noisy:
    deviation = _deviation(rng, clean, 0.66)
    return _Noisy(clean, clean + deviation * rng.standard_normal(clean.shape, np.float32), deviation, _WHITE)


def _counted(rng: Generator, clean: Field) -> _Noisy:
    """Photons, down to a fraction of one a pixel, or speckle."""
    shape = _brightness(clean) ** rng.choice([1, 1, 2, 4]) + log_uniform(rng, 0.01, 0.5)
    most = max(float(clean.var() * shape.mean() ** 2 / (shape.var() + 1e-6)), 0.2)  # more would show its own noise
    counts = shape / shape.mean() * log_uniform(rng, min(0.1, most / 2), min(most, 300))
    if rng.random() < 0.25:
        looks = max(counts.mean(), 3)
        return _Noisy(counts, counts * rng.gamma(looks, 1 / looks, counts.shape), counts / looks**0.5, _WHITE)
    read_out = (rng.random() < 0.5) * rng.uniform(0, 0.4) * counts.mean() ** 0.5
    noisy = rng.poisson(counts) + read_out * rng.standard_normal(counts.shape)
    return _Noisy(counts, noisy, np.sqrt(counts + read_out**2), _WHITE)


def _gaussian(down: float, across: float) -> Spectrum:
    """Of white noise under a sampled Gaussian filter of these widths."""

    def along(frequency: Field, width: float) -> Field:
        taps = np.exp(-0.5 * (np.arange(-8, 9) / (width + 1e-3)) ** 2)
        return (np.cos(2 * np.pi * frequency[..., None] * np.arange(-8, 9)) @ taps) ** 2 / (taps @ taps)

    return lambda rows, columns: along(rows, down) * along(columns, across)


def _blurred(rng: Generator, clean: Field) -> _Noisy:
    """As from a scintillator or a slow amplifier, at times over the white noise of the electronics."""
    width = rng.uniform(0.35, 1.1) if rng.random() < 0.85 else rng.uniform(1.1, 2.2)
    widths = rng.permutation([width, width if rng.random() < 0.75 else rng.choice([0, rng.uniform(0, width)])])
    power, deviation = _gaussian(*widths), _deviation(rng, clean, 0.5)
    if rng.random() < 0.25:
        corner, exponent = log_uniform(rng, 0.12, 0.6), rng.uniform(0.7, 2)
        power = lambda rows, columns: (1 + (rows**2 + columns**2) / corner**2) ** -exponent  # noqa: E731
    noise, spectrum = _field(rng, clean.shape, power)
    floor = log_uniform(rng, 0.003, 0.5) if rng.random() < 0.35 and 0.5 < width < 1.1 else 0
    noisy = clean + deviation * noise + floor**0.5 * rng.standard_normal(clean.shape, np.float32)
    return _Noisy(clean, noisy, np.sqrt(deviation**2 + floor), spectrum + floor)


def _haloed(rng: Generator, clean: Field) -> _Noisy:
    """Mostly white, with a weaker part that light has spread over the neighbours."""
    share, corner, exponent = rng.uniform(0.1, 0.4), rng.uniform(0.08, 0.22), rng.uniform(1.5, 3)
    halo, spectrum = _field(
        rng, clean.shape, lambda rows, columns: (1 + (rows**2 + columns**2) / corner**2) ** -exponent
    )
    noise = share**0.5 * halo + (1 - share) ** 0.5 * rng.standard_normal(clean.shape, np.float32)
    deviation = _deviation(rng, clean, 0.5)
    return _Noisy(clean, clean + deviation * noise, deviation, share * spectrum + 1 - share)


def _ramped(rng: Generator, clean: Field) -> _Noisy:
    """A filtered back-projection's spectrum, without its streaks."""
    cutoff, sharpness, knee = log_uniform(rng, 0.055, 0.5), rng.uniform(1.5, 4), log_uniform(rng, 0.002, 0.15)
    rise, stretch = rng.uniform(0.7, 1.6), np.exp(rng.normal(0, 0.05))

    def power(rows: Field, columns: Field) -> Field:
        frequency = np.hypot(rows * stretch, columns)
        return (frequency + knee) ** rise * np.exp(-((frequency / cutoff) ** sharpness) / 2)

    noise, spectrum = _field(rng, clean.shape, power)
    deviation, floor = _deviation(rng, clean, 0.4) * _in_air(rng, clean), log_uniform(rng, 2e-4, 0.04)
    noisy = clean + deviation * noise + floor**0.5 * rng.standard_normal(clean.shape, np.float32)
    return _Noisy(clean, noisy, np.sqrt(deviation**2 + floor), spectrum + floor)


def _enlarged(rng: Generator, clean: Field) -> _Noisy:
    factor, method = rng.choice([2, 2, 3, rng.uniform(1.2, 3)]), Image.Resampling(rng.choice([0, 1, 2, 3, 3]))
    small = clean[: max(int(len(clean) / factor), 16), : max(int(clean.shape[1] / factor), 16)].astype(np.float32)
    size = round(factor * small.shape[1]), round(factor * len(small))
    clean, noise = (
        np.asarray(Image.fromarray(each).resize(size, method))
        for each in (small, rng.standard_normal(small.shape, np.float32))
    )
    return _measured(clean, noise)


def _compressed(rng: Generator, clean: Field) -> _Noisy:
    """White noise, and then JPEG. The detail that this loses is not counted as noise."""
    scale = min(log_uniform(rng, 5, 25), 250 / float(np.ptp(clean) + 6))

    def stored(picture: Field, quality: int) -> Field:
        file, grey = io.BytesIO(), np.rint(scale * (picture - clean.min() + 3)).clip(0, 255)
        Image.fromarray(grey.astype(np.uint8)).save(file, "jpeg", quality=quality)
        return np.asarray(Image.open(file)) / scale + clean.min() - 3

    if scale < 3:
        return _white(rng, clean)
    quality = int(rng.integers(45, 93))
    first, second = (stored(clean + rng.standard_normal(clean.shape), quality) for _ in range(2))
    return _measured(clean, (first - second) / 2**0.5)._replace(noisy=first)


def _measured(clean: Field, noise: Field) -> _Noisy:
    spectrum = noises.spectrum_of(np.pad(noise, 9, "symmetric") + 1e-6)
    return _Noisy(clean, clean + noise, np.full(clean.shape, noise.std() + 1e-3), spectrum)


def _test_object(rng: Generator, shape: tuple[int, ...]) -> Field:
    """A few discs on a flat ground, or none."""
    rows, columns = np.indices(shape, np.float32)
    total = np.zeros(shape, np.float32)
    if rng.random() < 0.6:  # a body in air, or a shadow
        radius = np.hypot(rows / shape[0] - 0.5, columns / shape[1] - 0.5) + rng.choice([0, 0.2]) * _smooth(rng, shape)
        total += log_uniform(rng, 10, 300) * (radius < rng.uniform(0.22, 0.55))
    elif rng.random() < 0.5:  # a step wedge
        total += log_uniform(rng, 1, 30) * np.floor(rng.choice([rows, columns]) / rng.uniform(20, 90))
    for _ in range(rng.integers(-2, 6)):
        row, column = rng.uniform(0.2, 0.8, 2) * shape
        inside = np.hypot(rows - row, columns - column) < min(shape) * log_uniform(rng, 0.04, 0.5)
        total += rng.choice([-1, 1, 1]) * log_uniform(rng, 0.5, 300) * inside
    return ndimage.gaussian_filter(total, rng.choice([0, log_uniform(rng, 0.4, 4)]))


def _texture(rng: Generator, shape: tuple[int, ...]) -> Field:
    """Gaussian grain, which looks like noise, but mostly spares a part of the picture."""
    width = log_uniform(rng, 0.8, 2.5)

    def ring(rows: Field, columns: Field) -> Field:
        frequency = np.hypot(rows, columns) * width / 0.14
        return frequency * np.exp(-(frequency**2) / 2)

    grain = _field(rng, shape, ring if rng.random() < 0.5 else _gaussian(width, width))[0]
    if rng.random() < 0.2:
        return log_uniform(rng, 0.7, 4.5) * grain
    where = _smooth(rng, shape)
    depth = np.quantile(where, rng.uniform(0.15, 0.85)) - where
    return log_uniform(rng, 0.7, 9) * grain * (0.5 + log_uniform(rng, 2, 50) * depth).clip(0, 1)


def _grating(rng: Generator, shape: tuple[int, ...]) -> Field:
    """Bars or a mesh."""
    angle, frequency = rng.choice([0, rng.uniform(0, np.pi)]), log_uniform(rng, 0.05, 0.45)
    angles = angle + np.pi / 2 * (rng.integers(2) + np.arange(rng.integers(1, 3)))
    waves = np.sin(
        2 * np.pi * frequency * np.tensordot(np.c_[np.cos(angles), np.sin(angles)], np.indices(shape), 1) + 0.3
    )
    return log_uniform(rng, 0.5, 20) * (np.sign(waves) if rng.random() < 0.5 and not angle else waves).sum(0)


def _valid(rng: Generator, shape: tuple[int, ...]) -> Array:
    """At times a round field, holes, or strewn defects."""
    if (kind := rng.random()) < 0.04:
        return np.hypot(*np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]) < rng.uniform(0.85, 1.1)
    if kind < 0.06:
        return (field := _smooth(rng, shape)) < np.quantile(field, rng.uniform(0.6, 0.95))
    return rng.random(shape) > log_uniform(rng, 0.005, 0.4) if kind < 0.09 else np.ones(shape, bool)
