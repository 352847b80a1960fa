"""Beam hardening and scatter, which make long paths seem to attenuate less: y = p − c p², for line integrals p.

An image explains nearly all of p², by cupping, so a restoration fits such data well and is wrong. But no image explains
the rest of p², and the residual holds −c times that rest. A uniform cylinder leaves no such rest.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import fft, ndimage

from coldpost.deferred import Tensor, torch
from coldpost.images.image import Array
from coldpost.notices import Notice
from coldpost.operators.solver.inversion import Bias
from coldpost.operators.solver.least_squares import Map, adjoint_of, conjugate_gradients

_CYCLES = 25  # across the detector; finer detail converges slowly, and adds no certainty
_STEPS = 12
_SIGNIFICANT = 3.5  # standard errors
_LEAST_LOSS = 0.005
_MOST_LOSS = 0.1  # under a broad spectrum, the values' common scale is a convention, and no error


def hardening(
    views: Array, known: Array, estimate: Array, forward: Map, reconstruct: Callable[[Array, Array], Array]
) -> Bias | None:
    """How much too low each pixel of `estimate` is. None unless the `views` show that it is.

    `forward` projects an image, and `reconstruct` is its filtered back-projection of the views that are `known`.
    """
    projected = forward(torch.tensor(estimate)).numpy()
    if not (peak := abs(projected[known]).max(initial=0)):
        return None
    projected, views = projected / peak, views / peak
    slope = np.sum(projected[known] ** 3) / np.sum(projected[known] ** 2)
    curved = projected**2 - slope * projected
    cupping, blurred = reconstruct(curved, known), _blur(known)
    rest = _unexplained(blurred(torch.tensor(curved) - forward(torch.tensor(cupping))), lambda x: blurred(forward(x)))
    residual = blurred(torch.tensor(views - projected)).numpy()
    products, squares = (residual * rest).sum(1, dtype=float), (rest**2).sum(1, dtype=float) + 1e-30
    c = -products.sum() / squares.sum()
    standard_error = np.linalg.norm(products + c * squares) / squares.sum()  # from the scatter between the views
    if (loss := c * slope) < max(_SIGNIFICANT * standard_error * abs(slope), _LEAST_LOSS):
        return None
    said = (
        "Long paths seem to attenuate less, as under beam hardening or scatter, so the values are about "
        f"{loss / (1 + loss):.0%} under a thin layer's, and lowest deep inside. The error bars include that cupping, "
        f"and up to {_MOST_LOSS:.0%} of error in the common scale."
    )
    cupping = ndimage.gaussian_filter(cupping, len(cupping) / 64)  # few views leave streaks, which the estimate lacks
    return Bias(c * peak * cupping + min(loss, _MOST_LOSS) * estimate, Notice("beam-hardening", said))


def _blur(known: Array) -> Map:
    """A Gaussian filter along each view, of the values that are `known`."""
    bins, mask = known.shape[1], torch.tensor(known)
    gain = torch.tensor(np.exp(-((fft.rfftfreq(2 * bins) * bins / _CYCLES) ** 2)), dtype=torch.float32)
    return lambda views: torch.fft.irfft(torch.fft.rfft(views * mask, 2 * bins) * gain)[:, :bins]


def _unexplained(views: Tensor, forward: Map) -> Array:
    """What least squares leave of `views`."""
    back = adjoint_of(forward, (views.shape[1],) * 2, torch.device("cpu"))
    return (views - forward(conjugate_gradients(lambda image: back(forward(image)), back(views), _STEPS))).numpy()
