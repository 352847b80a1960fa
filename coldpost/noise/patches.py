"""What the noise reader is shown: the energies of patches that are spread evenly over an image.

Each patch is read twice. The DCT of its middle 12 px gives a local level, and the windowed periodogram of all its 33 px
resolves the spectrum.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, special

from coldpost.images.image import Array
from coldpost.noise.spectrum import ACROSS, DOWN, FREQUENCY, RADIUS, SIDE
from coldpost.noise.usable import usual_cover

_BLOCK, _GROUP = 12, 3  # pixels; DCT coefficients a side that make one band
_MIDDLE = slice(RADIUS - _BLOCK // 2, RADIUS + _BLOCK // 2)
_CORE = ..., _MIDDLE, _MIDDLE
_RADII = (0.03, 0.06, 0.09, 0.125, 0.16, 0.2, 0.25, 0.3, 0.36, 0.42, 0.5, 0.62)  # cycles a pixel
_MOST_CLIPPED, _LEAST_COVER = 0.4, 0.15  # shares of a block
_FAINTEST = 1e-6  # of the typical energy

RINGS, DIRECTIONS, BANDS = len(_RADII), 8, (_BLOCK // _GROUP) ** 2
FEATURES = 2 * BANDS + RINGS + DIRECTIONS + 8


def _sectors() -> Array:
    """(RINGS · DIRECTIONS, SIDE · SIDE): overlapping sectors of the spectrum, which add up to 1."""
    rings = np.array([np.interp(FREQUENCY, _RADII, ring) for ring in np.eye(RINGS)])
    angles = np.pi * np.arange(DIRECTIONS) / DIRECTIONS
    fans = np.array([np.interp(np.arctan2(DOWN, ACROSS), angles, fan, period=np.pi) for fan in np.eye(DIRECTIONS)])
    fans[:, RADIUS, RADIUS] = 1 / DIRECTIONS
    return (rings[:, None] * fans).reshape(-1, SIDE * SIDE).astype(np.float32)


SECTORS = _sectors()
_SECTOR_MEANS = (SECTORS + 1e-9) / (SECTORS + 1e-9).sum(1, keepdims=True)
_WINDOW = np.outer(*[np.hanning(SIDE + 2)[1:-1]] * 2).astype(np.float32).ravel()
_WINDOW /= np.linalg.norm(_WINDOW)
_PLANES = np.linalg.qr((np.array([np.ones_like(DOWN), DOWN, ACROSS]).reshape(3, -1) * _WINDOW).T)[0].astype(np.float32)


def _folded(weights: Array) -> Array:
    """Weights over the whole spectrum, (count, SIDE · SIDE), for the half that a real FFT gives."""
    half = fft.ifftshift(weights.reshape(-1, SIDE, SIDE), (1, 2))[..., : RADIUS + 1]
    return (half * np.where(np.arange(RADIUS + 1), 2, 1)).reshape(len(weights), -1).astype(np.float32)


_HALF_MEANS = _folded(_SECTOR_MEANS)


class Patches(NamedTuple):
    """The arrays have one row for each patch. Energies are in units of `unit` squared."""

    features: Array
    """(patches, FEATURES). The first BANDS are a quarter of the logarithms of the DCT's energies."""
    powers: Array
    """(patches, RINGS · DIRECTIONS): the periodogram's mean in each sector."""
    places: Array
    """(patches, 3): the brightness within `ends`, the row and the column, each from 0 to 1."""
    independent: float
    """How many patches without overlap they are worth."""
    unit: float
    ends: tuple[float, float]


def patches_of(
    samples: Array, brightness: Array, valid: Array, clipped: Array, has_anatomy: bool, most: int
) -> Patches | None:
    """At most `most` patches of `samples`, or None if none varies. All four maps are (rows, columns)."""
    cover = usual_cover(valid)
    stride = max(3, int(np.sqrt(valid.sum() / most / 1.5))) | 1  # odd: JPEG and enlargement have even periods

    def windows(image: Array) -> Array:
        margin = RADIUS - _BLOCK // 2
        padded = np.pad(image, [(margin, margin + max(_BLOCK + 1 - side, 1)) for side in image.shape], "symmetric")
        return sliding_window_view(padded, (SIDE, SIDE))[::stride, ::stride]

    known = windows(valid)
    covered, cut_off = known[_CORE].mean((2, 3)), windows(clipped)[_CORE].mean((2, 3))
    usable = np.argwhere((covered > max(min(cover, covered.max()) - 0.08, _LEAST_COVER)) & (cut_off < _MOST_CLIPPED))
    corners = usable[np.linspace(0, len(usable) - 1, min(most, len(usable))).round().astype(int)]
    where = tuple(corners.T)
    squares = windows(samples)[where]
    squares = squares - squares[_CORE].mean((1, 2), keepdims=True)
    steps = np.diff(np.diff(squares[_CORE], axis=1), axis=2).reshape(len(squares), (_BLOCK - 1) ** 2) / 2
    grain = abs(steps).mean(1)
    if not grain.any():
        return None
    unit = float(np.median(grain[grain > 0]))
    squares, steps = ((each / unit).clip(-1e6, 1e6).astype(np.float32) for each in (squares, steps))

    surviving = _surviving_variance(cut_off[where])[:, None]
    energies = fft.dctn(squares[_CORE], axes=(1, 2), norm="ortho") ** 2
    energies[:, 0, 1] = energies[:, 1, 0] = 0  # a slope says nothing of noise or of texture
    groups = energies.reshape(-1, _BLOCK // _GROUP, _GROUP, _BLOCK // _GROUP, _GROUP).swapaxes(2, 3)
    groups = groups.reshape(-1, BANDS, _GROUP**2) / (surviving * covered[where][:, None])[..., None] + _FAINTEST

    tapered = squares.reshape(-1, SIDE * SIDE) * _WINDOW
    tapered -= tapered @ _PLANES @ _PLANES.T
    periodograms = abs(fft.rfft2(tapered.reshape(-1, SIDE, SIDE))).reshape(len(squares), -1) ** 2
    wide_cover = known[where].reshape(-1, SIDE * SIDE) @ _WINDOW**2
    powers = periodograms @ _HALF_MEANS.T / (surviving * wide_cover[:, None]) + _FAINTEST
    sectors = powers.reshape(-1, RINGS, DIRECTIONS)
    rings = sectors.mean(2)

    levels = windows(brightness)[_CORE][where].mean((1, 2), dtype=float)
    low, high = float(levels.min()), float(levels.max())
    places = np.c_[(levels - low) / (high - low or 1), (corners * stride + _BLOCK / 2) / samples.shape]
    independent = len(squares) * min(stride**2 * len(usable) / len(squares) / _BLOCK**2, 1)
    features = np.c_[
        np.log(groups.mean(2)) / 4,
        np.log(groups.mean(2)) / 2 - np.log(groups).mean(2) / 2 - 0.6,  # large at a grid's or an edge's peaks
        np.log(rings) / 4,
        np.log((sectors / rings[..., None])[:, 3:10].mean(1)),
        np.log((steps**4).mean(1) / ((steps**2).mean(1) ** 2 + 1e-20) / 3 + 0.1),
        2 * places[:, 0] - 1,
        4 * np.hypot(*(places[:, 1:] - 0.5).T) - 1.5,
        3 * (1 - wide_cover),
        5 * cut_off[where],
        np.tile(
            [np.log(min(independent, 256)) / 2 - 2, not has_anatomy, np.log1p((high - low) / unit) / 3 - 1],
            (len(squares), 1),
        ),
    ]
    features, powers, places = (each.astype(np.float32) for each in (features, powers, places))
    return Patches(features, powers, places, independent, unit, (low, high))


def _surviving_variance(share: Array) -> Array:
    """Var[max(Z, t)] for standard normal Z, where `share` = Φ(t) of the values are clipped."""
    share = np.clip(share, 1e-9, 0.9)
    threshold = special.ndtri(share)
    density = np.exp(-(threshold**2) / 2) / np.sqrt(2 * np.pi)
    return share * threshold**2 + 1 - share + threshold * density - (share * threshold + density) ** 2
