"""The named priors: a network, and what is believed about its weights before an image is seen."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from coldpost.caching import cached_property
from coldpost.deferred import Tensor, torch
from coldpost.layout import Layout
from coldpost.networks.decoder import Decoder
from coldpost.networks.fusion import Fusion
from coldpost.networks.hourglass import Hourglass
from coldpost.networks.pyramid import Pyramid
from coldpost.networks.shrinkage import Shrinkage

_LEAST_CURVATURE = 1e-3  # keeps the spread of weights that seldom matter within the quadratic regime


class Network(Protocol):
    @property
    def layout(self) -> Layout: ...


Network_co = TypeVar("Network_co", bound=Network, covariant=True)


@dataclass(frozen=True)
class PriorId:
    """How runs, checkpoints and exported files name a prior."""

    name: str
    digest: str


@dataclass(frozen=True)
class Prior(Generic[Network_co]):
    name: str
    network: Network_co
    learnt: bool = False
    """Whether `prior/train.py` wrote its weights to NAME.npz. If not, its mean is zero."""
    revision: str = ""
    """Changes when the same settings come to give another fit of it, so that stored work is not mixed with today's."""
    arrays: Mapping[str, Tensor] | None = field(default=None, repr=False, compare=False)
    """In place of NAME.npz, for a prior that a user has learnt."""

    @cached_property
    def mean(self) -> Tensor:
        """(weights,)."""
        return self._stored("mean") if self.learnt else torch.zeros(self.network.layout.size)

    @cached_property
    def curvature(self) -> Tensor | None:
        """(weights,): the diagonal of the mean NLL's Hessian at `mean`, where that is known."""
        return self._stored("log_curvature").exp() + _LEAST_CURVATURE if self.learnt else None

    @cached_property
    def id(self) -> PriorId:
        return PriorId(self.name, self.digest_of(self.mean.numpy()))

    def digest_of(self, mean: NDArray[np.floating]) -> str:
        """It covers the tensors' shapes and the mean, which a checkpoint's offsets are measured from."""
        shapes = (repr([block.shape for block in self.network.layout.blocks]) + self.revision).encode()
        return hashlib.sha256(shapes + mean.astype("<f4").tobytes()).hexdigest()[:16]

    def _stored(self, array: str) -> Tensor:
        if self.arrays is not None:
            return self.arrays[array]
        with (files(__package__) / f"{self.name}.npz").open("rb") as file, np.load(file) as arrays:
            return torch.from_numpy(arrays[array]).float()


PHANTOMS = Prior("phantoms", Pyramid((48, 64, 96), emphasis=(0.9,)), learnt=True)
LEARNT = "learnt"
"""The name of any prior that `coldpost.learn` has made from `PHANTOMS`."""
REFINER = Prior("refiner", Pyramid((32, 48, 64), conditioning=5, further_spectra=2), learnt=True, revision="3")
FUSION = Prior("fusion", Fusion(), learnt=True)
SHRINKAGE = Prior("shrinkage", Shrinkage())
HOURGLASS = Prior("hourglass", Hourglass(16, (16, 32, 64, 128, 128), outputs=2))
DECODERS = Prior(
    "decoders", Decoder(members=2, widths=(32, 48, 48, 24, 8), code_channels=24, coded_levels=3), revision="2"
)
SHARP_DECODERS = Prior("sharp-decoders", replace(DECODERS.network, sharpening=1.25))
