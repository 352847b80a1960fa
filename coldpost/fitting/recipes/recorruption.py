"""The likelihood of a network that is shown the noisy image y, which must not reward copying the noise.

With n a fresh draw of the noise, y + αn and y − n/α are independent given the clean image (Pang et al.
2021, recorrupted-to-recorrupted), and the one can be the target for the other. Taking n and −n
together cancels most of the gradient's variance, and makes this a finite-difference form of SURE.

Skewed noise, such as speckle or few counts, needs n with 1/α times its skewness (Monroy et al. 2025).
The network would otherwise learn that the long tail is signal.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from coldpost.deferred import Tensor, torch
from coldpost.images.image import Array
from coldpost.networks.tiles import Denoiser, NetworkInput, orient
from coldpost.noise.measurement import Measurement
from coldpost.noise.spectrum import coloured_noise
from coldpost.noise.streaks import streaked

PRIOR_PIXELS = 256**2
"""The N in the prior's variance. A step is then the same on a region as on the whole, so T and σ carry over."""
_MOST_SKEWNESS = 1.5
_PREDICTED_PIXELS, _FEWEST_PREDICTIONS = 4_000_000, 4  # over a whole run


def input_given(clean: Array, measurement: Measurement, device: torch.device) -> NetworkInput:
    """What a network is shown, if `clean` is the image behind the measurement."""
    parts = measurement.completed(clean), measurement.deviation(clean), measurement.noise.power
    return NetworkInput(*(torch.tensor(part, dtype=torch.float32, device=device) for part in parts))


def depends_on_clean(measurement: Measurement) -> bool:
    """Whether the noise's level or a missing value does, so that the input is found by turns with the estimate."""
    return len(measurement.noise.levels) > 1 or not measurement.is_complete


def predictions_of(pixels: int, most: int) -> int:
    """How often a run predicts the whole image, which is all that costs more on a large one."""
    return min(most, max(_PREDICTED_PIXELS // pixels, _FEWEST_PREDICTIONS))


def _skewness(residual: Array, deviation: Array) -> tuple[float, float]:
    """a and b of the third moment a + b / deviation, as of speckle and of counts. `residual` is in deviations."""
    some = slice(None, None, 1 + len(residual) // 300_000)
    values, inverse = residual[some].clip(-6, 6).astype(float), 1 / np.maximum(deviation[some], 0.1, dtype=float)
    constant, slope = np.linalg.lstsq(np.c_[np.ones_like(inverse), inverse], values**3, rcond=0.02)[0]
    return float(constant), float(slope)


class Pairs(NamedTuple):
    """Crops under n and −n, one after the other: (2 · crops, 1, side, side)."""

    noisy: Tensor
    deviation: Tensor
    spectrum: Tensor
    added: Tensor
    """±αn, in units of `deviation`, like the next."""
    target: Tensor
    """The noise that takes each crop to its target."""
    mask: Tensor


class Recorruption:
    """On random square crops of `shown`, so that a step costs the same on any image."""

    def __init__(
        self,
        network: Denoiser,
        shown: NetworkInput,
        measurement: Measurement,
        side: int,
        orientations: int,
        estimate: Tensor | None = None,
        alpha: float = 0.5,
        reference: Tensor | None = None,
    ) -> None:
        """What an `estimate` leaves of the image shows what the noise model lacks: the skewness, and any streaks.

        A `reference`, whose noise is its own, is the target in place of y − n/α. It is NaN where it says nothing.
        """
        self._residual, self._skew, valid = None, (0.0, 0.0), measurement.valid
        if estimate is not None:
            self._residual = ((shown.noisy - estimate) / shown.deviation).cpu().numpy() * valid
            self._skew = _skewness(self._residual[valid], shown.deviation.cpu().numpy()[valid])
        skewness = min(abs(sum(self._skew)), _MOST_SKEWNESS)  # at the noise's typical level, which is 1
        self.non_gaussianity = (2 * skewness) ** 2
        self._valid, self._alpha = torch.from_numpy(measurement.valid).to(shown.noisy.device), alpha
        if reference is not None:
            self._valid = self._valid & reference.isfinite()
            shown = shown._replace(noisy=torch.stack([shown.noisy, reference.nan_to_num()]))
        self._network, self._input, self._measurement, self._orientations = network, shown, measurement, orientations
        self._side = min(side, *measurement.valid.shape)
        self._crop = NetworkInput(*(part.clone() for part in self._cut(0, 0, 0)))
        self._mask, self._noise = torch.zeros_like(self._crop.deviation), torch.zeros_like(self._crop.deviation)
        self._signs = torch.tensor([1.0, -1.0], device=shown.noisy.device).view(2, 1, 1, 1)

    def draw(self, rng: np.random.Generator) -> None:
        """On the host, so that a GPU never has to report back."""
        valid, side = self._measurement.valid, self._side
        for _ in range(20):
            centre = rng.integers(valid.shape)
            if valid[tuple(centre)]:
                break
        top, left = np.clip(centre - side // 2, 0, np.subtract(valid.shape, side)).tolist()
        orientation = int(rng.integers(self._orientations))
        for buffer, part in zip(self._crop, self._cut(top, left, orientation), strict=True):
            buffer.copy_(part)
        square, power = np.s_[top : top + side, left : left + side], self._measurement.noise.power
        self._mask[:side, :side] = orient(self._valid[square], orientation)
        noise = coloured_noise(power, tuple(self._noise.shape), rng)
        if self._residual is not None and self._measurement.noise.correlation:
            noise = streaked(noise, power, np.pad(self._residual[square], (0, len(noise) - side), "symmetric"))
        self._noise[:side, :side] = orient(torch.from_numpy(noise[:side, :side]), orientation)

    def pair(self) -> Pairs:
        (images, deviation, spectrum), alpha = self._crop.batched(), self._alpha
        skewness = (self._skew[0] + self._skew[1] / deviation.clamp(min=0.1)).clamp(-_MOST_SKEWNESS, _MOST_SKEWNESS)
        bend = skewness / alpha / 6  # z + c·z² has a skewness of about 6c
        noise = (self._signs * self._noise + bend * (self._noise**2 - 1)) / (1 + 2 * bend**2).sqrt()
        noisy, added, scale = images[:, :1], alpha * self._mask * noise, math.hypot(1, alpha)
        beyond = added / alpha**2 if images.shape[1] == 1 else (noisy - images[:, 1:]) / deviation
        parts = noisy + added * deviation, scale * deviation, spectrum, added / scale, (added + beyond) / scale
        return Pairs(*(each.expand(2, 1, -1, -1) for each in (*parts, self._mask)))

    def mean_nll(self, weights: Tensor) -> Tensor:
        """Half the squared error, in units of the local noise."""
        pair = self.pair()
        removed, _ = self._network.forward(weights, pair.noisy, pair.deviation[:1], pair.spectrum[:1])
        errors = (pair.target - removed) * pair.mask
        return (1 + self._alpha**2) * errors.square().mean() / (2 * self._mask.mean().clamp(min=0.1))

    def _cut(self, top: int, left: int, orientation: int) -> NetworkInput:
        square = self._input.cropped(slice(top, top + self._side), slice(left, left + self._side))
        return square.turned(orientation).padded(self._network.stride)
