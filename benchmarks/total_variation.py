"""The rival in CT: total variation from PyProximal."""

from collections.abc import Callable

import astra
import numpy as np
import pylops
import pyproximal
import torch
from pyproximal.optimization.primaldual import PrimalDual

from coldpost.images.image import Array
from coldpost.operators import Radon
from coldpost.operators.solver.least_squares import adjoint_of

_STEP = 3e-3  # the primal step, times the weight as a share of the peak; the quickest on the chest's sinograms


def own_projector(operator: Radon, bins: int) -> pylops.LinearOperator:
    """coldpost's, which is several times as quick as ASTRA's on a CPU, and also has fans."""
    forward = operator.on((bins, bins), torch.device("cpu"))
    back, views = adjoint_of(forward, (bins, bins), torch.device("cpu")), len(operator.angles)

    def flat(apply: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[Array], Array]:
        return lambda values: apply(torch.tensor(values, dtype=torch.float32).view(-1, bins)).numpy().ravel()

    return pylops.FunctionOperator(flat(forward), flat(back), views * bins, bins**2, dtype="float32")


def astra_projector(operator: Radon, bins: int) -> pylops.LinearOperator:
    """Joseph's, on the CPU, in scikit-image's geometry: the axis is at pixel and bin `bins` // 2."""
    low, high = -(bins // 2) - 0.5, bins - bins // 2 - 0.5
    rays = astra.create_proj_geom("parallel", 1.0, bins, np.radians(operator.angles))
    rays, grid = (
        astra.geom_postalignment(rays, (low + high) / 2),
        astra.create_vol_geom(bins, bins, low, high, -high, -low),
    )
    matrix = astra.OpTomo(astra.create_projector("linear", rays, grid))
    return pylops.FunctionOperator(matrix.matvec, matrix.rmatvec, *matrix.shape, dtype="float32")


def total_variation(
    projector: pylops.LinearOperator,
    views: Array,
    start: Array,
    weight: float,
    steps: int = 250,
    watch: Callable[[Array], object] = lambda _: None,
) -> Array:
    """Minimise ½‖A x − y‖² / ‖A‖² + weight · TV(x) over x ≥ 0, by Chambolle and Pock's iteration from `start`.

    NaN in `views` is left out. `watch` is shown the image after each step.
    """
    known = np.flatnonzero(np.isfinite(views))
    projector = pylops.Restriction(views.size, known, dtype="float32") @ projector
    norm = 1.2 * float(np.linalg.norm(projector @ np.ones(start.size, np.float32))) / len(start)
    slopes = pylops.Gradient(start.shape, kind="forward", dtype="float32")
    terms = [pyproximal.L2(b=np.float32(views.ravel()[known] / norm)), pyproximal.L21(2, sigma=weight * 8**0.5)]
    step = float(_STEP * start.max() / weight)
    image = PrimalDual(
        pyproximal.Box(lower=0),
        pyproximal.VStack(terms, nn=[len(known), 2 * start.size]),
        pylops.VStack([projector / norm, slopes / 8**0.5]),  # each with a norm of 1
        np.float32(start.clip(0).ravel()),
        tau=step,
        mu=0.8 / step,  # the two are large at opposite frequencies, so together their norm is little more
        niter=steps,
        callback=lambda image: watch(image.reshape(start.shape)),
    )
    return image.reshape(start.shape)
