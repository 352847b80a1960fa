"""Mean-field variational inference with a tempered posterior (Laves et al. 2021).

Kernels and biases are w = prior mean + μ + s·ε, with s = softplus(ρ) and ε ~ N(0, 1). Batch norm
stays a point estimate.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from coldpost.deferred import Tensor, functional, no_grad, torch
from coldpost.inference.base import Box, Group, Method, Start, Weights
from coldpost.inference.objectives import OBJECTIVES, kl_to_prior
from coldpost.settings import Settings

_STIFFENING = 800  # κ: the curvature h grows as the weights spread; a network ceases to work at about s = 0.02


class Mfvi(Method):
    label = "MFVI"
    defaults: ClassVar[dict[str, Any]] = {"objective": "published", "temperature": 6e-7, "prior_scale": 1.5e-2}
    box: ClassVar[Box] = {"temperature": (1e-8, 1e-4), "prior_scale": (1e-4, 1)}

    def __init__(self, start: Start, settings: Settings, generator: torch.Generator) -> None:
        super().__init__(start, settings, generator)
        assert settings.objective
        assert settings.temperature
        assert settings.prior_scale
        self._objective, self._temperature = OBJECTIVES[settings.objective], settings.temperature
        self._prior_variance = self._objective.prior_variance(settings.temperature, settings.prior_scale, start.pixels)
        self._variational = start.layout.mask("kernel", "bias").to(start.offset)
        self._noise = torch.empty_like(start.offset)
        if start.curvature is None:
            self.rho = torch.empty_like(start.offset).normal_(start.rho, 0.1, generator=generator)
        else:  # at their optimum, so that T acts from the first step: 1/s² = (h + κs²)/T + 1/the prior's variance
            half = (start.curvature / settings.temperature + 1 / self._prior_variance) / 2
            self.rho = _rho_of((half + half.hypot(half.new_tensor(_STIFFENING / settings.temperature).sqrt())).rsqrt())
        rate = start.spread_rate or start.learning_rate
        self.groups.append(Group(self.rho.requires_grad_(), self.rho.new_tensor(rate)))

    def learnt(self) -> Weights:
        return replace(super().learnt(), spread=functional.softplus(self.rho).numpy(force=True))

    @no_grad()
    def load(self, weights: Weights) -> None:
        super().load(weights)
        self.rho.copy_(_rho_of(torch.tensor(weights.spread)))

    @no_grad()
    def resume(self, weights: Weights, before: Settings) -> None:
        """Jump to where a quadratic loss of curvature h has its optimum, so that a change acts at once.

        There s² = T / (h + λ) and μ ∝ 1 / (h + λ), with λ = T / the prior's variance. Where the prior set s, h is
        not known, so a wider prior is left to the gradient.
        """
        assert before.temperature
        assert before.prior_scale
        super().load(weights)
        earlier = self._objective.prior_variance(before.temperature, before.prior_scale, self.start.pixels)
        tighter = max(self._temperature / self._prior_variance - before.temperature / earlier, 0)
        if (curvature := self.start.curvature) is not None:  # which has placed the spreads already
            self.offset.div_(1 + tighter / (curvature + before.temperature / earlier))
            return
        spread = torch.tensor(weights.spread, device=self.rho.device)
        if self._objective.divergence is kl_to_prior:
            spread = (self._temperature / (before.temperature / spread**2 + tighter)).sqrt()
        self.rho.copy_(_rho_of(spread))

    def draw(self) -> None:
        self._noise.normal_(generator=self.generator).mul_(self._variational)

    def weights(self) -> Tensor:
        return self._drawn(functional.softplus(self.rho))

    def loss(self, mean_nll: Callable[[Tensor], Tensor]) -> Tensor:
        objective, spread = self._objective, functional.softplus(self.rho)
        divergence = objective.divergence(self.offset, spread, self._prior_variance) @ self._variational
        likelihood = mean_nll(self._drawn(spread))
        self.terms.copy_(torch.stack([likelihood, divergence]).detach())
        return objective.likelihood_weight * likelihood + self._temperature * divergence

    def ensemble(self) -> list[Tensor]:
        """An antithetic pair: their first-order errors cancel in the mean."""
        (draw,) = super().ensemble()
        return [draw, super().weights().mul_(2).sub_(draw)]

    def _drawn(self, spread: Tensor) -> Tensor:
        return super().weights().addcmul_(spread, self._noise)


def _rho_of(spread: Tensor) -> Tensor:
    """The inverse of softplus, in a form that cannot overflow."""
    return spread.neg().expm1_().neg_().log_().add_(spread)


METHOD = Mfvi
