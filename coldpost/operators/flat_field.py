"""From a detector's counts to line integrals, by Beer and Lambert's law."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from coldpost.errors import ImageError
from coldpost.images.companions import Sinogram
from coldpost.images.image import Array, as_array, from_samples, not_blank
from coldpost.images.projections import read_row
from coldpost.images.series import SeriesFile


@dataclass(frozen=True, eq=False)
class RawScan:
    """An instrument's files. Flats and darks that are given take the place of those in an HDF5 file."""

    name: str
    projections: tuple[SeriesFile, ...]
    flats: tuple[SeriesFile, ...] = ()
    darks: tuple[SeriesFile, ...] = ()
    row: int | None = None

    def sinogram(self) -> Sinogram:
        """Line integrals, or without flats the counts, which the air beside the object will normalise."""
        row, counts, flats, darks, degrees = read_row(self.projections, self.row)
        flats, darks = (
            read_row(given, row).projections if given else held
            for held, given in ((flats, self.flats), (darks, self.darks))
        )
        if flats is not None:
            counts = line_integrals(counts, flats, darks)
        elif darks is not None:
            counts = np.maximum(counts - _mean_frame(darks, "darks", counts.shape[1:]), 0)
        used = " and ".join(
            f"{len(each)} {kind}{'s' * (len(each) > 1)}"
            for kind, each in (("flat", flats), ("dark", darks))
            if each is not None
        )
        notice = f"It is row {row} of {len(counts)} projections" + (f", with {used}." if used else ".")
        return Sinogram(not_blank(from_samples(counts, f"{self.name}.row{row}.tif", "tiff", [notice])), degrees)


def line_integrals(projections: ArrayLike, flats: ArrayLike, darks: ArrayLike | None = None) -> Array:
    """−log((projections − dark) / (flat − dark)), with the means of the flats and of the darks.

    Args:
        projections: Counts, (views, bins) or (views, rows, bins).
        flats: Counts without the object: one frame of the shape of a view, or a stack of them.
        darks: Counts without the beam, likewise.

    Returns:
        float32, of the shape of `projections`. It is NaN where a count or the flat is not above the dark.

    Example:
        >>> sinogram = coldpost.line_integrals(projections, flats, darks)[:, 67]
        >>> result = coldpost.restore(sinogram, coldpost.operators.Radon(angles))
    """
    counts = _counts(projections, "projections")
    if counts.ndim not in (2, 3):
        raise ImageError(f"The projections must be (views, bins) or (views, rows, bins), not {counts.shape}.")
    dark = np.float32(0) if darks is None else _mean_frame(darks, "darks", counts.shape[1:])
    beam = _mean_frame(flats, "flats", counts.shape[1:]) - dark
    if np.mean(beam > 0) < 0.5:
        raise ImageError("The flats are no brighter than the darks. Were the two swapped?")
    transmission = np.subtract(counts, dark, dtype=np.float32)
    transmission /= np.where(beam > 0, beam, np.float32(np.nan))
    transmission[~(transmission > 0)] = np.nan
    return np.negative(np.log(transmission, out=transmission), out=transmission)


def _counts(values: ArrayLike, role: str) -> Array:
    if (counts := as_array(values, role)).dtype.kind not in "uif" or not counts.size:
        raise ImageError(f"The {role} must hold real numbers, not {counts.size} of type {counts.dtype}.")
    return counts


def _mean_frame(values: ArrayLike, role: str, view: tuple[int, ...]) -> Array:
    frames = _counts(values, role)
    if view not in (frames.shape, frames.shape[1:]):
        raise ImageError(f"The {role} have the shape {frames.shape}, which does not go with views of {view}.")
    return frames.reshape(-1, *view).mean(0, dtype=float).astype(np.float32)
