"""Discs that can just be found in a noisy liver, and false spots where there are none, beside BM3D.

`faint [FOLDER]` also draws the input, the reference and both results there, in a liver window.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import PIL.Image
from scipy import ndimage

import coldpost
from benchmarks.data import folder
from benchmarks.real_noise import rms
from coldpost.evaluation import metrics
from coldpost.images.image import Array

LEVEL, WIDTH = 60, 160  # HU


class Liver(NamedTuple):
    """In HU. `noisy` and `reference` hold the `planted` discs, and `without` has the same noise and none."""

    name: str
    noisy: Array
    without: Array
    reference: Array
    planted: Array
    discs: Array
    """Row, column, radius and contrast."""
    bm3d: Array
    bm3d_without: Array


def livers() -> Iterator[Liver]:
    for path in sorted((folder() / "faint").glob("*.npz")):
        with np.load(path) as file:
            yield Liver(path.stem, *(file[name].astype(float) for name in Liver._fields[1:]))


def redrawn(liver: Liver) -> Iterator[Liver]:
    """With its noise turned in four ways that no constant was fitted to. BM3D's results do not belong to these."""
    anatomy = liver.reference - liver.planted
    noise = liver.without - anatomy
    for other in noise[::-1], -noise[::-1], noise[::-1, ::-1], -noise[::-1, ::-1]:
        yield liver._replace(noisy=liver.reference + other, without=anatomy + other)


def contrasts(image: Array, radius: float) -> Array:
    """At each pixel, the mean of a disc less that of the ring 2 to 5 px outside it."""
    reach = int(radius) + 5
    distance = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]) - radius
    disc, ring = distance <= 0, (distance >= 2) & (distance <= 5)
    return ndimage.correlate(image, disc / disc.sum() - ring / ring.sum())


def kept(liver: Liver, result: Array, without: Array) -> Array:
    """Each disc's share of its contrast."""
    shares = []
    for row, column, radius, _ in liver.discs:
        found, true = (contrasts(each, radius)[int(row), int(column)] for each in (result - without, liver.planted))
        shares.append(found / true)
    return np.array(shares)


def false_spots(liver: Liver, without: Array) -> int:
    """Places in soft tissue where both the result and its error show half the contrast of a disc of some size."""
    anatomy, spots = liver.reference - liver.planted, np.zeros(without.shape, bool)
    for radius, contrast in np.unique(abs(liver.discs[:, 2:]), axis=0):
        shown, error = (contrasts(each, radius) / contrast for each in (without, without - anatomy))
        spots |= (np.minimum(shown, error) > 0.5) | (np.maximum(shown, error) < -0.5)
    return int(ndimage.label(spots & (anatomy > -300))[1])


def measure(liver: Liver, result: Array, without: Array, std: Array | None = None) -> dict[str, object]:
    error, shares = result - liver.reference, kept(liver, result, without)
    inside = abs(liver.planted) > abs(liver.discs[:, 3]).min() / 2
    return {
        "error": rms(error[liver.reference > -300]),
        "kept": shares.mean(),
        "least_kept": shares.min(),
        "coverage_in_discs": None if std is None else metrics.coverage(std[inside], error[inside]),
        "false_spots": false_spots(liver, without),
    }


if __name__ == "__main__":
    rows = {}
    for liver in livers():
        result, without = coldpost.denoise(liver.noisy), coldpost.denoise(liver.without)
        rows[liver.name, "coldpost"] = measure(liver, result.mean, without.mean, result.std)
        for number, other in enumerate(redrawn(liver), 1):
            found = coldpost.denoise(other.noisy)
            rows[liver.name, f"draw {number}"] = measure(
                other, found.mean, coldpost.denoise(other.without).mean, found.std
            )
        rows[liver.name, "BM3D"] = measure(liver, liver.bm3d, liver.bm3d_without)
        rows[liver.name, "input"] = measure(liver, liver.noisy, liver.without)
        if sys.argv[1:]:
            sheet = 0.5 + (np.block([[liver.noisy, liver.reference], [result.mean, liver.bm3d]]) - LEVEL) / WIDTH
            PIL.Image.fromarray(np.uint8(255 * sheet.clip(0, 1))).save(Path(sys.argv[1]) / f"{liver.name}.png")
    print(pd.DataFrame(rows.values(), rows).astype(float).round(2).to_string())
