"""A physicist's measurements of an input, its result and any reference, side by side."""

import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from coldpost.errors import ImageError
from coldpost.evaluation.edges import Line, edge_across, profile
from coldpost.evaluation.intervals import NINETY_FIVE, input_error, result_error
from coldpost.evaluation.lesion import Survival
from coldpost.evaluation.noise_power import LEAST_SIDE, Rings
from coldpost.fitting.presets import label_of
from coldpost.fitting.result import Result
from coldpost.images.image import Array, Image, Region
from coldpost.images.spacing import Spacing


class Quantity(NamedTuple):
    """Each picture's value, or None where it has none. `assumed` is what the fit took the noise to be."""

    unit: str
    input: float | None = None
    result: float | None = None
    reference: float | None = None
    assumed: float | None = None


class Curve(NamedTuple):
    x_label: str
    y_label: str
    x: Array
    y: dict[str, Array]
    """By picture, named as in `Quantity`."""
    band: Array | None = None
    """Half of the 95% interval about the result's values."""


@dataclass(frozen=True)
class Measurements:
    """In the image's units, and in millimetres where the pixels' size is known."""

    spacing: Spacing
    quantities: dict[str, Quantity] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict, repr=False)
    notes: tuple[str, ...] = ()
    """Where each was taken, what could not be measured, and the result's warnings."""
    survival: Survival | None = field(default=None, repr=False)
    subject: str = field(default="", repr=False)
    """What was measured, for a file that stands alone."""

    def __getitem__(self, name: str) -> Quantity:
        return self.quantities[name]

    def with_lesion(self, survival: Survival, unit: str) -> "Measurements":
        row, column, diameter, contrast = survival.lesion
        quantities = {
            "lesion_contrast": Quantity(unit, contrast, contrast * survival.kept),
            "lesion_kept": Quantity("%", 100, 100 * survival.kept),
        }
        note = f"Lesion: a disc of {diameter:g} {self.spacing.unit} at row {row:.0f}, column {column:.0f}."
        return replace(self, quantities=self.quantities | quantities, notes=(note, *self.notes), survival=survival)

    def to_csv(self) -> str:
        """Everything as one long table: the quantities, each curve's points, and the notes."""
        file = io.StringIO()
        columns = ("quantity", "x", "x_unit", *Quantity._fields, "result_interval", "note")
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(self._rows())
        return file.getvalue()

    def _rows(self) -> Iterator[dict[str, Any]]:
        for name, quantity in self.quantities.items():
            yield {"quantity": name, **quantity._asdict()}
        for name, curve in self.curves.items():
            columns = {"x": curve.x, **curve.y} | ({} if curve.band is None else {"result_interval": curve.band})
            for point in zip(*(column.tolist() for column in columns.values()), strict=True):
                named = dict(zip(columns, point, strict=True))
                yield {"quantity": name, "unit": curve.y_label, "x_unit": curve.x_label, **named}
        for note in self.subject, f"Pixel size: {self.spacing}.", *self.notes:
            yield {"quantity": "note", "note": note}


def measure(
    image: Image,
    result: Result,
    reference: Image | None,
    spacing: Spacing,
    *,
    region: Region | None = None,
    background: Region | None = None,
    line: Line | None = None,
) -> Measurements:
    """`reference` is in the stored values of `image`. The spectrum is the background's, or else the region's."""
    check_regions(image, region, background)
    bench = _Bench(image, result, reference, spacing)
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
    settings, frame = result.settings, f", frame {image.frame}" if image.frames > 1 else ""
    subject = (
        f"Of {image.name}{frame}, denoised by the preset {settings.preset} with {label_of(settings)}, "
        f"{result.progress.step} steps, seed {settings.seed} and strength {result.strength:g}."
    )
    return Measurements(spacing, bench.quantities, bench.curves, (*bench.notes, *result.warnings), subject=subject)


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

    def __init__(self, image: Image, result: Result, reference: Image | None, spacing: Spacing) -> None:
        self.quantities: dict[str, Quantity] = {}
        self.curves: dict[str, Curve] = {}
        self.notes: list[str] = []
        self._result, self._spacing, self._unit, self._scale = result, spacing, image.units, abs(image.slope)
        self._frequency = f"cycles/{spacing.unit}"
        self._is_saved_rounded = np.dtype(image.depth).kind != "f"
        self._valid = np.isfinite(result.mean)
        stored = {"input": image.pixels, "result": result.mean} | ({"reference": reference.pixels} if reference else {})
        for each in image, reference:
            if each is not None and each.padding is not None:
                self._valid &= ~each.padding
        self._pictures = {
            name: np.where(self._valid, np.float64(image.slope) * values + image.intercept, np.nan)
            for name, values in stored.items()
        }

    def statistics(self, region: Region, name: str, prefix: str) -> None:
        weights = self._weights(region, name)
        values = {picture: pixels[weights > 0] for picture, pixels in self._pictures.items()}
        self._add(f"{prefix}mean", self._unit, {picture: each.mean() for picture, each in values.items()})
        self._add(f"{prefix}mean_interval", self._unit, self._intervals(weights))
        deviations = {picture: each.std(ddof=1) for picture, each in values.items()}
        assumed = np.sqrt(np.mean(self._result.noise.total_map(self._result.mean)[weights > 0] ** 2)) * self._scale
        self._add(f"{prefix}std", self._unit, deviations | {"assumed": assumed})
        self.notes.append("{}: top {}, left {}, {}x{} px.".format(name.capitalize(), *region))
        rounded = self._scale * np.rint(self._result.mean[weights > 0]).std(ddof=1, dtype=float)
        if self._is_saved_rounded and abs(rounded - deviations["result"]) > 0.03 * deviations["result"]:
            self.notes.append(f"In a file of whole numbers, the result's SD in the {name} becomes {rounded:.3g}.")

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
            self.notes.append(f"For a noise power spectrum, the {name} needs {LEAST_SIDE} px a side and no padding.")
            return
        rings, noise = Rings(flat[2:], self._spacing), self._result.noise
        variance = np.mean(np.square(noise.deviation_map(self._result.mean)[flat.slices] * self._scale, dtype=float))
        powers = {name: rings.measured(each[flat.slices]) for name, each in self._pictures.items()}
        powers["assumed"] = rings.assumed(noise.power, float(variance))
        unit = f"{self._unit or 'value'}² {self._spacing.unit}²"
        self.curves["nps"] = Curve(self._frequency, unit, rings.frequencies, powers)
        noisy = {name: power for name, power in powers.items() if power.max() > 1e-12 * powers["assumed"].max()}
        peaks = {name: rings.peak(power) for name, power in noisy.items() if np.ptp(power) > 0.01 * power.max()}
        self._add("nps_peak", self._frequency, peaks)
        self._add("nps_mean", self._frequency, {name: rings.mean(power) for name, power in noisy.items()})
        self.notes.append(f"The spectrum is the {name}'s. Any anatomy there counts as noise.")

    def profile(self, line: Line) -> None:
        points, box = line.points, line.box(self._valid.shape)
        distances = np.linalg.norm((points - points[0]) * (self._spacing.down, self._spacing.across), axis=1)
        error = result_error(self._result, box, lambda sample: profile(sample, points - box[:2]))
        values = {name: profile(each, points) for name, each in self._pictures.items()}
        self.curves["profile"] = Curve(
            self._spacing.unit, self._unit or "value", distances, values, NINETY_FIVE * self._scale * error
        )
        self.notes.append("Line: from row {:.0f}, column {:.0f} to row {:.0f}, column {:.0f}.".format(*line))

    def edge(self, line: Line) -> None:
        found = {name: edge_across(each, line, self._spacing) for name, each in self._pictures.items()}
        edges = {name: edge for name, edge in found.items() if edge is not None}
        if missing := [name for name in found if name not in edges]:
            self.notes.append(
                f"The line crosses no single clear edge in the {' or the '.join(missing)}. For a width and an MTF, "
                "it must cross one step of three times the noise squarely, with a flat stretch on each side."
            )
        if edges:
            self._add("edge_width", self._spacing.unit, {name: edge.width for name, edge in edges.items()})
            for level in 50, 10:
                at_level = {name: edge.frequency_at(level / 100) for name, edge in edges.items()}
                self._add(f"mtf{level}", self._frequency, at_level)
            frequencies = next(iter(edges.values())).frequencies
            self.curves["mtf"] = Curve(self._frequency, "MTF", frequencies, {name: edges[name].mtf for name in edges})

    def _weights(self, region: Region, name: str) -> Array:
        """Those of the mean over the region's pixels that are picture."""
        weights = np.zeros(self._valid.shape)
        weights[region.slices] = self._valid[region.slices]
        if weights.sum() < 2:
            raise ImageError(f"The {name} lies where the reference has no picture.")
        return np.asarray(weights / weights.sum())

    def _intervals(self, weights: Array) -> dict[str, Any]:
        """Half of the 95% interval of a weighted sum. The result's adds what was removed, which may be a lesion."""
        (top, bottom), (left, right) = ((each.min(), each.max() + 1) for each in np.nonzero(weights))
        box = Region.of((top, left, bottom - top, right - left))
        spread = result_error(self._result, box, lambda sample: np.nansum(weights[box.slices] * sample))
        removed = np.nansum(weights * (self._pictures["input"] - self._pictures["result"]))
        return {
            "input": NINETY_FIVE * self._scale * input_error(self._result, weights),
            "result": NINETY_FIVE * self._scale * spread + abs(removed),
        }

    def _add(self, name: str, unit: str, values: Mapping[str, Any]) -> None:
        known = {picture: float(value) for picture, value in values.items() if value is not None}
        self.quantities[name] = Quantity(unit, **known)
