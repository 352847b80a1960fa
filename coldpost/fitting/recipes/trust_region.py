"""How much of a fit's change is kept, and how much of what was removed goes back.

A recorrupted fit learns the gain 1 − S(f)/P(f), for the assumed noise spectrum S and the image's own
P. Any error in S therefore moves the estimate along what was removed, and where S exceeds P it
inverts the image. So, band by band and place by place, the change may not remove more of the same,
and may give back only a little.
"""

from torch import Tensor
from torch.nn import functional

_CELL = 32  # pixels; "nearby" is three cells a side
_MOST_RETURNED = 0.04  # the share of what the prior removed that a fit may give back
# By band: the largest share, and the ratio of error to coarse residual that gives half of it. They were fitted to
# benchmarks.faint and benchmarks.lesions, for the least rise in error on the others.
_FEEDBACK = (1.0, 14), (0.8, 120)


def without_inversion(change: Tensor, residual: Tensor, deviation: Tensor) -> Tensor:
    """The part of `change` to keep.

    All are (rows, columns). `residual` is what the prior removed, and `deviation` the noise's. To
    spare memory, `change` and `residual` are overwritten.
    """
    change, residual = change.div_(deviation), residual.div_(deviation)
    middle = _blurred(residual, 1)
    coarse = _blurred(middle, 2)
    for band in residual.sub_(middle), middle.sub_(coarse), coarse:
        gain = _nearby(change * band) / (_nearby(band * band) + 1e-6)
        change.addcmul_(_spread(gain - gain.clamp(0, _MOST_RETURNED), change), band, value=-1)
    return change.mul_(deviation)


def residual_feedback(residual: Tensor, variance: Tensor, deviation: Tensor) -> Tensor:
    """What to return of `residual`: its local mean, which keeps the flux, and a share of its coarser bands.

    Least squares shrinks faint objects. Where a band of the residual is faint beside the estimate's expected error
    `variance`, as the coarse one is in CT, to return it costs next to nothing and restores their contrast. The share is
    the same everywhere, so what returns of the noise is an even mottle, not isolated spots.
    """
    middle = _blurred(residual, 1)
    coarse = _blurred(middle, 2)
    is_valid = residual != 0
    cells = functional.avg_pool2d((variance / deviation**2 * is_valid)[None], _CELL, ceil_mode=True)
    error = float(cells.quantile(0.8))  # of the anatomy, however much air lies around it
    noise = float((coarse / deviation)[is_valid].square().mean().nan_to_num())
    of_coarse, of_middle = (most * error**3 / (error**3 + (half * noise) ** 3 + 1e-30) for most, half in _FEEDBACK)
    feedback = coarse.mul_(of_coarse).lerp_(middle, of_middle)
    return feedback.add_(_spread(_nearby(residual - feedback), residual))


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
