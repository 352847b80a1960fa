"""Regions, a line and a planted lesion, measured in the input and in the result."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import panel as pn
from bokeh.events import SelectionGeometry, Tap
from bokeh.models import BoxSelectTool, PanTool

from coldpost.errors import ImageError
from coldpost.evaluation.lesion import Lesion, Survival
from coldpost.images.files import shortened, split_name
from coldpost.images.image import Array, Region
from coldpost.images.spacing import Spacing, spacing_of
from coldpost.settings import Spec
from coldpost_app.components.form import Control
from coldpost_app.components.table import TextTable
from coldpost_app.measure_report import LEGEND, measure_report
from coldpost_app.plots.measured import (
    CURVES,
    MeasuredPlot,
    Outlines,
    circle,
    measured_rows,
    other_title,
    path_of,
    with_lesion,
)
from coldpost_app.plots.pictures import Picture, Viewport, dragged_region
from coldpost_app.state.chores import Follower
from coldpost_app.state.field import parse
from coldpost_app.state.history import outdated
from coldpost_app.state.measuring import LesionTest, Marks, Measured, Subject, measured
from coldpost_app.views.base import SOON, Text, View, button, filling, notes
from coldpost_app.views.other_result import OtherResult
from coldpost_app.views.window import Window
from coldpost_app.wording import Rows, number

# By tool: what to do, and the numbers that can be typed instead.
_TOOLS = {
    "region": ("Drag a region on a picture, for its mean, noise and spectrum.", "top, left, height, width"),
    "background": ("Drag a flat region, for the contrast, the CNR and the spectrum.", "top, left, height, width"),
    "line": ("Click on one side of an edge, and then on the other.", "row, column, row, column"),
    "lesion": ("Click where the disc is to go, and press “Plant and denoise”.", "row, column"),
}
_UNMEASURED = "no-spectrum", "no-edge", "edge-along-grid"
_UNSUITED = (
    "Measure is for the task “Denoise”: it compares a result with its input pixel by pixel, and a restoration has no "
    "such input.\nThe Restore view shows how far to trust each pixel, and Compare scores it against a clean image."
)


class MeasureView(View):
    label = "Measure"

    def build(self) -> pn.viewable.Viewable:
        self._tool, self._spacing = "region", Spacing()
        self._beside = "result"
        """What the second picture shows."""
        self._subject: Subject | None = None
        self._made_of: object = None
        self._fit: object = None
        """The result and the strength that a lesion test holds for."""
        self._measured: Measured | None = None
        self._follower: Follower[tuple[Subject, Marks], Measured] = Follower(measured)
        self._line_start: tuple[float, ...] = ()
        self._usual_disc: dict[str, float] = {}
        self._test: LesionTest | None = None
        self._survival: tuple[Survival, list[Array]] | None = None

        self._window, self._viewport = Window(self.session, self.form), Viewport()
        self._viewport.on_move(partial(self.poll_in, SOON))
        self._pictures = [
            Picture(self._viewport, title, name=f"measured {title.lower()}", sizing_mode="stretch_both")
            for title in ("Input", "Denoised")
        ]
        for picture in self._pictures:
            picture.figure.add_tools(BoxSelectTool(renderers=[]))
            picture.figure.on_event(SelectionGeometry, self._dragged)
            picture.figure.on_event(Tap, self._clicked)
        self._outlines = Outlines(*self._pictures)
        self._table = TextTable(sizing_mode="stretch_both", css_classes=["shrinks"])
        self._plots = {name: MeasuredPlot(name, sizing_mode="stretch_both") for name in CURVES}
        self._panes = {name: pn.pane.Bokeh(plot.figure, css_classes=["shrinks"]) for name, plot in self._plots.items()}
        self._advice = Text(style="empty", margin=14)
        self._unsuited = Text(_UNSUITED, "empty", margin=40)
        self._content = pn.Column(
            pn.Row(self._window.layout, self.form(self._tools, align="end"), sizing_mode="stretch_width"),
            self.form(self._placing),
            filling(
                *(pn.pane.Bokeh(each.figure, css_classes=["shrinks"]) for each in self._pictures), self._table, share=3
            ),
            filling(self._advice, *self._panes.values(), share=2),
            OtherResult(self.session, self.form).layout,
            self.form(self._outputs),
            sizing_mode="stretch_both",
        )
        return pn.Column(self._unsuited, self._content, sizing_mode="stretch_both")

    @property
    def _marks(self) -> Marks:
        return Marks.of(self.session.marks)

    @property
    def _disc(self) -> dict[str, float]:
        return {name: self.session.marks.get(name, (usual,))[0] for name, usual in self._usual_disc.items()}

    @property
    def busy_with(self) -> str:
        return "Testing the lesion" if self._test else "Measuring" if self._subject and self._follower.busy else ""

    def _tools(self) -> Iterator[Control]:
        yield from self._window.presets()
        labels = {name: name.capitalize() for name in _TOOLS}
        yield Control("radio", "Tool", partial(setattr, self, "_tool"), self._tool, labels)
        if self._subject and self._subject.other:
            labels = {"result": "Denoised", "other": "Other"}
            yield Control("radio", "Show", partial(setattr, self, "_beside"), self._beside, labels)
        yield button("Reset zoom", self._viewport.reset)
        yield button("Clear", self._clear, bool(self.session.marks or self._line_start), style="right")

    def _placing(self) -> Iterator[Control]:
        if self._subject is None:
            return
        advice, numbers = _TOOLS[self._tool]
        mark = self.session.marks.get(self._tool)
        typed = ", ".join(f"{number:g}" for number in mark or ())
        yield Control("text", "At", self._typed, typed, style="inline numbers", help=numbers)
        if self._tool != "lesion":
            yield from notes(advice, style="plain grows")
            return
        units = {"diameter": self._spacing.unit, "contrast": self._subject.problem.image.units or "values"}
        for name, unit in units.items():
            act, value = partial(self._set_disc, name), number(self._disc[name])
            yield Control("text", f"{name.capitalize()} ({unit})", act, value, style="inline short")
        if self._test:
            yield button("Cancel the test", self._forget_test, name="plant")
        else:
            yield button("Plant and denoise", self._plant, bool(mark), name="plant", style="primary")
        yield from notes("Denoising twice…" if self._test else "" if mark else advice, style="plain grows")

    def _outputs(self) -> Iterator[Control]:
        session, shown = self.session, self.session.history.result(self.session.setup)
        if shown:
            yield from notes(*shown.result.warnings, outdated(shown.card, session.setup), style="caution")
            strength = "" if session.strength == 1 else f"At strength {session.strength:g}. "
            yield Control(
                "note", f"{strength}Pixel size: {self._spacing}. ± is a 95% interval.", name="facts", style="grows"
            )
        has_any = bool(self._measured and (self._measured.found.quantities or self._measured.found.curves))
        for label, suffix in ("↓ Report", "html"), ("↓ CSV", "csv"):
            yield button(label, partial(self._download, suffix), has_any and not self._follower.busy, help=LEGEND)

    def update(self) -> None:
        restores = self.session.setup.source.task.restores
        self._unsuited.visible, self._content.visible = restores, not restores
        self._follow_result()
        self._measured = self._measure()
        found = self._measured and self._measured.found
        self._table.set_rows(measured_rows(found) if found and found.quantities else Rows([], []))
        more = sum(map(bool, (self._subject.problem.reference, self._subject.other))) if self._subject else 0  # columns
        self._table.styles = {"flex": f"0 0 max({42 + 6 * more}%, {380 + 50 * more}px)"}
        curves = found.curves if found else {}
        for name, pane in self._panes.items():
            pane.visible = name in curves
            if name in curves:
                self._plots[name].show(curves[name])
        unmeasured = [note for note in found.notes if note.code in _UNMEASURED] if found else []
        first = "Press Denoise, and measure here what it did." if self._subject is None else ""
        self._advice.set_text(" ".join(unmeasured) or first)
        if not restores:
            self._show_pictures()

    def _follow_result(self) -> None:
        """The marks stay from run to run and from slice to slice, for as long as the size does."""
        session = self.session
        if session.setup.source.task.restores or (shown := session.history.result(session.setup)) is None:
            self._subject = self._made_of = None
            return self._forget_test()
        whole = session.setup.source.problem
        if (made_of := (whole, shown.result, session.strength)) != self._made_of:
            fitted, other = shown.run.work.problems[0], session.setup.source.other_result
            region = fitted.region
            problem, self._made_of = replace(whole, region=region, prior=fitted.prior).cropped, made_of
            self._subject = Subject(problem, shown.result, session.strength, other and other.cropped(region))
            self._spacing = spacing_of(problem.image)
        assert self._subject is not None
        if (fit := (shown.result, session.strength)) != self._fit:
            self._fit = fit
            self._forget_test()
        self._follow_grid(self._subject)
        return None

    def _follow_grid(self, subject: Subject) -> None:
        session, image = self.session, subject.problem.image
        grid = image.pixels.shape, image.extent, image.units
        if grid != session.marked_on or not self._usual_disc:
            sizes = 8 * self._spacing.across, 2 * subject.result.noise.typical(image) * abs(image.slope)
            self._usual_disc = {
                name: float(f"{size:.1g}") for name, size in zip(("diameter", "contrast"), sizes, strict=True)
            }
        if grid != session.marked_on:
            from_address, session.marked_on = session.marks if session.marked_on is None else {}, grid
            self._clear()
            with session.reporting():
                Marks.of(from_address).check(image)
                session.marks = from_address

    def _measure(self) -> Measured | None:
        """The latest measurements; None until the subject's own first ones are there."""
        if (subject := self._subject) is None:
            return None
        latest = self._follower.follow((subject, self._marks))
        if self._test and self._test.future.done():
            test, self._test = self._test, None
            with self.session.reporting():
                survival, result = test.future.result(), subject.result.blended(subject.strength)
                self._survival = survival, with_lesion(subject.problem.image.pixels, result.mean, survival)
        if self._follower.busy or self._test:
            self.poll_in(SOON)
        if latest is None or latest[0][0] is not subject:
            return None
        with self.session.reporting():
            now, image = latest[1].result(), subject.problem.image
            return now._replace(found=now.found.with_lesion(self._survival[0], image)) if self._survival else now
        return None

    def _show_pictures(self) -> None:
        subject, scale = self._subject, self._window.scale()
        image = subject.problem.image if subject else self.session.setup.source.problem.image
        arrays = self._survival[1] if self._survival else [image.pixels, self._measured and self._measured.result.mean]
        title = "Denoised"
        if subject and subject.other and self._beside == "other":
            arrays, title = [arrays[0], subject.other.pixels], other_title(self._survival and self._survival[0])
        self._pictures[1].figure.title.update(text=title)
        whole = Region(0, 0, *image.pixels.shape)
        self._viewport.frame(whole, self.session.setup.source.display)
        kind = BoxSelectTool if subject and self._tool in ("region", "background") else PanTool
        for picture, values in zip(self._pictures, arrays, strict=True):
            picture.set_scale(scale, image.units)
            if isinstance(values, np.ndarray):
                picture.show(values, whole, image.slope, image.intercept)
            else:
                picture.clear("Measuring…" if subject else "Press Denoise to fill this in.")
            picture.figure.toolbar.active_drag = next(tool for tool in picture.figure.tools if isinstance(tool, kind))
        paths = {name: path_of(mark) for name, mark in self._marks._asdict().items() if mark}
        if self._line_start:
            paths["line"] = circle(self._line_start[0], self._line_start[1], 2 * self._spacing.across, self._spacing)
        if subject and (place := self.session.marks.get("lesion")):  # wide of the disc, so that it hides none of it
            paths["lesion"] = circle(place[0], place[1], 1.5 * self._disc["diameter"], self._spacing)
        self._outlines.show(**(paths if subject else {}))

    def _dragged(self, event: Any) -> None:
        if event.final and self._subject and self._tool in ("region", "background"):
            with self.session.action():
                self._place([*dragged_region(event, self._subject.result.mean.shape)])

    def _clicked(self, event: Any) -> None:
        if self._subject and self._tool in ("line", "lesion"):
            point = np.clip(np.floor([event.y, event.x]), 0, np.subtract(self._subject.result.mean.shape, 1)).tolist()
            with self.session.action():
                start, self._line_start = self._line_start, ()
                if self._tool == "line" and not start:
                    self._line_start = tuple(point)
                else:
                    self._place([*start, *point] if self._tool == "line" else point)

    def _typed(self, typed: str) -> None:
        wanted = _TOOLS[self._tool][1]
        try:
            numbers = [int(each) for each in typed.replace(",", " ").split()]
        except ValueError:
            numbers = [0]
        if len(numbers) not in (0, wanted.count(",") + 1):
            raise ImageError(f"“At” takes whole numbers of pixels: {wanted}.")
        self._place(numbers)

    def _place(self, numbers: list[Any]) -> None:
        """Set the present tool's mark, or without `numbers` remove it."""
        assert self._subject is not None
        marks = {name: each for name, each in self.session.marks.items() if name != self._tool}
        marks |= {self._tool: tuple(map(int, numbers))} if numbers else {}
        Marks.of(marks).check(self._subject.problem.image)
        self.session.marks = marks
        if self._tool == "lesion":
            self._forget_test()

    def _set_disc(self, name: str, typed: str) -> None:
        spec = Spec(name.capitalize(), "", bounds=(-1e15 if name == "contrast" else 0, 1e15))
        self.session.marks[name] = (parse(spec, typed.strip()),)
        self._forget_test()

    def _plant(self) -> None:
        assert self._subject is not None
        lesion = Lesion.of([*self.session.marks["lesion"], *self._disc.values()])
        self._test = LesionTest(self.session.service, self.session.owner, self._subject, lesion)

    def _forget_test(self) -> None:
        if self._test:
            self._test.cancel()
        self._test = self._survival = None

    def _clear(self) -> None:
        self.session.marks, self._line_start = {}, ()
        self._forget_test()

    def _download(self, suffix: str) -> None:
        shown, now, marks = self.session.history.result(self.session.setup), self._measured, self._marks
        if shown and now and self._subject:
            ending, scale = f".measure.{suffix}", self._window.scale()
            name = shortened(split_name(self._subject.problem.image)[0], ending) + ending
            report = partial(measure_report, shown.run, now, marks, scale)
            self.session.download(lambda: (name, report() if suffix == "html" else now.found.to_csv().encode()))
