"""Residual feedback: how much of what was removed goes back, to keep the flux and the contrast of faint objects."""

from coldpost.deferred import Tensor, functional

_CELL = 32  # pixels
_FAINT = 0.022  # of the expected squared error; a coarse band with less power returns whole


def residual_feedback(residual: Tensor, variance: Tensor, deviation: Tensor) -> Tensor:
    """What to return of `residual`, given the estimate's expected `variance` and the noise's `deviation`.

    All are (rows, columns). A network keeps some faint objects and drops others. The residual's coarse band holds those
    that it dropped, and returns as far as it is faint beside the expected error: much in a liver, and none on a flat
    phantom. The share is the same everywhere, so what returns of the noise is an even mottle, not isolated spots.
    """
    coarse, is_valid = blurred(blurred(residual, 1), 2), residual != 0
    error, noise = ((each / deviation**2)[is_valid].sum() for each in (variance, coarse**2))
    return coarse.mul_((_FAINT * error / (noise + 1e-30)).clamp(max=1) ** 2)


def lost_flux(residual: Tensor) -> Tensor:
    """The mean of `residual` over some 100 px. Under skewed noise a network's estimate is biased by that much."""
    rows, columns = residual.shape
    cells = functional.adaptive_avg_pool2d(residual[None, None], (-(-rows // _CELL), -(-columns // _CELL)))
    nearby = functional.avg_pool2d(functional.pad(cells, [1] * 4, "replicate"), 3, 1)
    return functional.interpolate(nearby, (rows, columns), mode="bilinear")[0, 0]


def blurred(image: Tensor, step: int) -> Tensor:
    """Blur by about `step` pixels. Wrapping round is harmless, as a residual has no brightness to carry over."""
    for axis in (0, 1, 0, 1):
        image = image.roll(step, axis).add_(image.roll(-step, axis)).add_(image, alpha=2).div_(4)
    return image
