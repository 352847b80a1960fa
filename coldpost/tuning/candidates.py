"""One step of Bayesian optimisation: from the observations to the next points."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import scipy
from scipy import ndimage

from coldpost.deferred import Tensor, enable_grad, torch
from coldpost.images.image import Array
from coldpost.tuning.acquisition import ACQUISITIONS

if TYPE_CHECKING:
    from coldpost.tuning.surrogate import Surrogate
from coldpost.tuning.warp import Warp

GRID = 41
MOST_CANDIDATES = 4
LEAST_DISTANCE = 0.036  # from a point that is already observed or chosen; more than a cell's diagonal
_CORNERS, _CORNER = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]), 0.25
_UNINFORMED = 0.75  # of the prior's deviation, above which the mean is mostly the prior's guess

Merit = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Surface:
    """The GP after one step, in the score's units, on (GRID, GRID) cells over the box; rows follow the second axis.

    A cell shows the GP at its centre, or at the trial that lies in it.
    """

    mean: Array = field(repr=False)
    """The expected score, as the median of the GP's belief. NaN where no trial is near enough to inform it."""
    deviation: Array = field(repr=False)
    """The GP's own standard deviation, whose scale is the score's for the better half of the scores: see `Warp`."""
    acquisition: Array = field(repr=False)
    """The expected improvement, or the upper confidence bound. It is at its lowest where the search will not go."""


@enable_grad()
def propose(points: Array, scores: Array, acquisition: str, published: bool) -> tuple[Surface, list[Array]]:
    """The surfaces, and up to four points to try next. Points are in the unit square."""
    warp = Warp() if published else Warp.fitted(scores)
    from coldpost.tuning.surrogate import Surrogate  # noqa: PLC0415  (only a search waits for GPyTorch)

    surrogate = Surrogate(torch.tensor(points), torch.tensor(warp.apply(scores)), published)
    acquire, best = ACQUISITIONS[acquisition], float(scores.max())

    cells = _cells(points)
    moments = surrogate(torch.tensor(cells))
    mean, deviation, merit = (each.numpy().reshape(GRID, GRID) for each in (*moments, acquire(*moments, best)))
    surface = Surface(warp.undo(mean), deviation, np.exp(merit) if acquisition == "ei" else warp.undo(merit))
    if published:
        return surface, _local_maxima(lambda at: acquire(*surrogate(at), best), points, cells, merit, surface)
    # The GP knows least in the corners, but a trial there tells it least about the rest.
    is_open = (_distances(cells, _CORNERS) > _CORNER) | (_distances(cells, points[[scores.argmax()]]) < _CORNER)
    surface = replace(
        surface,
        mean=np.where(deviation > _UNINFORMED * surrogate.prior_deviation, np.nan, surface.mean),
        acquisition=np.where(is_open.reshape(GRID, GRID), surface.acquisition, surface.acquisition.min()),
    )
    return surface, _believed_batch(surrogate, lambda at: acquire(*surrogate(at), best), points, cells[is_open])


def _believed_batch(surrogate: "Surrogate", merit_at: Merit, points: Array, cells: Array) -> list[Array]:
    """Kriging believer (Ginsbourger et al. 2010): each is the best if those before it score as expected."""
    chosen: list[Array] = []
    while len(chosen) < MOST_CANDIDATES:
        cells = cells[_distances(cells, np.vstack([points, *chosen])) > LEAST_DISTANCE]
        if not len(cells):
            break
        chosen.append(cells[int(merit_at(torch.tensor(cells)).argmax())])
        surrogate.believe(torch.tensor(chosen[-1]))
    return chosen


def _local_maxima(merit_at: Merit, points: Array, cells: Array, merit: Array, surface: Surface) -> list[Array]:
    """The acquisition's local maxima, as in the paper. `merit` is `merit_at` the cells."""
    unit = float(merit.max() - np.median(merit)) or 1.0

    def descent(point: Array) -> tuple[float, Array]:
        at = torch.tensor(point[None], requires_grad=True)
        loss = (merit.max() - merit_at(at).sum()) / unit
        return loss.item(), torch.autograd.grad(loss, at)[0][0].numpy()

    def is_new(point: Array) -> bool:
        return bool(_distances(point[None], np.vstack([points, *chosen]))[0] > LEAST_DISTANCE)

    ranked = np.argsort(-merit.ravel(), kind="stable")
    is_worthwhile = surface.acquisition > surface.acquisition.min() + np.ptp(surface.acquisition) / 1000
    is_peak = (merit == ndimage.maximum_filter(merit, 5)) & is_worthwhile
    chosen: list[Array] = []
    for start in cells[ranked[is_peak.ravel()[ranked]]][: 2 * MOST_CANDIDATES]:
        point = scipy.optimize.minimize(descent, start, jac=True, bounds=[(0, 1)] * 2, options={"maxiter": 15}).x
        if len(chosen) < MOST_CANDIDATES and is_new(point):
            chosen.append(point)
    return chosen or [next(point for point in cells[ranked] if is_new(point))]


def _distances(cells: Array, points: Array) -> Array:
    """Each cell's distance from the nearest of `points`."""
    return np.linalg.norm(cells[:, None] - points, axis=2).min(1, initial=np.inf)


def _cells(points: Array) -> Array:
    """(GRID², 2): where each cell is evaluated."""
    cells = np.stack(np.meshgrid(*[np.linspace(0, 1, GRID)] * 2), -1)
    indices = np.rint(points * (GRID - 1)).astype(int)
    inside = ((indices >= 0) & (indices < GRID)).all(1)
    cells[indices[inside, 1], indices[inside, 0]] = points[inside]
    return cells.reshape(-1, 2)
