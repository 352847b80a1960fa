"""The input, the denoised image and an uncertainty map, over the run's curve."""

from typing import Any

import numpy as np
import panel as pn
from bokeh.events import SelectionGeometry
from bokeh.models import BoxAnnotation, BoxSelectTool, PanTool

from coldpost.fitting.presets import label_of
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.images.image import Array, Image, Region
from coldpost_app import text
from coldpost_app.plots.curves import Curve, CurvePlot
from coldpost_app.plots.pictures import MAPS, Picture, Viewport, grey_scale, map_scale
from coldpost_app.plots.theme import SERIES
from coldpost_app.views.base import Downloads, View


class DenoiseView(View):
    label = "Denoise"

    def build(self) -> pn.viewable.Viewable:
        self._viewport = Viewport()
        self._viewport.on_move(self.poll_soon)
        self._input, self._output, self._map = pictures = [
            Picture(self._viewport, title, name=name, sizing_mode="stretch_both")
            for name, title in (("input", "Input"), ("denoised", "Denoised"), ("map", "Uncertainty"))
        ]
        self._outline = BoxAnnotation(fill_alpha=0, line_color=SERIES[1], line_alpha=1, line_width=2, visible=False)
        self._selector = BoxSelectTool(renderers=[])
        self._input.figure.add_layout(self._outline)
        self._input.figure.add_tools(self._selector)
        self._input.figure.on_event(SelectionGeometry, self._region_drawn)
        self._curves = CurvePlot(name="curves", sizing_mode="stretch_both")
        self._image: Image | None = None
        self._mapped: tuple[Result, str, Array] | None = None
        self._drawing = False

        self._window = pn.widgets.RangeSlider(
            label="Window", width=210, margin=(0, 14, 0, 10), format="0[.][000]", align="center"
        )
        self.bind(self._window, lambda _: None)
        self._kind = self.bind(
            pn.widgets.Select(options=list(MAPS), width=135, margin=4, align="center"), lambda _: None
        )
        self._region = self.button("Draw a region", self._toggle_region, align="center")
        self._downloads = Downloads("Denoised image", "Expected error", "Settings")
        return pn.Column(
            pn.Row(
                self._window,
                self._region,
                self.button("Reset zoom", self._viewport.reset, align="center"),
                pn.HSpacer(),
                self._kind,
                sizing_mode="stretch_width",
            ),
            pn.Row(
                *(pn.pane.Bokeh(each.figure, css_classes=["shrinks"]) for each in pictures),
                sizing_mode="stretch_both",
                styles={"flex": "2 1 0"},
                css_classes=["shrinks"],
            ),
            pn.Row(
                pn.pane.Bokeh(self._curves.figure),
                sizing_mode="stretch_both",
                styles={"flex": "1 1 0"},
                css_classes=["shrinks"],
            ),
            pn.Row(pn.HSpacer(), *self._downloads.buttons, sizing_mode="stretch_width"),
            sizing_mode="stretch_both",
        )

    def update(self) -> None:
        session, job = self.session, self.session.denoised
        run, image = job.run if job else None, session.source.problem.image
        whole = Region(0, 0, *image.pixels.shape)
        if image is not self._image:
            self._reset_window(image)
        for picture in (self._input, self._output):
            picture.set_scale((self._palette, *self._window.value), image.units)
        problem = run.work.problems[0] if run else session.source.problem
        self._viewport.frame((session.region and problem.region) or whole)
        self._input.show(image.pixels, whole, image.slope, image.intercept)
        self._show_region()
        self._downloads.offer(run)
        self._kind.options = [name for name in MAPS if name != "True error" or problem.reference]
        self._map.figure.title.update(text=MAPS[self._kind.value].title)
        if run is None:
            self._output.clear("Press Denoise to fill this in.")
            self._map.clear("How far to trust each pixel appears here.")
            self._curves.show("Each run's score appears here as it trains.", problem.score_name, [])
            return
        self._output.show(run.outcome.mean, problem.region or whole, image.slope, image.intercept)
        self._show_map(run.outcome, problem, whole)
        self._show_curves(run.outcome, problem)

    def _reset_window(self, image: Image) -> None:
        self._image = image
        self._palette, low, high = grey_scale(image)
        ends = [low, high, *(image.slope * limit + image.intercept for limit in image.limits)]
        self._window.param.update(start=min(ends), end=max(ends), step=float(np.ptp(ends)) / 1000, value=(low, high))

    def _show_map(self, result: Result, problem: Problem, whole: Region) -> None:
        name, image = self._kind.value, problem.image
        if self._mapped is None or self._mapped[:2] != (result, name):
            self._mapped = result, name, MAPS[name].values(result, problem.cropped)
            self._map.set_scale(map_scale([self._mapped[2]], image, MAPS[name].signed), image.units)
        self._map.show(self._mapped[2], problem.region or whole, image.slope if MAPS[name].signed else abs(image.slope))

    def _show_curves(self, result: Result, problem: Problem) -> None:
        session = self.session
        earlier = [(label, progress) for label, progress in session.earlier_curves if progress is not result.progress]
        runs = enumerate([*earlier, (label_of(result.settings), result.progress)])
        blur = None if problem.region else session.source.blur_psnr
        self._curves.show(
            f"{result.score_name}: {result.score:.2f}, {text.SCORE_HELP[result.score_name]}",
            result.score_name,
            [Curve(f"{index + 1}. {label}", [progress], index) for index, (label, progress) in runs],
            None if blur is None else ("Best blur", blur),
        )

    def _show_region(self) -> None:
        region, toolbar = self.session.region, self._input.figure.toolbar
        self._outline.visible = region is not None
        if region is not None:
            self._outline.update(
                left=region.left, right=region.left + region.width, top=region.top, bottom=region.top + region.height
            )
        self._region.label = (
            "Use the whole image" if region else "Now drag on the input" if self._drawing else "Draw a region"
        )
        toolbar.active_drag = (
            self._selector if self._drawing else next(tool for tool in toolbar.tools if isinstance(tool, PanTool))
        )

    def _toggle_region(self) -> None:
        self._drawing = not (self._drawing or self.session.region)
        self.session.choose_region(None)

    def _region_drawn(self, event: Any) -> None:
        if event.final:
            with self.session.action():
                shape = self.session.source.problem.image.pixels.shape
                corners = (
                    np.clip([[event.geometry[f"{axis}{end}"] for axis in "yx"] for end in "01"], 0, shape)
                    .round()
                    .astype(int)
                )
                self.session.choose_region(Region.of([*corners.min(0), *np.ptp(corners, axis=0)]))
                self._drawing = False
