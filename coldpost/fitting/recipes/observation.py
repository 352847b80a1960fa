"""The noisy image as the pyramid network needs it, and the synthetic prior's view of it."""

import math
from threading import Event

import numpy as np
import torch
from torch import Tensor

from coldpost.images.image import Array, Image
from coldpost.networks.priors import PHANTOMS
from coldpost.networks.tiles import predict
from coldpost.physics.noise import Noise, measured
from coldpost.physics.stabiliser import Stabiliser


class Observation:
    """`stable`, (rows, columns), is the image with unit noise and with clipped pixels filled in.

    `pilot` is the estimate of the synthetic prior's network, before any training, in stored values.
    """

    def __init__(self, image: Image, noise: Noise, device: torch.device, stop: Event) -> None:
        self.image, self.noise, self.device = image, noise, device
        self.measured = measured(image)
        self.dtype = np.result_type(image.pixels, np.float32)
        self.stabiliser = Stabiliser(noise, float(image.pixels.min()), float(image.pixels.max()))
        self.stable = self.tensor(self.stabiliser.apply(image.pixels))
        self.correlation = torch.tensor(noise.correlation, dtype=torch.float32, device=device)

        weights = PHANTOMS.mean.to(device)
        pilot, log_variance = predict(weights, self.stable, self.correlation, 0, stop)
        ends = [(noise.floor, -1), (noise.ceiling, 1)]
        clipped = [(end, side, self.measured & (image.pixels == end)) for end, side in ends if end is not None]
        if sum(where.mean() for *_, where in clipped) > 5e-4:
            for orientation in (3, 5):  # two rounds of expectation-maximisation
                for end, side, where in clipped:
                    mask = torch.from_numpy(where).to(device)
                    self.stable[mask] = _beyond(float(self.stabiliser.apply(end)), side, pilot[mask])
                pilot, log_variance = predict(weights, self.stable, self.correlation, orientation, stop)
        self.pilot = self.finish(self.stabiliser.invert(pilot.cpu().numpy()))
        self._pilot_error = (torch.exp(log_variance / 2).cpu().numpy() * self.deviation(self.pilot)).astype(np.float32)

    def tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def finish(self, estimate: Array) -> Array:
        """Within the clipping limits, and with padding and constant areas as they came."""
        bounds = -np.inf if self.noise.floor is None else self.noise.floor, self.noise.ceiling
        return np.where(self.measured, estimate.clip(*bounds), self.image.pixels).astype(self.dtype)

    def deviation(self, estimate: Array) -> Array:
        """The noise's standard deviation at `estimate`; 0 where there is none."""
        return self.noise.deviation(estimate).astype(np.float32) * self.measured

    def expected_error(self, estimate: Array) -> Array:
        """√E[(x − estimate)² | y] = √(Var[x | y] + (E[x | y] − estimate)²), under the synthetic prior.

        It holds for any estimate, so one that has fitted the noise gets wide error bars.
        """
        return np.hypot(self._pilot_error, estimate - self.pilot).astype(np.float32)


def _beyond(end: float, side: int, mean: Tensor) -> Tensor:
    """E[y | y lies beyond `end`] for y ~ N(mean, 1), with `mean` taken as not beyond it itself."""
    distance = (side * (end - mean)).clamp(min=0)
    mills_ratio: Tensor = math.sqrt(2 / math.pi) / torch.special.erfcx(distance / math.sqrt(2))
    return end + side * (mills_ratio - distance)
