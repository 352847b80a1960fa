"""Random stacks of pictures, (SLICES, SIDE, SIDE), in the units of `phantoms`: sections of solids, and films."""

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage, special
from scipy.spatial.transform import Rotation

from prior import phantoms
from prior.phantoms import Field, log_uniform

SLICES, SIDE = 13, 96
_PLANES = 2  # to a slice, which averages them
_SHAPE = (_PLANES * SLICES, SIDE, SIDE)


class _Space:
    """Planes that lie `spacing` pixels apart."""

    def __init__(self, rng: Generator, spacing: float) -> None:
        self._rng = rng
        axes = fft.fftfreq(_SHAPE[0] + 6, spacing), fft.fftfreq(SIDE), fft.rfftfreq(SIDE)
        self._frequencies = np.array(np.meshgrid(*axes, indexing="ij"), np.float32)
        self._size = np.array([spacing * _SHAPE[0], SIDE, SIDE])
        grid = np.indices(_SHAPE, np.float32) * np.array([spacing, 1, 1], np.float32)[:, None, None, None]
        self._grid = grid + rng.uniform(1, 8) * np.array([self.field(8, 90) for _ in range(3)])

    def _turned(self, vectors: Field, scales: Field) -> Field:
        turn = np.eye(3) if self._rng.random() < 0.2 else Rotation.random(random_state=self._rng).as_matrix()
        return np.tensordot((turn * scales[:, None]).astype(np.float32), vectors, 1)

    def field(self, exponent: float, longest: float, stretch: float = 1) -> Field:
        """Of variance 1, with power ∝ 1/f^exponent at wavelengths under `longest`."""
        squares = np.square(self._turned(self._frequencies, np.array([stretch, 1, 1]))).sum(0)
        white = self._rng.standard_normal((*squares.shape, 2), np.float32).view(np.complex64)[..., 0]
        field = fft.irfftn(white * (1 + squares * longest**2) ** (-exponent / 4))[: _SHAPE[0]]
        return (field - field.mean()) / field.std()

    def patches(self) -> Field:
        return special.expit(self._rng.uniform(1, 5) * (self.field(8, 90) + self._rng.normal(0, 0.6)))

    def depth(self, size: float) -> Field:
        """Below the surface of a ball, a tube or a plate of that least radius."""
        rng = self._rng
        scales = 1 / np.array([log_uniform(rng, 1, 25 if size < 7 else 3), log_uniform(rng, 1, 2.5), 1])
        centre = (rng.uniform(-0.1, 1.1, 3) * self._size).astype(np.float32)[:, None, None, None]
        return size - np.sqrt(np.square(self._turned(self._grid - centre, scales)).sum(0))


def solid(rng: Generator) -> Field:
    """Like a CT or MR volume, from overlapping thin slices to thick ones."""
    zoom, spacing = log_uniform(rng, 0.7, 2), log_uniform(rng, 0.5, 6)
    space, volume = _Space(rng, spacing / _PLANES), np.zeros(_SHAPE, np.float32)
    roughness, grain = space.field(6, 30), space.field(rng.uniform(3, 5), zoom * log_uniform(rng, 6, 40))
    count = rng.integers(1, 5) if (is_plain := rng.random() < 0.1) else rng.integers(12, 30 + int(6 * spacing))
    for size in sorted((zoom * log_uniform(rng, 1.2, 40) for _ in range(count)), reverse=True):
        depth = space.depth(size) + float(rng.choice([0, 0.15])) * size**0.7 * roughness
        value = rng.choice([rng.normal(0, 0.08), rng.uniform(0.15, 0.5), -rng.uniform(0.7, 1)], p=[0.75, 0.18, 0.07])
        inside = float(value) + log_uniform(rng, 0.001, 0.03) * grain
        if rng.random() < 0.3:  # a wall
            inside += rng.normal(0.2, 0.3) * (zoom * rng.uniform(0.7, 3) - depth).clip(0, 1)
        volume += (0.5 + depth / (log_uniform(rng, 1, 3) + spacing / 4)).clip(0, 1) * (inside - volume)
    for _ in range(0 if is_plain else rng.integers(1, 5)):
        longest, stretch = zoom * log_uniform(rng, 10, 50), log_uniform(rng, 1, 4)
        one, other = (space.field(rng.uniform(7, 11), 2 * longest, stretch) for _ in range(2))
        width = log_uniform(rng, 2, 5) * zoom / longest
        folds, sheets, vessels = special.expit(2 * one / width), (one / width) ** 2, (one**2 + other**2) / width**2 / 2
        shape = (folds, np.exp(-2 * sheets), 2 * np.exp(-vessels), 2 * np.exp(-vessels))[rng.integers(4)]
        volume += float(rng.choice([-1, 1, 1])) * log_uniform(rng, 0.02, 0.2) * shape * space.patches()
    if not is_plain:
        volume += log_uniform(rng, 0.002, 0.025) * space.field(rng.uniform(2.5, 4.5), 20) * (0.3 + space.patches())
    blur = rng.uniform(0.3, 0.75) * zoom
    volume = ndimage.gaussian_filter(volume, (rng.choice([0.1, 0.8, 1.3]), blur, blur))
    return volume.reshape(SLICES, _PLANES, SIDE, SIDE).mean(1)


def film(rng: Generator, picture: Field) -> Field:
    """A `picture` that is still or drifts, at times with an object that crosses it, or a contrast that changes."""
    frames = _moving(rng, picture, 0 if rng.random() < 0.3 else log_uniform(rng, 0.1, 4))
    if rng.random() < 0.5:
        objects = log_uniform(rng, 0.02, 0.3) * phantoms.faint_objects(rng, phantoms.SIDE)
        frames += _moving(rng, objects, log_uniform(rng, 0.5, 12))
    if rng.random() < 0.25:  # echoes, a bolus, or a lamp that flickers
        gains = np.exp(log_uniform(rng, 0.01, 0.4) * rng.standard_normal((SLICES, 1, 1)))
        frames = gains * frames + log_uniform(rng, 0.001, 0.2) * rng.standard_normal((SLICES, 1, 1)) * frames**2
    return frames.astype(np.float32)


def sliced(rng: Generator, picture: Field) -> Field:
    """A real slice whose parts each move their own way from one slice to the next, as organs' borders do."""
    flow = np.array([ndimage.gaussian_filter(rng.standard_normal((SIDE, SIDE)), rng.uniform(3, 9)) for _ in range(2)])
    return _along(picture, flow / flow.std(), log_uniform(rng, 0.2, 2) * np.arange(SLICES))


def _moving(rng: Generator, picture: Field, speed: float) -> Field:
    """At about `speed` pixels a frame."""
    flow = rng.normal(0, 0.7, (2, 1, 1)) + rng.uniform(0, 0.6) * ndimage.zoom(rng.normal(size=(2, 3, 3)), (1, 32, 32))
    return _along(picture, flow, speed * np.cumsum(1 + rng.choice([0, 0.3, 1.5]) * rng.standard_normal(SLICES)))


def _along(picture: Field, flow: Field, path: Field) -> Field:
    """The middle of `picture`, displaced by `flow`, (2, SIDE, SIDE), times each step of `path`."""
    grid, spline = np.indices((SIDE, SIDE)) + SIDE // 2, ndimage.spline_filter(picture)
    places = (grid + flow * step for step in path - path.mean())
    return np.array([ndimage.map_coordinates(spline, each, mode="mirror", prefilter=False) for each in places])
