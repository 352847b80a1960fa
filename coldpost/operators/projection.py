"""Parallel-beam projection by the Fourier slice theorem, in scikit-image's geometry.

A view's spectrum is a line through the image's spectrum. That line is read from a twice finer grid
with a Kaiser-Bessel window (Jackson et al. 1991), which is exact to about 1e-4 and, unlike turning
the image, blurs nothing. It costs N² log N + views · N, in place of views · N².
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from scipy import fft, sparse, special

from coldpost.deferred import Tensor, torch
from coldpost.images.image import Array
from coldpost.operators.solver.least_squares import Map, adjoint_of
from coldpost.sparse_products import SparseMatrix, product

_WIDTH = 5  # of the window, in cells of the finer grid
_REACH = _WIDTH // 2
_SHAPE = np.pi * np.sqrt((0.75 * _WIDTH) ** 2 - 0.8)  # Beatty et al. 2005
_IN_USE: WeakValueDictionary[Hashable, Map] = WeakValueDictionary()  # a projector is slow to build, and large to keep


class _Taps(NamedTuple):
    """What is read along one axis of a grid: both are (..., taps)."""

    cells: Array
    weights: Array


def field_of_view(side: int) -> Array:
    """True inside the circle about the axis, which is at pixel (side // 2, side // 2)."""
    offsets = np.arange(side) - side // 2
    return np.hypot(offsets[:, None], offsets) <= side // 2


def projector(side: int, degrees: Array, centre: float, device: torch.device, fine: int = 1) -> Map:
    """A map from (side, side) to (views, `fine` · side): sums along x cos θ + y sin θ = bin − `centre`; y is up."""
    if (shared := _IN_USE.get(key := (side, tuple(degrees), centre, device, fine))) is not None:
        return shared
    grid, length = 2 * fft.next_fast_len(side), 2 * fft.next_fast_len(int(0.55 * side + abs(centre - side // 2)))
    # A real image's spectrum is its own conjugate mirror image, so each line is read in the right half alone.
    angles = np.radians(degrees)[:, None]
    signs = np.where(np.cos(angles) < 0, -1, 1)
    frequencies = signs * fft.rfftfreq(length)
    down, across = _neighbours(-frequencies * np.sin(angles), grid), _neighbours(frequencies * np.cos(angles), grid)
    taps = across._replace(cells=across.cells + _REACH), down._replace(cells=down.cells % grid)
    interpolate = _interpolator(*taps, (grid // 2 + 1 + 2 * _REACH, grid), device)
    taper = _window_transform((np.arange(side) - side // 2) / grid)

    def tensor(values: Array, dtype: torch.dtype) -> Tensor:
        return torch.tensor(values, dtype=dtype, device=device)

    gain = tensor(field_of_view(side) / np.outer(taper, taper), torch.float32)
    phases = tensor(fine * np.exp(-2j * np.pi * frequencies * centre), torch.complex64)
    # A real signal's first and Nyquist bins are real. The CPU drops their imaginary parts; cuFFT's answer is undefined.
    imaginary = signs * (np.arange(length // 2 + 1) % (fine * length // 2) > 0)
    parts = tensor(np.stack([np.ones_like(imaginary), imaginary], -1), torch.float32)

    def project(image: Tensor) -> Tensor:
        lines = torch.view_as_complex(interpolate(torch.view_as_real(_half_spectrum(image * gain, grid))))
        spectra = torch.view_as_complex(torch.view_as_real(lines * phases) * parts)
        return torch.fft.irfft(spectra, fine * length)[:, : fine * side]

    _IN_USE[key] = project
    return project


def _half_spectrum(image: Tensor, grid: int) -> Tensor:
    """The DFT of `image`, padded to `grid` about its middle, as (across, down).

    Across, it runs from −`_REACH` to grid / 2 + `_REACH`. One axis at a time spares the rows that hold only padding.
    """

    def padded(rows: Tensor) -> Tensor:
        before, after = rows.tensor_split([len(image) // 2], 1)
        return torch.cat([after, rows.new_zeros(len(rows), grid - len(image)), before], 1)

    half = torch.fft.rfft(padded(image)).T
    below, above = (half[each].flip(0).conj() for each in (np.s_[1 : _REACH + 1], np.s_[-_REACH - 1 : -1]))
    return torch.fft.fft(padded(torch.cat([below, half, above])))


def ray_projector(side: int, radians: Array, offsets: Array, device: torch.device) -> Map:
    """A map to the sums along any rays x cos θ + y sin θ = offset, interpolated among dense parallel views."""
    if (shared := _IN_USE.get(key := (side, radians.tobytes(), offsets.tobytes(), device))) is not None:
        return shared
    views = math.ceil(np.pi / 2 * side)
    parallel = projector(side, np.arange(-1, views + 3) * 180 / views, side // 2, device, fine=2)
    turns, angles = np.divmod(radians, np.pi)
    rows = _cubic(angles / np.pi * views + 1, views + 4)
    columns = _cubic(2 * (offsets * (-1) ** turns + side // 2), 2 * side)
    interpolate = _interpolator(rows, columns, (views + 4, 2 * side), device)

    def project(image: Tensor) -> Tensor:
        return interpolate(parallel(image)[..., None])[..., 0]

    _IN_USE[key] = project
    return project


def _interpolator(rows: _Taps, columns: _Taps, shape: tuple[int, int], device: torch.device) -> Map:
    """A map from a grid of (*shape, channels) to (..., channels), by a separable kernel."""
    cells = rows.cells[..., :, None] * shape[1] + columns.cells[..., None, :]
    weights = rows.weights[..., :, None].astype(np.float32) * columns.weights[..., None, :].astype(np.float32)
    starts = np.arange(0, cells.size + 1, math.prod(cells.shape[-2:]), dtype=np.int32)
    matrix = sparse.csr_array((weights.ravel(), cells.ravel(), starts), (len(starts) - 1, math.prod(shape)))
    like, points = torch.zeros((), dtype=torch.float32, device=device), cells.shape[:-2]
    both_ways = SparseMatrix(matrix, like), SparseMatrix(matrix.T, like)
    return lambda grid: product(grid.flatten(0, 1), *both_ways).unflatten(0, points)


def _cubic(positions: Array, size: int) -> _Taps:
    """The four weights of cubic Lagrange interpolation. torch's bicubic is not exact even for a slope."""
    cells = np.floor(positions)[..., None] + np.arange(-1, 3)
    weights = (positions % 1)[..., None] ** np.arange(4) @ np.linalg.inv(np.vander(np.arange(-1, 3), increasing=True))
    return _Taps(cells.clip(0, size - 1).astype(np.int32), weights * (cells >= 0) * (cells < size))


def filtered_back_projection(sinogram: Array, degrees: Array, forward: Map) -> Array:
    """FBP under a Hann window, with linear interpolation's blur. Each view is weighted by its angular gap."""
    side, order = sinogram.shape[1], np.argsort(degrees % 180)
    gaps = np.diff(degrees[order] % 180, append=degrees[order[0]] % 180 + 180)
    gaps = np.minimum(gaps, 3 * np.median(gaps[gaps > 1e-6]))  # a missing wedge is not its neighbours' to fill
    shares = np.radians(gaps + np.roll(gaps, 1))[np.argsort(order)] / 2
    length = 2 * fft.next_fast_len(side)
    lags, frequencies = fft.fftfreq(length, 1 / length).round(), fft.rfftfreq(length)
    ramp = fft.rfft(np.where(lags == 0, 1 / 4, -(lags % 2) / (np.pi * np.maximum(abs(lags), 1)) ** 2)).real
    gain = ramp * (np.cos(np.pi * frequencies) * np.sinc(frequencies)) ** 2
    filtered = fft.irfft(fft.rfft(sinogram, length) * gain, length)[:, :side] * shares[:, None]
    return adjoint_of(forward, (side, side), torch.device("cpu"))(torch.tensor(filtered, dtype=torch.float32)).numpy()


def _neighbours(frequencies: Array, grid: int) -> _Taps:
    """The `_WIDTH` cells nearest to each frequency, under the window."""
    positions = frequencies[..., None] * grid
    cells = np.ceil(positions - _WIDTH / 2) + np.arange(_WIDTH)
    inside = np.maximum(1 - (2 * (cells - positions) / _WIDTH) ** 2, 0)
    return _Taps(cells.astype(np.int32), special.i0(_SHAPE * np.sqrt(inside)) / special.i0(_SHAPE))


def _window_transform(positions: Array) -> Array:
    root = np.sqrt(_SHAPE**2 - (np.pi * _WIDTH * positions) ** 2)
    return _WIDTH * np.sinh(root) / root / special.i0(_SHAPE)
