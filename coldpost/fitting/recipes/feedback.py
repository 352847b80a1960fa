"""Residual feedback: how much of what was removed goes back, to keep the contrast of faint objects."""

from torch import Tensor
from torch.nn import functional

_CELL = 32  # pixels; "nearby" is three cells a side
# By band: the largest share, and the ratio of error to coarse residual that gives half of it. They were fitted to
# benchmarks.faint and benchmarks.lesions, for the least rise in error on the others.
_FEEDBACK = (1.0, 35), (0.8, 200)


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
