"""From a detector's counts to line integrals, by Beer and Lambert's law."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from coldpost.errors import ImageError
from coldpost.images.image import Array, as_array, from_samples, not_blank
from coldpost.images.scans.companions import Sinogram
from coldpost.images.scans.projections import Roles, by_role, read_row
from coldpost.images.series.folders import files_at
from coldpost.images.series.series import SeriesFile
from coldpost.notices import Notice


@dataclass(frozen=True, eq=False)
class RawScan:
    """An instrument's files. Flats and darks that are given take the place of any that come with the projections."""

    name: str
    projections: tuple[SeriesFile, ...]
    flats: tuple[SeriesFile, ...] = ()
    darks: tuple[SeriesFile, ...] = ()
    row: int | None = None

    @classmethod
    def at(cls, path: Path, flats: Path | None = None, darks: Path | None = None) -> "RawScan":
        """Each path is a file, a folder or a zip file."""
        name = path.resolve().name if os.path.isdir(path) else path.stem  # noqa: PTH112
        return cls(name, files_at(path), files_at(flats), files_at(darks))

    def sinogram_of(self, row: int | None) -> Sinogram:
        return replace(self, row=row).sinogram()

    def sinogram(self) -> Sinogram:
        """Line integrals, or without flats the counts, which the air beside the object will normalise."""
        files = self._by_role()
        read = read_row(files.projections, self.row)
        counts, flats, darks = read.projections, read.flats, read.darks
        if files.flats:
            given = read_row(files.flats, read.row, read.is_horizontal)
            flats = given.projections if given.flats is None else given.flats
        if files.darks:
            given = read_row(files.darks, read.row, read.is_horizontal)
            darks = given.projections if given.darks is None else given.darks
        used = " and ".join(
            _counted(each, kind) for kind, each in (("flat", flats), ("dark", darks)) if each is not None
        )
        flats, darks = (
            each if each is None or each.ndim else np.full(counts.shape[1], each) for each in (flats, darks)
        )
        if flats is not None:
            counts = line_integrals(counts, flats, darks)
        elif darks is not None:
            counts = np.maximum(counts - _mean_frame(darks, "darks", counts.shape[1:]), 0)
        line = "column" if read.is_horizontal else "row"
        notice = f"It is {line} {read.row} of {len(counts)} projections" + (f", with {used}." if used else ".")
        image = from_samples(
            counts, f"{self.name}.row{read.row}.tif", "tiff", [*read.notices, Notice("one-row", notice)]
        )
        return Sinogram(not_blank(image), read.degrees)

    def _by_role(self) -> Roles:
        """Any of the three may name a folder that holds them all."""
        flats, darks = by_role(self.flats).flats or list(self.flats), by_role(self.darks).darks or list(self.darks)
        taken = {_identity(file) for file in flats + darks}
        beside = by_role([file for file in self.projections if _identity(file) not in taken])
        if not beside.projections:
            raise ImageError(f"Every file of {self.name} is given or named as a flat or a dark. Give those apart.")
        return Roles(beside.projections, flats or beside.flats, darks or beside.darks)


def _identity(file: SeriesFile) -> object:
    return os.path.realpath(file.path) if file.path else (file.name, file.data)


def _counted(frames: Array, kind: str) -> str:
    return f"{len(frames)} {kind}{'s' * (len(frames) > 1)}" if frames.ndim else f"a {kind} of {frames:g} counts"


def line_integrals(projections: ArrayLike, flats: ArrayLike, darks: ArrayLike | None = None) -> Array:
    """−log((projections − dark) / (flat − dark)), with the means of the flats and of the darks.

    Args:
        projections: Counts, (views, bins) or (views, rows, bins).
        flats: Counts without the object: one frame of the shape of a view, or a stack of them.
        darks: Counts without the beam, likewise.

    Returns:
        float32, of the shape of `projections`. It is NaN where a count or the flat is not above the dark.

    Example:
        >>> sinogram = coldpost.line_integrals(projections, flats, darks)[:, 5]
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
