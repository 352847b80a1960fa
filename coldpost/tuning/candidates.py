"""One step of Bayesian optimisation: from the observations to the next points."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage, optimize

from coldpost.tuning.acquisition import ACQUISITIONS
from coldpost.tuning.surrogate import Surrogate

Array = NDArray[Any]

GRID = 41
MOST_CANDIDATES = 4
_LEAST_DISTANCE = 0.03  # from a point that is already observed or chosen


@dataclass(frozen=True, eq=False)
class Surface:
    """The GP after one step, on a (GRID, GRID) lattice over the box; rows follow the second axis."""

    mean: Array = field(repr=False)
    deviation: Array = field(repr=False)
    acquisition: Array = field(repr=False)


def propose(points: Array, scores: Array, acquisition: str, published: bool) -> tuple[Surface, list[Array]]:
    """The surfaces, and up to four local maxima of the acquisition, all in the unit square."""
    surrogate = Surrogate(torch.from_numpy(points), torch.from_numpy(scores), published)
    best = float(scores.max())

    def acquire(at: torch.Tensor) -> torch.Tensor:
        return ACQUISITIONS[acquisition](*surrogate(at), best)

    lattice = np.stack(np.meshgrid(*[np.linspace(0, 1, GRID)] * 2), -1).reshape(-1, 2)
    moments = surrogate(torch.from_numpy(lattice))
    maps = (*moments, ACQUISITIONS[acquisition](*moments, best))
    surface = Surface(*(values.detach().numpy().reshape(GRID, GRID) for values in maps))
    lowest, height = surface.acquisition.min(), np.ptp(surface.acquisition) or 1.0

    def descent(point: Array) -> tuple[float, Array]:
        at = torch.tensor(point[None], requires_grad=True)
        loss = (lowest - acquire(at).sum()) / height
        return loss.item(), torch.autograd.grad(loss, at)[0][0].numpy()

    def is_new(point: Array) -> bool:
        return bool(np.linalg.norm(np.vstack([points, *chosen]) - point, axis=1).min() > _LEAST_DISTANCE)

    ranked = np.argsort(-surface.acquisition.ravel(), kind="stable")
    is_peak = (surface.acquisition == ndimage.maximum_filter(surface.acquisition, 5)) & (
        surface.acquisition > lowest + height / 1000
    )
    chosen: list[Array] = []
    for start in lattice[ranked[is_peak.ravel()[ranked]]][: 2 * MOST_CANDIDATES]:
        point = optimize.minimize(descent, start, jac=True, bounds=[(0, 1)] * 2, options={"maxiter": 15}).x
        if len(chosen) < MOST_CANDIDATES and is_new(point):
            chosen.append(point)
    return surface, chosen or [next(point for point in lattice[ranked] if is_new(point))]
