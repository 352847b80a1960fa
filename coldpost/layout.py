"""Where each of a network's tensors lies in one flat weight vector.

Networks here are pure functions of that vector, so sampling, the KL term and the optimiser
each cost a few operations however many layers there are.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from coldpost.deferred import Tensor, torch

Role = Literal["kernel", "bias", "gain", "shift"]


@dataclass(frozen=True)
class Block:
    """One tensor. A kernel is stored (out, height, width, in), the order convolutions read."""

    role: Role
    shape: tuple[int, ...]
    droppable: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass
class Layout:
    """The tensors of a network, in the order in which its forward pass uses them."""

    blocks: list[Block] = field(default_factory=list)

    def add_convolution(self, inputs: int, outputs: int, side: int, droppable: bool = False) -> None:
        self.blocks.append(Block("kernel", (outputs, side, side, inputs), droppable))
        self.blocks.append(Block("bias", (outputs,), droppable))

    def add_norm(self, channels: int) -> None:
        self.blocks += [Block("gain", (channels,)), Block("shift", (channels,))]

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)

    def unpack(self, weights: Tensor) -> Iterator[Tensor]:
        """Views of `weights` (size,); kernels come as channels-last (out, in, height, width)."""
        pieces = weights.split([block.size for block in self.blocks])
        for block, piece in zip(self.blocks, pieces, strict=True):
            yield piece.view(block.shape).permute(0, 3, 1, 2) if block.role == "kernel" else piece

    def mask(self, *roles: Role) -> Tensor:
        """(size,) float: 1 where a weight has one of `roles`, else 0."""
        return torch.cat([torch.full((b.size,), float(b.role in roles)) for b in self.blocks])

    def dropout_channels(self) -> Tensor:
        """(size,) int: the droppable output channel, from 1, that each weight feeds; else 0."""
        indices, first, following = [], 1, 1
        for block in self.blocks:
            if not block.droppable:
                indices.append(torch.zeros(block.size, dtype=torch.long))
                continue
            channels = block.shape[0]
            if block.role == "kernel":
                first, following = following, following + channels
            indices.append(torch.arange(first, first + channels).repeat_interleave(block.size // channels))
        return torch.cat(indices)
