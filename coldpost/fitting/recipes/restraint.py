"""How much of a fit's change to the prior's estimate is kept."""

from torch import Tensor
from torch.nn import functional

CELL = 16
REACH = 0.25
PROJECT = 1


def restrained(change: Tensor, residual: Tensor, variance: Tensor, deviation: Tensor) -> Tensor:
    change, residual = change / deviation, residual / deviation
    if PROJECT:
        for _ in range(3):
            smoother = _blurred(_blurred(residual, 2**_), 2**_) if _ < 2 else 0 * residual
            band, residual = residual - smoother, smoother
            gain = _nearby(change * band) / (_nearby(band * band) + 1e-6)
            change = change - _spread(gain, change) * band
    allowed = REACH * (_nearby(variance / deviation**2) / (_nearby(change**2) + 1e-12)).sqrt()
    return change * _spread(allowed.clamp(max=1), change) * deviation


def _blurred(image: Tensor, step: int) -> Tensor:
    for axis in (0, 1):
        image = (2 * image + image.roll(step, axis) + image.roll(-step, axis)) / 4
    return image


def _nearby(values: Tensor) -> Tensor:
    cells = functional.avg_pool2d(values[None, None], CELL, ceil_mode=True)
    return functional.avg_pool2d(functional.pad(cells, [1] * 4, "replicate"), 3, 1)


def _spread(cells: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(cells, tuple(like.shape), mode="bilinear")[0, 0]
