"""Bilinear enlargement, batch norm and a 3x3 convolution, without forming the enlarged maps.

These three make up most of the hourglass's work. All are linear, so the channels can be mixed
first, on a quarter of the pixels. What is left is a fixed sparse resampling of each of the nine
taps, and the norm's variance is a quadratic form of the small maps.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from coldpost.deferred import Tensor, functional, torch
from coldpost.networks.constants import constant
from coldpost.sparse_products import SparseMatrix, product

NORM_EPSILON = 1e-5


class _Operators(NamedTuple):
    widen: tuple[SparseMatrix, SparseMatrix]  # rows (y, x, tap y, tap x) -> (y, X, tap y)
    heighten: tuple[SparseMatrix, SparseMatrix]  # rows (y, X, tap y) -> (Y, X)
    gram: SparseMatrix  # mean(enlarged²) = small · gram · small
    shares: Tensor  # mean(enlarged) = shares · small


def _interpolation(size: int) -> Any:
    """(2 size, size): linear interpolation with aligned corners."""
    positions = np.linspace(0, size - 1, 2 * size)
    return np.maximum(0, 1 - abs(positions[:, None] - np.arange(size)))


def _taps(size: int, between: int) -> Any:
    """Rows (small pixel, `between` others, tap) -> (large pixel, the others), summing 3 taps."""
    padded = np.pad(_interpolation(size), ((1, 1), (0, 0)), "reflect")
    return sum(
        sparse.kron(padded[tap : tap + 2 * size], sparse.kron(sparse.eye(between), np.eye(3)[[tap]], "csr"), "csr")
        for tap in range(3)
    )


@constant
def _operators(height: int, width: int, device: torch.device, dtype: torch.dtype) -> _Operators:
    like = torch.empty(0, device=device, dtype=dtype)
    widen, heighten = sparse.kron(sparse.eye(height), _taps(width, 3), "csr"), _taps(height, 2 * width)
    enlarge = sparse.kron(_interpolation(height), sparse.csr_array(_interpolation(width)), "csr")
    pixels = enlarge.shape[0]
    return _Operators(
        widen=(SparseMatrix(widen, like), SparseMatrix(widen.T, like)),
        heighten=(SparseMatrix(heighten, like), SparseMatrix(heighten.T, like)),
        gram=SparseMatrix(enlarge.T @ enlarge / pixels, like),
        shares=torch.tensor(np.ravel(enlarge.sum(0)) / pixels).to(like),
    )


def enlarge_and_convolve(maps: Tensor, gain: Tensor, kernel: Tensor) -> Tensor:
    """conv(reflect(gain · standardise(enlarge(maps)))), for channels-last tensors.

    `maps` is (1, in, height, width), `gain` (in,), `kernel` (out, in, 3, 3), and the result
    (1, out, 2 height, 2 width).
    """
    _, inputs, height, width = maps.shape
    operators = _operators(height, width, maps.device, maps.dtype)
    rows = maps.permute(0, 2, 3, 1).reshape(-1, inputs)
    rows = rows - operators.shares @ rows
    variance = (rows * product(rows, operators.gram, operators.gram)).sum(0)
    mixing = kernel.permute(2, 3, 0, 1).reshape(-1, inputs) * (gain * torch.rsqrt(variance + NORM_EPSILON))
    taps = functional.linear(rows, mixing).view(-1, len(kernel))
    enlarged: Tensor = product(product(taps, *operators.widen), *operators.heighten)
    return enlarged.view(1, 2 * height, 2 * width, -1).permute(0, 3, 1, 2)
