"""Monte Carlo dropout (Gal and Ghahramani 2016) on whole channels.

Dropping a convolution's output channel is the same as zeroing the weights that feed it.
"""

from __future__ import annotations

from typing import Any, ClassVar

from coldpost.deferred import Tensor, torch
from coldpost.inference.base import Box, Method, Start
from coldpost.settings import Settings


class McDropout(Method):
    label = "MC dropout"
    defaults: ClassVar[dict[str, Any]] = {"dropout": 0.2, "weight_decay": 1e-4}
    box: ClassVar[Box] = {"dropout": (0.01, 0.6), "weight_decay": (1e-6, 1)}

    def __init__(self, start: Start, settings: Settings, generator: torch.Generator) -> None:
        super().__init__(start, settings, generator)
        assert settings.dropout
        self._kept = 1 - settings.dropout
        channels = start.layout.dropout_channels()
        self._channels = channels.to(start.offset.device)
        self._factors = start.offset.new_ones(int(channels.max()) + 1)

    def draw(self) -> None:
        self._factors[1:].bernoulli_(self._kept, generator=self.generator).div_(self._kept)

    def weights(self) -> Tensor:
        return super().weights() * self._factors.index_select(0, self._channels)


METHOD = McDropout
