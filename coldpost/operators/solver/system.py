"""Measured data and their operator, as the equations B x = b + noise of variance 1."""

import numpy as np

from coldpost.caching import cached_property
from coldpost.deferred import Tensor, functional, torch
from coldpost.images.image import Array
from coldpost.noise.spectrum import RADIUS, SIDE, coloured_noise
from coldpost.operators.solver.least_squares import Map, adjoint_of, conjugate_gradients

_PROBES = 8
_STEPS = 14
_MOST_PATCHES = 12  # a side


class System:
    """`forward` takes an image of `shape` to the likes of `data`. `weights` is 1 / the noise's deviation, or 0.

    Nothing here knows which operator it has. What it says about one is measured with random probes.
    """

    def __init__(self, forward: Map, shape: tuple[int, ...], data: Tensor, weights: Tensor, power: Array) -> None:
        self.shape, self.weights, self.target = shape, weights, weights * data
        self._forward, self._power = forward, power
        self.adjoint = adjoint_of(self.forward, shape, data.device)

    def forward(self, image: Tensor) -> Tensor:
        return self.weights * self._forward(image)

    def noise(self, rng: np.random.Generator) -> Tensor:
        """A draw of what b holds beside B x."""
        return torch.from_numpy(coloured_noise(self._power, tuple(self.target.shape), rng)).to(self.target)

    def correction(self, gradient: Tensor, scale: Tensor) -> Tensor:
        """Kalman's update (BᵀB + 1/scale²)⁻¹ g of an estimate x with errors of `scale`; g = Bᵀ(b − B x)."""
        prior_precision = scale**-2
        return conjugate_gradients(
            lambda image: self.adjoint(self.forward(image)).addcmul(prior_precision, image),
            gradient,
            _STEPS,
            (self.precision + prior_precision).reciprocal().mul,
        )

    @cached_property
    def precision(self) -> Tensor:
        """The diagonal of BᵀB. Where the probes agree it is exact, as for a mask; elsewhere neighbours help."""
        rng, moments = np.random.default_rng(0), self.target.new_zeros(2, *self.shape, dtype=torch.float64)
        for _ in range(_PROBES):
            squares = self.adjoint(self._signs(self.target.shape, rng)).double().square() / _PROBES
            moments[0] += squares
            moments[1] += _PROBES * squares.square()
        mean, seen = moments[0].float(), (moments[0] > 0).float()
        doubt = (4 * (moments[1] / (moments[0].square() + 1e-300) - 1)).clamp(0, 1).float()
        return mean.lerp(smoothed(mean, 4) / (smoothed(seen, 4) + 1e-9), doubt)

    @cached_property
    def spectra(self) -> Tensor:
        """(3, SIDE, SIDE), over the image's frequencies, as in `noise.spectrum`.

        First the noise's colour. Then the mean precision. Last the share of the images of that
        frequency that are measured at all, which is small between a few views' spokes.
        """
        rng, powers = np.random.default_rng(0), self.target.new_zeros(3, SIDE, SIDE)
        unit = self.precision.mean() + 1e-30
        for seed in range(2):
            coloured = self.noise(np.random.default_rng(seed))
            white = coloured_noise(np.ones((SIDE, SIDE)), tuple(coloured.shape), np.random.default_rng(seed))
            probes = (
                self.adjoint(coloured) / unit.sqrt(),
                self.adjoint(torch.from_numpy(white).to(coloured)) / unit.sqrt(),
                self.adjoint(self.forward(self._signs(self.shape, rng))) / unit,
            )
            powers += torch.stack([_mean_power(probe) for probe in probes]) / 2
        noise, precision, square = powers + 1e-6
        colour = noise / precision
        return torch.stack([colour / colour.mean(), unit * precision, (precision.square() / square).clamp(max=1)])

    def _signs(self, shape: tuple[int, ...], rng: np.random.Generator) -> Tensor:
        return torch.from_numpy(2 * rng.integers(2, size=shape, dtype=np.int8) - 1).to(self.target)


def smoothed(image: Tensor, radius: int) -> Tensor:
    """Smooth by a triangular window that reaches `radius` pixels, which is even."""
    maps = functional.pad(image[None], [radius] * 4, "replicate")
    for window in [(radius + 1, 1), (1, radius + 1)] * 2:
        maps = functional.avg_pool2d(maps, window, 1)
    return maps[0]


def _mean_power(image: Tensor) -> Tensor:
    """Welch's periodogram, (SIDE, SIDE), with its mean the image's variance."""
    image = functional.pad(image, [0, max(SIDE - image.shape[1], 0), 0, max(SIDE - len(image), 0)])
    down, across = (max(RADIUS - 1, side // _MOST_PATCHES) for side in image.shape)
    taper = torch.hann_window(SIDE + 2, periodic=False, device=image.device)[1:-1]
    window = torch.outer(taper, taper)
    patches = image.unfold(0, SIDE, down).unfold(1, SIDE, across) * window
    return torch.fft.fftshift(torch.fft.fft2(patches).abs().square().mean((0, 1))) / window.square().sum()
