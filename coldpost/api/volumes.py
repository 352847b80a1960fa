"""`coldpost.restore_rows`."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coldpost.api.arguments import callback
from coldpost.errors import ImageError, SettingsError
from coldpost.fitting.devices import find_device
from coldpost.fitting.posterior import fit
from coldpost.fitting.result import Result
from coldpost.images.image import as_array, as_image
from coldpost.images.scans.companions import Sinogram
from coldpost.jobs.request import Request
from coldpost.jobs.volume import Volume
from coldpost.operators import Operator, as_operator
from coldpost.operators.choice import operator_of, options_in
from coldpost.operators.flat_field import RawScan
from coldpost.options import OperatorOptions

_Path = str | os.PathLike[str]


def restore_rows(
    scan: ArrayLike | _Path,
    operator: Operator | None = None,
    *,
    rows: Iterable[int],
    flats: _Path | None = None,
    darks: _Path | None = None,
    device: str | None = None,
    progress: Callable[[Result], object] | None = None,
    **keywords: Any,
) -> list[Result]:
    """Reconstruct a CT slice from each of some detector rows, all about one axis.

    Args:
        scan: Line integrals, (views, rows, bins). Or the path of raw projections: a folder, a zip file, a stack or
            HDF5, of which one row is in memory at a time.
        operator: A `Radon` or a `FanBeam`. By default a parallel beam at the angles that the file holds.
        rows: The rows, from 0, such as `range(60, 70)`.
        flats: With a path: the file or folder of the frames without the object, unless they lie among the projections.
        darks: Likewise, the frames without the beam.
        progress: Called with each row's result.

    The other arguments are those of `restore`.

    Returns:
        Each row's result, (bins, bins), in attenuation per pixel.

    Example:
        >>> slices = coldpost.restore_rows(integrals, coldpost.operators.Radon(angles), rows=range(7, 9))
        >>> volume = np.stack([each.mean for each in slices])
    """
    report, home, sinogram_of = callback(progress), find_device(device), _reader(scan, flats, darks)
    chosen = list(rows) if isinstance(rows, Iterable) else []
    if not chosen or not all(isinstance(row, int | np.integer) for row in chosen):
        raise SettingsError("rows must list whole numbers, as range(60, 70) does.")

    def request_of(row: int) -> Request:
        sinogram = sinogram_of(row)
        geometry = as_operator(operator) if operator else operator_of(OperatorOptions(**options_in(sinogram)))
        return Request.of_arguments(sinogram.image, geometry, **keywords)

    results = []
    for work in Volume.of(request_of, chosen):
        (result,) = deque(fit(work.problem, work.settings, home), 1)
        report(result)
        results.append(result)
    return results


def _reader(scan: ArrayLike | _Path, flats: _Path | None, darks: _Path | None) -> Callable[[int], Sinogram]:
    if isinstance(scan, str | os.PathLike):
        if not all(isinstance(each, str | os.PathLike | None) for each in (flats, darks)):
            raise SettingsError("With the path of the projections, flats and darks are paths too.")
        return RawScan.at(Path(scan), *(Path(each) if each else None for each in (flats, darks))).sinogram_of
    if flats is not None or darks is not None:
        raise SettingsError("For arrays, give line_integrals(projections, flats, darks) as the scan.")
    views = as_array(scan, "scan")

    def sinogram_of(row: int) -> Sinogram:
        if views.ndim != 3 or not 0 <= row < views.shape[1]:
            raise ImageError(f"The scan must be (views, rows, bins) and have a row {row}, but it is {views.shape}.")
        return Sinogram(as_image(views[:, row], "sinogram"))

    return sinogram_of
