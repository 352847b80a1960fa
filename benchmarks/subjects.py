"""Generated subjects that are unlike the training pictures. Each call draws another specimen, from 0 to 1."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import ndimage, spatial, special

from coldpost.images.image import Array


def _coordinates(rng: Generator, side: int, angle: float) -> tuple[Array, Array]:
    """Two axes in pixels, turned by `angle`, shifted, and gently bent as a specimen is."""
    bends = ndimage.gaussian_filter(rng.standard_normal((2, side, side)), (0, 24, 24), mode="wrap")
    rows, columns = np.indices((side, side)) + 1.5 * bends / bends.std() + rng.uniform(0, 100, (2, 1, 1))
    return rows * np.cos(angle) + columns * np.sin(angle), columns * np.cos(angle) - rows * np.sin(angle)


def foam(rng: Generator, side: int = 256) -> Array:
    """Cells of about 14 px with thin walls."""
    seeds = rng.uniform(-14, side + 14, ((side + 28) ** 2 // 14**2, 2))
    distances, nearest = spatial.KDTree(seeds).query(np.indices((side, side)).transpose(1, 2, 0), 2)
    apart = np.linalg.norm(seeds[nearest[..., 0]] - seeds[nearest[..., 1]], axis=-1)
    to_wall = (distances[..., 1] ** 2 - distances[..., 0] ** 2) / (2 * apart)
    return 0.3 + 0.4 * np.exp(-((to_wall / 1.2) ** 2))


def lattice(rng: Generator, side: int = 256) -> Array:
    """Struts in three directions, 9 px apart, at any angle."""
    along, across = _coordinates(rng, side, rng.uniform(0, np.pi))
    phases = (along * np.cos(turn) + across * np.sin(turn) for turn in np.pi / 3 * np.arange(3))
    return 0.3 + 0.4 * np.max([np.exp(-(((phase % 9 - 4.5) / 1.1) ** 2)) for phase in phases], 0)


def weave(rng: Generator, side: int = 256) -> Array:
    """A plain weave of threads 6 px apart, at any angle."""
    warp, weft = (np.pi * each / 6 for each in _coordinates(rng, side, rng.uniform(0, np.pi)))
    is_warp_on_top = special.expit(8 * np.sin(warp) * np.sin(weft))
    return 0.3 + 0.4 * (is_warp_on_top * np.sin(warp) ** 2 + (1 - is_warp_on_top) * np.sin(weft) ** 2)


SUBJECTS: dict[str, Callable[..., Array]] = {"foam": foam, "lattice": lattice, "weave": weave}
