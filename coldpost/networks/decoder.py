"""The network of `mini` and of untrained restoration: small decoders side by side, which turn random codes into images.

They share no weight and each explains the image alone, so together they stand for a mixture of
posteriors. One mean-field posterior sees a single way to explain the image, and takes its quirks for certain.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from coldpost.caching import cached_property
from coldpost.deferred import Tensor, functional, torch
from coldpost.layout import Layout
from coldpost.networks.constants import constant
from coldpost.sparse_products import SparseMatrix, product

_CUBIC_TAPS = np.array([-9, 67, 225, -27, -27, 225, 67, -9]) / 256  # of an even pixel, then an odd one


@dataclass(frozen=True)
class Decoder:
    """Each level enlarges twice, takes in its code, and applies a 3x3 convolution, batch norm and ReLU.

    Fine levels are best left without a code: they then sharpen what the coarse ones drew, and add no grain.
    """

    members: int
    widths: tuple[int, ...]
    """From the coarsest level to the one at half the image's resolution."""
    code_channels: int
    coded_levels: int
    sharpening: float = 0
    """The share of its Laplacian that is taken from the drawing. Fine detail is then learnt sooner, and so is noise."""

    def code_shapes(self, rows: int, columns: int) -> list[tuple[int, int, int, int]]:
        """For an image of this size, from the coarsest level on."""
        stride = 2 ** len(self.widths)
        height, width = (max(-(-side // stride), 2) for side in (rows, columns))
        return [
            (1, self.members * self.code_channels, height << level, width << level)
            for level in range(self.coded_levels)
        ]

    @cached_property
    def layout(self) -> Layout:
        layout = Layout()
        for level, width in enumerate(self.widths):
            if level:
                layout.add_convolution(self.widths[level - 1], self.members * width, 3, droppable=True)
            if level < self.coded_levels:
                layout.add_convolution(self.code_channels, self.members * width, 3)
            layout.add_norm(self.members * width)
        layout.add_convolution(self.widths[-1], self.members, 1)
        return layout

    def forward(self, weights: Tensor, codes: list[Tensor]) -> Tensor:
        """(members, height, width), at least as large as the image. The codes are best channels-last."""
        tensors = self.layout.unpack(weights)

        def convolve(maps: Tensor) -> Tensor:
            kernel, _bias = next(tensors), next(tensors)  # which would cancel in the norm
            return functional.conv2d(maps, kernel, padding=1, groups=self.members)

        maps = convolve(codes[0])
        for level in range(len(self.widths)):
            if level:
                maps = convolve(functional.interpolate(maps, scale_factor=2, mode="bilinear"))
            if 0 < level < len(codes):
                maps += convolve(codes[level])
            maps = functional.batch_norm(maps, None, None, next(tensors), next(tensors), True).relu_()
        # As a grouped convolution, this would hand back a gradient that is not channels-last.
        mixing = torch.block_diag(*next(tensors).flatten(1))
        images = functional.linear(maps[0].permute(1, 2, 0), mixing, next(tensors))
        return bicubic_twice(images.sub(_laplacian(images), alpha=self.sharpening) if self.sharpening else images)


def _laplacian(images: Tensor) -> Tensor:
    """Along the first two axes, with the edges repeated."""
    down = images.diff(2, 0, images[:1], images[-1:])
    return down + images.diff(2, 1, images[:, :1], images[:, -1:])


def bicubic_twice(images: Tensor) -> Tensor:
    """(rows, columns, images) to (images, 2 rows, 2 columns), as `interpolate` does it, but quicker on a CPU."""
    for _ in range(2):
        rows, *rest = images.shape
        taller = product(images.flatten(1), *_bicubic(rows, images.device, images.dtype))
        images = taller.view(2 * rows, *rest).permute(1, 2, 0)
    return images


@constant
def _bicubic(size: int, device: torch.device, dtype: torch.dtype) -> tuple[SparseMatrix, SparseMatrix]:
    """(2 size, size), and its transpose."""
    rows = np.arange(2 * size).repeat(4)
    columns = (rows - 3) // 2 + np.tile(np.arange(4), 2 * size)
    matrix = sparse.coo_array((np.tile(_CUBIC_TAPS, size), (rows, columns.clip(0, size - 1))))
    like = torch.empty(0, device=device, dtype=dtype)
    return SparseMatrix(matrix, like), SparseMatrix(matrix.T, like)
