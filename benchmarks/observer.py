"""How much of a faint object's detectability survives, by a channelised Hotelling observer (Myers and Barrett 1987).

Objects lie on a grid in held-out radiographs under white noise. Each picture is denoised with and without them, under
different draws of the noise. With m the difference of the two classes' mean channel outputs and S their mean
covariance, d′² = mᵀS⁻¹m. `observer [best] [bm3d]` adds those two to the default, for the specks.
"""

import sys
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import coldpost
from benchmarks.data import held_out_pictures
from coldpost.evaluation import metrics
from coldpost.images.image import Array

LEVEL = 0.03

Denoiser = Callable[[Array], tuple[Array, Array | None]]
"""Gives an estimate and, if it has one, its expected error."""


class Target(NamedTuple):
    profile: Callable[[Array], Array]
    """In deviations of the noise, by the distance from its centre."""
    scale: int
    """Of the grid of 32 px, the square of 25 px and the channels' width of 6 px."""


TARGETS = {
    "specks": Target(lambda distance: 2.5 * 0.5 ** ((distance / 1.25) ** 2), 1),
    "discs": Target(lambda distance: 1.25 * (4.5 - distance).clip(0, 1), 2),
}


def detectability(present: Array, absent: Array, scale: int) -> float:
    """d′ from squares of (places, side, side), through Laguerre-Gauss channels of order 0 to 4."""
    radius = 2 * np.pi * (distances(present.shape[1]) / (6 * scale)) ** 2
    channels = np.array([np.exp(-radius / 2) * special.eval_laguerre(order, radius) for order in range(5)])
    outputs = [np.tensordot(each - each.mean((1, 2), keepdims=True), channels.T, 2) for each in (present, absent)]
    difference, covariance = outputs[0].mean(0) - outputs[1].mean(0), sum(np.cov(each.T) for each in outputs) / 2
    return float(np.sqrt(difference @ np.linalg.solve(covariance, difference)))


def distances(side: int) -> Array:
    return np.hypot(*(np.indices((side, side)) - side // 2))


def measure(denoise: Denoiser, target: Target, pictures: list[Array]) -> dict[str, float]:
    rng, cell, side = np.random.default_rng(0), 32 * target.scale, 24 * target.scale + 1
    shape, found = LEVEL * target.profile(distances(cell)), []
    square = slice(cell // 2 - side // 2, cell // 2 + side // 2 + 1)
    for picture in pictures:
        rows, columns = np.array(picture.shape) // cell
        absent = picture[: rows * cell, : columns * cell]
        present = absent + np.tile(shape, (rows, columns))
        noisy = [each + rng.normal(0, LEVEL, each.shape) for each in (present, absent)]
        (mean, std), (without, _) = map(denoise, noisy)
        maps = np.array([*noisy, mean, without, mean - present, np.nan * mean if std is None else std])
        found.append(maps.reshape(-1, rows, cell, columns, cell).swapaxes(2, 3).reshape(len(maps), -1, cell, cell))
    cells = np.concatenate(found, 1)
    given, kept = (detectability(*pair[..., square, square], target.scale) for pair in (cells[:2], cells[2:4]))
    error, std = cells[4:, :, shape > shape.max() / 2]
    coverage = metrics.coverage(std, error) if np.isfinite(std).all() else np.nan
    return {"places": cells.shape[1], "input's d′": given, "kept": kept / given, "coverage": coverage}


def radiographs(count: int) -> list[Array]:
    pictures = [pixels for kind, pixels in held_out_pictures() if kind in ("chests", "radiographs")]
    return list(islice(pictures, 0, None, len(pictures) // count))[:count]


def default(noisy: Array, preset: str = "fast") -> tuple[Array, Array]:
    result = coldpost.denoise(noisy, preset=preset)
    return result.mean, result.std


if __name__ == "__main__":
    methods: dict[str, Denoiser] = {"fast": default}
    if "best" in sys.argv:
        methods["best"] = partial(default, preset="best")
    if "bm3d" in sys.argv:
        from benchmarks.rival import run_bm3d

        methods["BM3D"] = lambda noisy: (run_bm3d(noisy, "mild")[0], None)
    rows = {
        (name, method): measure(denoise, target, radiographs(8 * target.scale + 2))
        for name, target in TARGETS.items()
        for method, denoise in methods.items()
        if name == "specks" or method == "fast"
    }
    print(pd.DataFrame(rows.values(), rows).round(2).to_string())
