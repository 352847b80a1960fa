"""A Gaussian prior on an image's detail, and what data say of it."""

import numpy as np
from scipy import fft, ndimage

from coldpost.deferred import Tensor, no_grad, torch
from coldpost.noise.filters import local_mean
from coldpost.operators.solver.least_squares import conjugate_gradients
from coldpost.operators.solver.system import System

_PROBES = 4
_STEPS = 16


class Texture:
    """Detail t = scale · u, where u has a variance of 1 and a spectrum of (f² + `corner`²)^-1.5, f in cycles a pixel.

    With K its covariance, the data B t + noise have the covariance B K Bᵀ + 1. `size` is the usual scale.
    """

    def __init__(self, system: System, corner: float, size: float) -> None:
        self._system, (rows, columns) = system, system.shape
        power = (fft.fftfreq(rows)[:, None] ** 2 + fft.fftfreq(columns) ** 2 + corner**2) ** -1.5
        self._power = self._tensor((power / power.mean())[:, : columns // 2 + 1])

        rng, known = np.random.default_rng(0), (system.weights > 0).cpu().numpy()
        with torch.no_grad():
            draws = [system.forward(size * self._draw(rng)) + system.noise(rng) for _ in range(_PROBES)]
        data = torch.stack(draws).cpu().numpy()
        levels = known / np.sqrt(local_mean(np.mean(data**2, 0), known, 4))
        spectrum = ndimage.gaussian_filter(np.mean(abs(fft.fft2(levels * data)) ** 2, 0) / known.sum(), 2, mode="wrap")
        self._levels = self._tensor(levels)
        self._gains = self._tensor(np.maximum(spectrum, 1e-6)[:, : data.shape[2] // 2 + 1] ** -0.5)

    def whitened(self, residual: Tensor) -> Tensor:
        """About (B K Bᵀ + 1)^-½ residual at the usual scale: a level for each datum, a gain for each frequency."""
        return _filtered(self._levels * residual, self._gains)

    @no_grad()
    def explaining(self, residual: Tensor, scale: Tensor) -> Tensor:
        """The expected detail, given that the data hold `residual` of it: K Bᵀ (B K Bᵀ + 1)⁻¹ residual."""
        system = self._system

        def detail(data: Tensor) -> Tensor:
            return scale * _filtered(scale * system.adjoint(data), self._power)

        def rough_inverse(data: Tensor) -> Tensor:
            return self._levels * _filtered(self._levels * data, self._gains.square())

        return detail(conjugate_gradients(lambda x: x + system.forward(detail(x)), residual, _STEPS, rough_inverse))

    @no_grad()
    def error(self, scale: Tensor, rng: np.random.Generator) -> Tensor:
        """A draw from the posterior less its mean: what `explaining` misses of a draw from the prior."""
        detail = scale * self._draw(rng)
        return detail - self.explaining(self._system.forward(detail) + self._system.noise(rng), scale)

    def _draw(self, rng: np.random.Generator) -> Tensor:
        return _filtered(self._tensor(rng.standard_normal(self._system.shape, np.float32)), self._power.sqrt())

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self._system.target)


def _filtered(values: Tensor, gains: Tensor) -> Tensor:
    return torch.fft.irfft2(torch.fft.rfft2(values) * gains, values.shape[-2:])
