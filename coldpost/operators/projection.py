"""Parallel-beam projection by the Fourier slice theorem, in scikit-image's geometry.

A view's spectrum is a line through the image's spectrum. That line is read from a twice finer grid
with a Kaiser-Bessel window (Jackson et al. 1991), which is exact to about 1e-4 and, unlike turning
the image, blurs nothing. It costs N² log N + views · N, in place of views · N².
"""

import numpy as np
import torch
from scipy import fft, special
from torch import Tensor

from coldpost.images.image import Array
from coldpost.operators.solver.least_squares import Map, adjoint_of

_WIDTH = 5  # of the window, in cells of the finer grid
_SHAPE = np.pi * np.sqrt((0.75 * _WIDTH) ** 2 - 0.8)  # Beatty et al. 2005


def field_of_view(side: int) -> Array:
    """True inside the circle about the axis, which is at pixel (side // 2, side // 2)."""
    offsets = np.arange(side) - side // 2
    return np.hypot(offsets[:, None], offsets) <= side // 2


def projector(side: int, degrees: Array, centre: float, device: torch.device) -> Map:
    """From (side, side) to (views, side): the sums along x cos θ + y sin θ = bin − `centre`, with y upwards."""
    grid, length = 2 * fft.next_fast_len(side), 2 * fft.next_fast_len(int(0.55 * side + abs(centre - side // 2)))
    frequencies, angles = fft.rfftfreq(length), np.radians(degrees)[:, None]
    down, across = -frequencies * np.sin(angles), frequencies * np.cos(angles)
    (rows, row_weights), (columns, column_weights) = _neighbours(down, grid), _neighbours(across, grid)
    taper = _window_transform((np.arange(side) - side // 2) / grid)

    def tensor(values: Array, dtype: torch.dtype) -> Tensor:
        return torch.tensor(values, dtype=dtype, device=device)

    cells = tensor(rows[..., :, None] * grid + columns[..., None, :], torch.long).flatten()
    weights = tensor(row_weights[..., :, None] * column_weights[..., None, :], torch.float32).flatten(-2)
    gain = tensor(field_of_view(side) / np.outer(taper, taper), torch.float32)
    phases = tensor(np.exp(-2j * np.pi * frequencies * centre), torch.complex64)

    def project(image: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(image * gain, [0, grid - side] * 2).roll((-(side // 2),) * 2, (0, 1))
        lines = torch.fft.fft2(padded).flatten().index_select(0, cells).view(weights.shape)
        return torch.fft.irfft((lines * weights).sum(-1) * phases, length)[:, :side]

    return project


def filtered_back_projection(sinogram: Array, degrees: Array, centre: float) -> Array:
    """Under a Hann window, with linear interpolation's blur. Each view counts for the angle that it stands for."""
    side, order = sinogram.shape[1], np.argsort(degrees % 180)
    gaps = np.diff(degrees[order] % 180, append=degrees[order[0]] % 180 + 180)
    gaps = np.minimum(gaps, 3 * np.median(gaps[gaps > 1e-6]))  # a missing wedge is not its neighbours' to fill
    shares = np.radians(gaps + np.roll(gaps, 1))[np.argsort(order)] / 2
    length = 2 * fft.next_fast_len(side)
    lags, frequencies = fft.fftfreq(length, 1 / length).round(), fft.rfftfreq(length)
    ramp = fft.rfft(np.where(lags == 0, 1 / 4, -(lags % 2) / (np.pi * np.maximum(abs(lags), 1)) ** 2)).real
    gain = ramp * (np.cos(np.pi * frequencies) * np.sinc(frequencies)) ** 2
    filtered = fft.irfft(fft.rfft(sinogram, length) * gain, length)[:, :side] * shares[:, None]
    device = torch.device("cpu")
    back = adjoint_of(projector(side, degrees, centre, device), (side, side), device)
    return back(torch.tensor(filtered, dtype=torch.float32)).numpy()


def _neighbours(frequencies: Array, grid: int) -> tuple[Array, Array]:
    """Along one axis, (..., _WIDTH): the cells nearest to each frequency, and their weights."""
    positions = frequencies[..., None] * grid
    cells = np.ceil(positions - _WIDTH / 2) + np.arange(_WIDTH)
    inside = np.maximum(1 - (2 * (cells - positions) / _WIDTH) ** 2, 0)
    return cells.astype(int) % grid, special.i0(_SHAPE * np.sqrt(inside)) / special.i0(_SHAPE)


def _window_transform(positions: Array) -> Array:
    root = np.sqrt(_SHAPE**2 - (np.pi * _WIDTH * positions) ** 2)
    return _WIDTH * np.sinh(root) / root / special.i0(_SHAPE)
