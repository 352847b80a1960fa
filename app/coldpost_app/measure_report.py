"""Measurements as a self-contained HTML report."""

from html import escape
from typing import Any

from bokeh.layouts import row

from coldpost.figures.cell import table_html
from coldpost.fitting.presets import label_of
from coldpost.images.display import Display
from coldpost.images.image import Region
from coldpost.jobs.run import Run
from coldpost_app import reports
from coldpost_app.plots.maps import Scale
from coldpost_app.plots.measured import MeasuredPlot, Outlines, circle, measured_rows, other_title, path_of, with_lesion
from coldpost_app.plots.pictures import Picture, Viewport
from coldpost_app.state.measuring import Marks, Measured

LEGEND = (
    "± is a 95% interval. CNR is the contrast over the background's SD. Assumed is the noise that the fit was given. "
    "The denoiser is not linear, so these figures hold for this place, contrast and dose."
)


def measure_report(run: Run[Any], measured: Measured, marks: Marks, scale: Scale) -> bytes:
    (result, found, other), image = measured, run.work.problems[0].cropped.image
    viewport, whole = Viewport(), Region(0, 0, *image.pixels.shape)
    viewport.frame(whole, Display.of(image))
    paths = {name: path_of(mark) for name, mark in marks._asdict().items() if mark}
    arrays = [image.pixels, result.mean]
    if survival := found.survival:
        arrays, lesion = with_lesion(image.pixels, result.mean, survival), survival.lesion
        paths["lesion"] = circle(lesion.row, lesion.column, 1.5 * lesion.diameter, found.spacing)
    shown = dict(zip(("Input", "Denoised"), arrays, strict=True))
    if other and other.pixels is not None:
        shown[other_title(survival)] = other.pixels
    side = min(520, 1320 // len(shown))
    pictures = [Picture(viewport, title, "ctrl", width=side, height=side + 20) for title in shown]
    for picture, values in zip(pictures, shown.values(), strict=True):
        picture.set_scale(scale, image.units)
        picture.show(values, whole, image.slope, image.intercept)
    Outlines(*pictures).show(**paths)
    plots = {name: MeasuredPlot(name, width=440, height=320) for name in found.curves}
    for name, plot in plots.items():
        plot.show(found.curves[name])
    facts = f"{label_of(result.settings)}, at strength {result.strength:g}.", f"Pixel size: {found.spacing}."
    warnings = result.warnings + (other.warnings if other else ())
    notes = [f"Other: {other.name}."] if other else []
    notes += [note for note in found.notes if note not in warnings]
    return reports.page(
        "Measurements",
        run,
        [
            reports.warnings_html(warnings),
            table_html(*measured_rows(found)),
            f"<p>{escape(' '.join([*facts, *notes, LEGEND]))}</p>",
            *([row(*(plot.figure for plot in plots.values()))] if plots else []),
            row(*(picture.figure for picture in pictures)),
        ],
    )
