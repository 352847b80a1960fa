"""Random errors that a restored image could have."""

from collections.abc import Iterator
from itertools import chain, count, islice

import numpy as np

from coldpost.deferred import torch
from coldpost.images.image import Array
from coldpost.noise.filters import local_mean
from coldpost.noise.model import Noise
from coldpost.operators.base import Operator
from coldpost.operators.solver.system import System, smoothed
from coldpost.operators.solver.texture import Texture

_CORNER = 1 / 24  # cycles a pixel; below this the prior's spectrum is flat
_INFLATION = 2.5  # the prior's spread over the posterior's
_CALIBRATING = 8


def unseen_fields(
    std: Array, data: Array, noise: Noise, operator: Operator, rng: np.random.Generator
) -> Iterator[Array]:
    """Endless fields with the standard deviation `std`, which are correlated as the operator leaves errors to be.

    Each is what least squares under a Gaussian prior with a spectrum of f⁻³ misses of one draw from that
    prior. So they are smooth in a hole, streaked between views, and fine-grained where pixels were averaged.
    """
    known, spread = np.isfinite(data), torch.tensor(np.nan_to_num(std), dtype=torch.float32)
    unit = float(spread.mean()) or 1.0
    weights = known * unit / noise.deviation_map(local_mean(data, known, 2))
    tensors = torch.zeros(data.shape), torch.tensor(weights, dtype=torch.float32)
    system = System(operator.on(std.shape, spread.device), std.shape, *tensors, noise.power)
    texture, scale = Texture(system, _CORNER, _INFLATION), _INFLATION * smoothed(spread / unit, 8)
    errors = (texture.error(scale, rng) for _ in count())
    first = list(islice(errors, _CALIBRATING))
    relative = torch.stack(first).square().mean(0) / spread.square().clamp(min=1e-6 * unit**2)
    size = local_mean(relative.numpy() * unit**2, spread.numpy() > 0, 3) ** 0.5 / unit
    for field in chain(first, errors):
        yield np.where(std > 0, field.numpy() / size, 0).astype(np.float32)
