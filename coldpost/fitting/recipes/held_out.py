"""The likelihood of a pre-trained restoration: an estimate from most of the data must predict the rest."""

import numpy as np

from coldpost.deferred import Tensor, torch
from coldpost.networks.pyramid import Pyramid
from coldpost.networks.tiles import NetworkInput, orient
from coldpost.operators.solver.system import System

_CROP = 96


class HeldOutSplit:
    """`shown` is the last round's, `around` the prior's answer to it, and `held` the data that neither has seen."""

    def __init__(self, network: Pyramid, shown: NetworkInput, around: Tensor, held: System) -> None:
        self._network, self._input, self._around, self._held = network, shown, around, held
        self._side = min(_CROP, *around.shape)
        self._places = torch.arange(around.numel(), device=around.device).view(around.shape)
        crop, places = self._cut(0, 0, 0)
        self._crop, self._cropped_places = NetworkInput(*(part.clone() for part in crop)), places.clone()
        # The likelihood's variance is that of the first prediction, and a crop stands for the whole.
        self._norm = 2 * self._squared_error(around) * self._side**2 / around.numel() + 1e-12

    def draw(self, rng: np.random.Generator) -> None:
        shape = self._around.shape
        top, left = np.clip(rng.integers(shape) - self._side // 2, 0, np.subtract(shape, self._side)).tolist()
        shown, places = self._cut(top, left, int(rng.integers(8)))
        for buffer, part in zip((*self._crop, self._cropped_places), (*shown, places), strict=True):
            buffer.copy_(part)

    def mean_nll(self, weights: Tensor) -> Tensor:
        """The error on the held-out data, with one square of the image drawn by `weights`."""
        removed, _ = self._network.forward(weights, *self._crop.batched())
        square = (self._crop.noisy[0] - self._crop.deviation * removed[0, 0])[: self._side, : self._side]
        image = self._around.flatten().index_copy(0, self._cropped_places, square.flatten())
        return self._squared_error(image.view_as(self._around)) / self._norm

    def _cut(self, top: int, left: int, orientation: int) -> tuple[NetworkInput, Tensor]:
        """A square of the input, and where in the flattened image its pixels lie."""
        square = slice(top, top + self._side), slice(left, left + self._side)
        shown = self._input.cropped(*square).turned(orientation).padded(Pyramid.stride)
        return shown, orient(self._places[square], orientation).flatten()

    def _squared_error(self, image: Tensor) -> Tensor:
        return (self._held.forward(image) - self._held.target).square().sum()
