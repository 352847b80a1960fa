"""The input, the denoised image and an uncertainty map, over the run's curve."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import panel as pn
from bokeh.events import SelectionGeometry
from bokeh.models import BoxAnnotation, BoxSelectTool, PanTool, PrintfTickFormatter

from coldpost.images.image import Region
from coldpost.settings import STRENGTH, Spec
from coldpost_app import text
from coldpost_app.components.form import Control
from coldpost_app.plots.curves import Curve, CurvePlot
from coldpost_app.plots.maps import MAPS, Drawn, Wanted, draw, grey_scale, window_limits
from coldpost_app.plots.pictures import Picture, Viewport
from coldpost_app.plots.theme import SERIES
from coldpost_app.state.chores import Follower
from coldpost_app.state.fields import parse
from coldpost_app.state.history import Denoised, curve_labels, outdated
from coldpost_app.views.base import SOON, View, button, filling, notes

_SAMPLE = Spec(
    "Plausible image",
    "Flick through clean images that fit the data, in place of their mean. What changes among them is not known. "
    "The downloads hold the mean.",
    int,
    (0, 20),
)


class DenoiseView(View):
    label = "Denoise"

    def build(self) -> pn.viewable.Viewable:
        self._viewport = Viewport()
        self._viewport.on_move(partial(self.poll_in, SOON))
        self._input, self._output, self._map = pictures = [
            Picture(self._viewport, title, name=name, sizing_mode="stretch_both")
            for name, title in (("input", "Input"), ("denoised", "Denoised"), ("map", "Expected error"))
        ]
        self._outlines = [
            BoxAnnotation(fill_alpha=0, line_color=each, line_alpha=1, line_width=2) for each in SERIES[1:3]
        ]
        self._selector = BoxSelectTool(renderers=[])
        for outline in self._outlines:
            self._input.figure.add_layout(outline)
        self._input.figure.add_tools(self._selector)
        self._input.figure.on_event(SelectionGeometry, self._region_drawn)
        self._curves = CurvePlot(name="curves", sizing_mode="stretch_both")
        self._drawer: Follower[Wanted, Drawn] = Follower(draw)
        self._windowed, self._run_id, self._chosen_map, self._sample = "", "", "Expected error", 0
        self._window = pn.widgets.RangeSlider(
            label="Window", width=190, margin=(0, 10, 0, 14), format=PrintfTickFormatter(format="%.6g")
        )
        self._window.param.watch(lambda _: self.session.touch(), "value")
        return pn.Column(
            pn.Row(self._window, self.form(self._tools, align="end"), sizing_mode="stretch_width"),
            self.form(self._remarks),
            filling(*(pn.pane.Bokeh(each.figure, css_classes=["shrinks"]) for each in pictures), share=2),
            filling(pn.pane.Bokeh(self._curves.figure)),
            self.form(self._outputs),
            sizing_mode="stretch_both",
        )

    @property
    def _shown(self) -> Denoised | None:
        return self.session.history.result(self.session.setup)

    @property
    def _maps(self) -> list[str]:
        return [name for name in MAPS if name != "True error" or self.session.setup.source.problem.reference]

    @property
    def _map_name(self) -> str:
        return self._chosen_map if self._chosen_map in self._maps else self._maps[0]

    def _tools(self) -> Iterator[Control]:
        session = self.session
        label = (
            "Now drag on the input"
            if session.drawing
            else "Use the whole image"
            if session.setup.region
            else "Draw a region"
        )
        yield button(label, self._toggle_region, name="region")
        yield button("Reset zoom", self._viewport.reset)
        choose, options = partial(setattr, self, "_chosen_map"), {name: name for name in self._maps}
        explained = "\n".join(f"{name}: {MAPS[name].meaning}." for name in self._maps)
        yield Control("select", "Map", choose, self._map_name, options, style="right inline", help=explained)

    def _remarks(self) -> Iterator[Control]:
        if shown := self._shown:
            if all(job.run.record.id != shown.card.run_id for job in self.session.running):  # early ones would pass
                yield from notes("\n".join(shown.result.warnings), style="warning")
            yield from notes(outdated(shown.card, self.session.setup), style="caution")

    def _outputs(self) -> Iterator[Control]:
        session, shown = self.session, self._shown
        strength = session.strength
        can_blend = shown is not None and shown.result.noisy is not None
        yield Control(
            "slider",
            STRENGTH.label,
            (lambda text: setattr(session, "strength", parse(STRENGTH, text))) if can_blend else None,
            text.number(strength),
            help=STRENGTH.help,
            scale=(*STRENGTH.bounds, 0.05),
        )
        yield Control(
            "slider",
            _SAMPLE.label,
            (lambda text: setattr(self, "_sample", parse(_SAMPLE, text))) if shown else None,
            str(self._sample),
            {"0": "off"},
            help=_SAMPLE.help,
            scale=(*_SAMPLE.bounds, 1),
        )
        blended = (lambda: replace(shown.run, outcome=shown.result.blended(strength))) if shown else None
        yield from self.downloads(blended, "Denoised image", "Expected error", "Settings")

    def update(self) -> None:
        setup, shown = self.session.setup, self._shown
        image = setup.source.problem.image
        whole = Region(0, 0, *image.pixels.shape)
        if self._windowed != setup.source.input_key:
            self._reset_window()
        for picture in (self._input, self._output):
            picture.set_scale((self._palette, *self._window.value), image.units)
        self._input.show(image.pixels, whole, image.slope, image.intercept)
        self._show_regions()
        if shown is None:
            self._viewport.frame(whole)
            self._clear()
            self._curves.show("Each run's score appears here as it trains.", setup.problem.score_name, [])
            return
        if shown.card.run_id != self._run_id:
            self._run_id, self._sample = shown.card.run_id, 0
        region = shown.run.work.problems[0].region
        self._viewport.frame(region if region and region == setup.region and not self.session.drawing else whole)
        self._show_result(
            Wanted(shown.result, setup.source.problem, region, self.session.strength, self._map_name, self._sample),
            whole,
        )
        self._show_curves(shown)

    def _reset_window(self) -> None:
        source = self.session.setup.source
        self._windowed, image = source.input_key, source.problem.reference or source.problem.image
        self._palette, low, high = grey_scale(image)
        start, end = window_limits(image)
        digits = 3 - math.floor(math.log10(end - start))
        start, low, high, end = (round(value, digits) for value in (start, low, high, end))
        self._window.param.update(start=start, end=end, step=10.0**-digits, value=(low, high))

    def _clear(self) -> None:
        self._output.clear("Press Denoise to fill this in.")
        self._map.clear("How far to trust each pixel\nappears here.")
        self._output.figure.title.update(text="Denoised")
        self._map.figure.title.update(text=self._map_name)

    def _show_result(self, wanted: Wanted, whole: Region) -> None:
        latest = self._drawer.follow(wanted)
        if self._drawer.busy:
            self.poll_in(SOON // 3)
        if latest is None or latest[0].problem is not wanted.problem:
            return self._clear()
        (made_for, future), image = latest, wanted.problem.image
        with self.session.reporting():
            drawn, placed = future.result(), made_for.region or whole
            self._output.show(drawn.picture, placed, image.slope, image.intercept)
            self._output.figure.title.update(text=drawn.title)
            self._map.set_scale(drawn.scale, image.units)
            self._map.show(drawn.map, placed)
            self._map.figure.title.update(text=drawn.map_title)
        return None

    def _show_curves(self, shown: Denoised) -> None:
        setup, (card, _, result) = self.session.setup, shown
        cards = self.session.history.curves(card)
        curves = [
            Curve(label, [each.progress], each.number - 1)
            for each, label in zip(cards, curve_labels(cards), strict=True)
            if each.progress
        ]
        blur = None if setup.region or not card.is_scored_like(setup) else setup.source.blur_psnr
        self._curves.show(
            f"{result.score_name}: {result.score:.2f}, {text.SCORE_HELP[result.score_name]}",
            result.score_name,
            curves,
            None if blur is None else ("Best blur", blur),
        )

    def _show_regions(self) -> None:
        setup, toolbar = self.session.setup, self._input.figure.toolbar
        flat = setup.source.flat if setup.source.noise_from == "flat" else None
        for outline, region in zip(self._outlines, (setup.region, flat), strict=True):
            outline.visible = region is not None
            if region is not None:
                rows, columns = region.slices
                outline.update(left=columns.start, right=columns.stop, top=rows.start, bottom=rows.stop)
        pan = next(tool for tool in toolbar.tools if isinstance(tool, PanTool))
        toolbar.active_drag = self._selector if self.session.drawing else pan

    def _toggle_region(self) -> None:
        session = self.session
        if session.setup.region and not session.drawing:
            session.enter("region", "")
        else:
            session.drawing = None if session.drawing else "region"

    def _region_drawn(self, event: Any) -> None:
        session = self.session
        if event.final and (name := session.drawing):
            with session.action():
                image = session.setup.source.image
                ends = [[event.geometry[f"{axis}{end}"] for axis in "yx"] for end in "01"]
                corners = np.clip(ends, 0, image.pixels.shape).round().astype(int)
                region = Region.of([*corners.min(0), *np.ptp(corners, axis=0)])
                image.cropped(region)  # refuses one that is too small, and the user can drag again
                session.enter(name, ", ".join(map(str, region)))
