"""SGLD as the paper runs it (after Cheng et al. 2019): w ← AdamW(w) + step_noise · lr · ε.

The noise is on the kernels alone and is not scaled to the gradient, so it is no true Langevin step.
"""

from __future__ import annotations

from typing import Any, ClassVar

from coldpost.deferred import torch
from coldpost.inference.base import Box, Method, Start
from coldpost.settings import Settings


class Sgld(Method):
    label = "SGLD"
    defaults: ClassVar[dict[str, Any]] = {"step_noise": 2.0, "weight_decay": 1e-8}
    box: ClassVar[Box] = {"step_noise": (0.1, 20), "weight_decay": (1e-8, 1)}
    learns_noise = False

    def __init__(self, start: Start, settings: Settings, generator: torch.Generator) -> None:
        super().__init__(start, settings, generator)
        assert settings.step_noise
        self._scale = settings.step_noise * start.learning_rate * start.layout.mask("kernel").to(start.offset)
        self._noise = torch.empty_like(start.offset)

    def draw(self) -> None:
        self._noise.normal_(generator=self.generator)

    def finish_step(self) -> None:
        self.offset.addcmul_(self._scale * self.pace, self._noise)


METHOD = Sgld
