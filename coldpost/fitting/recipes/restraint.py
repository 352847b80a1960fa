"""How much of a fit's change is kept, and how much of what was removed goes back.

A recorrupted fit learns the gain 1 − S(f)/P(f), for the assumed noise spectrum S and the image's own
P. Any error in S therefore moves the estimate along what was removed, and where S exceeds P it
inverts the image. So, band by band and place by place, the change may not remove more of the same,
and may give back only a little.
What remains is kept as far as it is small beside the error that the prior expects: a sound fit
refines the prior, and one that contradicts it is more likely to have met noise of another kind.
"""

from torch import Tensor
from torch.nn import functional

_CELL = 32  # pixels; "nearby" is three cells a side
_MOST_RETURNED = 0.04  # the share of what the prior removed that a fit may give back
_GIVEN_BACK = 0.06
_REACH = 0.38  # the size of a change, in expected errors, of which half is kept


def restrained(change: Tensor, residual: Tensor, variance: Tensor, deviation: Tensor) -> Tensor:
    """The part of `change` to keep, at most about a fifth of √`variance` in the local mean square.

    All are (rows, columns). `residual` is what the prior removed, and `deviation` the noise's. To
    spare memory, `change` and `residual` are overwritten.
    """
    change, residual = change.div_(deviation), residual.div_(deviation)
    middle = _blurred(residual, 1)
    coarse = _blurred(middle, 2)
    for band in residual.sub_(middle), middle.sub_(coarse), coarse:
        gain = _nearby(change * band) / (_nearby(band * band) + 1e-6)
        change.addcmul_(_spread(gain - gain.clamp(0, _MOST_RETURNED), change), band, value=-1)
    size = (_nearby(change**2) / (_nearby((variance / deviation).div_(deviation)) + 1e-12)).sqrt()
    return change.mul_(_spread(1 / (1 + (size / _REACH) ** 4), change)).mul_(deviation)


def given_back(residual: Tensor) -> Tensor:
    """What to return of `residual`: its local mean, which keeps the flux, and a little of its coarser part.

    Least squares shrinks faint objects. Near its optimum, contrast is regained at almost no cost in error.
    """
    return _blurred(residual, 1).mul_(_GIVEN_BACK).add_(_spread(_nearby(residual), residual))


def _blurred(image: Tensor, step: int) -> Tensor:
    """By about `step` pixels. Wrapping round is harmless, as a residual has no brightness to carry over."""
    for axis in (0, 1, 0, 1):
        image = image.roll(step, axis).add_(image.roll(-step, axis)).add_(image, alpha=2).div_(4)
    return image


def _nearby(values: Tensor) -> Tensor:
    cells = functional.adaptive_avg_pool2d(values[None, None], (-(-len(values) // _CELL), -(-values.shape[1] // _CELL)))
    return functional.avg_pool2d(functional.pad(cells, [1] * 4, "replicate"), 3, 1)


def _spread(cells: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(cells, tuple(like.shape), mode="bilinear")[0, 0]
