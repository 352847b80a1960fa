"""Takes a physicist's measurements of an input, its result and any reference alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coldpost.errors import ImageError
from coldpost.evaluation.edges import Line, edge_across, profile
from coldpost.evaluation.intervals import NINETY_FIVE, input_error, result_error
from coldpost.evaluation.measurements import MeasuredCurve, Measurements, Quantity
from coldpost.evaluation.noise_power import LEAST_SIDE, Rings
from coldpost.evaluation.others import Other
from coldpost.evaluation.provenance import point_in_file, region_in_file, subject_of
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.fitting.saved import as_saved
from coldpost.images.image import Array, Image, Region
from coldpost.images.spacing import Spacing
from coldpost.notices import Notice

_NAMES = {"other": "other result"}


def measure(
    problem: Problem,
    result: Result | Other,
    spacing: Spacing,
    *,
    other: Other | None = None,
    region: Region | None = None,
    background: Region | None = None,
    line: Line | None = None,
) -> Measurements:
    """`result` counts as its file holds it, and `other` stands beside it.

    The spectrum is the background's, or else the region's.
    """
    check_regions(problem.image, region, background)
    bench = _Bench(problem, result, other, spacing)
    if region:
        bench.statistics(region, "region", "")
    if background:
        bench.statistics(background, "background", "background_")
    if region and background:
        bench.contrast(region, background)
    if flat := background or region:
        bench.spectrum(flat, "background" if background else "region")
    if line:
        bench.profile(line)
        bench.edge(line)
    notes = *bench.notes, *result.warnings, *(other.warnings if other else ())
    return Measurements(
        spacing, bench.quantities, bench.curves, notes, subject=subject_of(problem.image, result, other)
    )


def check_regions(image: Image, region: Region | None, background: Region | None) -> None:
    rows, columns = image.pixels.shape
    for name, each in ("region", region), ("background", background):
        if each is None:
            continue
        if min(each) < 0 or each.top + each.height > rows or each.left + each.width > columns:
            raise ImageError(f"The {name} does not lie inside the image of {rows}x{columns} pixels.")
        if each.height * each.width - (0 if image.padding is None else image.padding[each.slices].sum()) < 2:
            raise ImageError(f"The {name} needs at least two pixels that are not padding.")
    if region and region == background:
        raise ImageError("The region and the background are the same pixels.")


class _Bench:
    """The pictures in the image's units, with NaN for padding, and what has been measured of them so far."""

    def __init__(self, problem: Problem, result: Result | Other, other: Other | None, spacing: Spacing) -> None:
        self.quantities: dict[str, Quantity] = {}
        self.curves: dict[str, MeasuredCurve] = {}
        self.notes: list[Notice] = []
        image, reference = problem.image, problem.reference
        self._image, self._spacing, self._unit = image, spacing, image.units
        self._frequency = f"cycles/{spacing.unit}"
        self._fit = result if isinstance(result, Result) else None  # another method has no error bars
        estimate = as_saved(result.mean, image) if isinstance(result, Result) else result.pixels
        assert estimate is not None
        self._noise, self._brightness = (self._fit.noise, estimate) if self._fit else (problem.noise, image.pixels)
        self._valid = np.isfinite(estimate)
        stored = {
            "input": image.pixels,
            "result": estimate,
            "other": other.pixels if other else None,
            "reference": reference.pixels if reference else None,
        }
        for each in image, reference:
            if each is not None and each.padding is not None:
                self._valid &= ~each.padding
        self._pictures = {
            name: np.where(self._valid, image.in_units(values), np.nan)
            for name, values in stored.items()
            if values is not None
        }
        self._slopes = abs(image.slope_at(self._brightness))
        if image.nonlinearity:
            self._note(
                "nonlinear-values",
                f"The file's values are {image.nonlinearity}, and are measured as they are. "
                "A detector's MTF and noise spectrum are defined on values that are proportional to intensity.",
            )

    def statistics(self, region: Region, name: str, prefix: str) -> None:
        weights = self._weights(region, name)
        values = {picture: pixels[weights > 0] for picture, pixels in self._pictures.items()}
        self._add(f"{prefix}mean", self._unit, {picture: each.mean() for picture, each in values.items()})
        self._add(f"{prefix}mean_interval", self._unit, self._intervals(weights))
        deviations = {picture: each.std(ddof=1) for picture, each in values.items()}
        assumed = np.sqrt(np.mean((self._noise.total_map(self._brightness) * self._slopes)[weights > 0] ** 2))
        self._add(f"{prefix}std", self._unit, deviations | {"assumed": assumed})
        self._note("place", f"{name.capitalize()}: {region_in_file(self._image, region)}.")

    def contrast(self, region: Region, background: Region) -> None:
        """The region's mean less the background's, and its size over the background's standard deviation."""
        weights = self._weights(region, "region") - self._weights(background, "background")
        contrasts = {name: np.nansum(weights * pixels) for name, pixels in self._pictures.items()}
        deviations = self.quantities["background_std"]._asdict()
        self._add("contrast", self._unit, contrasts)
        self._add("contrast_interval", self._unit, self._intervals(weights))
        self._add(
            "cnr", "", {name: abs(each) / deviations[name] for name, each in contrasts.items() if deviations[name]}
        )

    def spectrum(self, flat: Region, name: str) -> None:
        if min(flat[2:]) < LEAST_SIDE or not self._valid[flat.slices].all():
            self._note(
                "no-spectrum", f"For a noise power spectrum, the {name} needs {LEAST_SIDE} px a side and no padding."
            )
            return
        rings, noise = Rings(flat[2:], self._spacing), self._noise
        variance = np.mean(np.square((noise.deviation_map(self._brightness) * self._slopes)[flat.slices]))
        powers = {name: rings.measured(each[flat.slices]) for name, each in self._pictures.items()}
        powers["assumed"] = rings.assumed(noise.power, float(variance))
        unit = f"{self._unit or 'value'}² {self._spacing.unit}²"
        self.curves["nps"] = MeasuredCurve(self._frequency, unit, rings.frequencies, powers)
        noisy = {name: power for name, power in powers.items() if power.max() > 1e-12 * powers["assumed"].max()}
        peaks = {name: rings.peak(power) for name, power in noisy.items() if np.ptp(power) > 0.01 * power.max()}
        self._add("nps_peak", self._frequency, peaks)
        self._add("nps_mean", self._frequency, {name: rings.mean(power) for name, power in noisy.items()})
        self._note("place", f"The spectrum is the {name}'s. Any anatomy there counts as noise.")

    def profile(self, line: Line) -> None:
        points, box = line.points, line.box(self._valid.shape)
        distances = np.linalg.norm((points - points[0]) * (self._spacing.down, self._spacing.across), axis=1)
        values, band = {name: profile(each, points) for name, each in self._pictures.items()}, None
        if self._fit:
            error = result_error(self._fit, box, lambda sample: profile(sample, points - box[:2]))
            band = NINETY_FIVE * profile(self._slopes, points) * error
        self.curves["profile"] = MeasuredCurve(self._spacing.unit, self._unit or "value", distances, values, band)
        start, stop = (point_in_file(self._image, *end) for end in line.ends)
        self._note("place", f"Line: from {start} to {stop}.")

    def edge(self, line: Line) -> None:
        found = {name: edge_across(each, line, self._spacing) for name, each in self._pictures.items()}
        edges = {name: edge for name, edge in found.items() if edge is not None}
        if missing := [_NAMES.get(name, name) for name in found if name not in edges]:
            self._note(
                "no-edge",
                f"The line crosses no single clear edge in the {' or the '.join(missing)}. For a width and an MTF, "
                "it must cross one step of three times the noise squarely, with a flat stretch on each side.",
            )
        if any(edge.is_undersampled for edge in edges.values()):
            self._note(
                "edge-along-grid",
                "The line crosses a sharp edge that runs along the pixel grid, so its shape between pixels is "
                "taken as Gaussian. A slant of 3° or more would measure it.",
            )
        if edges:
            self._add("edge_width", self._spacing.unit, {name: edge.width for name, edge in edges.items()})
            for level in 50, 10:
                at_level = {name: edge.frequency_at(level / 100) for name, edge in edges.items()}
                self._add(f"mtf{level}", self._frequency, at_level)
            frequencies = next(iter(edges.values())).frequencies
            self.curves["mtf"] = MeasuredCurve(
                self._frequency, "MTF", frequencies, {name: edges[name].mtf for name in edges}
            )

    def _weights(self, region: Region, name: str) -> Array:
        """The weights that average over the region's pixels, without its padding."""
        weights = np.zeros(self._valid.shape)
        weights[region.slices] = self._valid[region.slices]
        if weights.sum() < 2:
            raise ImageError(f"The {name} lies where the reference has no picture.")
        return np.asarray(weights / weights.sum())

    def _intervals(self, weights: Array) -> dict[str, Any]:
        """Half of the 95% interval of a weighted sum. The result's adds what was removed, which may be a lesion."""
        of_stored = weights * self._slopes
        of_input = {"input": NINETY_FIVE * input_error(self._noise, self._brightness, of_stored)}
        if self._fit is None:
            return of_input
        (top, bottom), (left, right) = ((each.min(), each.max() + 1) for each in np.nonzero(weights))
        box = Region.of((top, left, bottom - top, right - left))
        spread = result_error(self._fit, box, lambda sample: np.nansum(of_stored[box.slices] * sample))
        removed = np.nansum(weights * (self._pictures["input"] - self._pictures["result"]))
        return of_input | {"result": NINETY_FIVE * spread + abs(removed)}

    def _note(self, code: str, sentence: str) -> None:
        self.notes.append(Notice(code, sentence))

    def _add(self, name: str, unit: str, values: Mapping[str, Any]) -> None:
        known = {picture: float(value) for picture, value in values.items() if value is not None}
        self.quantities[name] = Quantity(unit, **known)
