"""The input, any classical answer, the result and an uncertainty map, over the run's curve."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import panel as pn
from bokeh.events import SelectionGeometry
from bokeh.models import BoxAnnotation, BoxSelectTool, PanTool

from coldpost.images.image import Region
from coldpost.jobs.job import Job
from coldpost.jobs.scheduler import Share
from coldpost.networks.priors import LEARNT
from coldpost.settings import STRENGTH, Spec
from coldpost_app import text
from coldpost_app.components.form import Control
from coldpost_app.plots.curves import Curve, CurvePlot, changes_in
from coldpost_app.plots.maps import MAPS, Drawn, Wanted, draw, maps_of
from coldpost_app.plots.pictures import LEAST_HEIGHT, Picture, Viewport, dragged_region
from coldpost_app.plots.theme import SERIES
from coldpost_app.plots.wipe import Wipe
from coldpost_app.state import actions
from coldpost_app.state.chores import Follower
from coldpost_app.state.field import parse
from coldpost_app.state.fields import LEARNT_PRIOR
from coldpost_app.state.history import Denoised, curve_labels, outdated
from coldpost_app.state.session import Message
from coldpost_app.views import series
from coldpost_app.views.base import SOON, Text, View, button, filling, notes
from coldpost_app.views.data import DataPictures
from coldpost_app.views.painting import Painting
from coldpost_app.views.reformats import Reformats
from coldpost_app.views.window import Window
from coldpost_app.wording import number

_SAMPLE = Spec(
    "Plausible image",
    "Flick through clean images that fit the data, in place of their mean. What changes among them is not known. "
    "The downloads hold the mean.",
    int,
    (0, 20),
)
_WELCOME = (
    "coldpost removes the noise from X-ray and CT images, and maps how far to trust each pixel.\n"
    "Press Denoise, or first upload an image of your own at the top left."
)
_WIPE = "The result and the picture before it in one large picture, with a divider to drag."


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
        self._run_id, self._chosen_map, self._sample = "", "Expected error", 0
        self._window = Window(self.session, self.form)
        self._wipe, self._wipes = Wipe(self._input, self._output), False
        first, *beside = (pn.pane.Bokeh(each.figure, css_classes=["shrinks"]) for each in pictures)
        self._beside, self._below = beside, filling(pn.pane.Bokeh(self._curves.figure))
        self._welcome = pn.Column(
            Text(_WELCOME, "empty", margin=(24, 10, 6, 10)), self.form(self._experiment), sizing_mode="stretch_both"
        )
        self._data = DataPictures(self._viewport, partial(self.poll_in, SOON))
        self._reformats = Reformats(self.session, self._input, self.poll_in)
        self._painting = Painting(self.session, self._data.linked)
        return pn.Column(
            pn.Row(self._window.layout, self.form(self._tools, align="end"), sizing_mode="stretch_width"),
            self.form(self._remarks),
            filling(*self._data.panes, first, *beside, share=2, least=LEAST_HEIGHT),
            self.form(lambda: () if self._wipes else self._reformats.controls()),
            self._reformats.layout,
            self._welcome,
            self._below,
            self.form(self._outputs),
            sizing_mode="stretch_both",
            css_classes=["scrolls"],
        )

    @property
    def _shown(self) -> Denoised | None:
        return self.session.history.result(self.session.setup)

    @property
    def busy_with(self) -> str:
        return "Drawing" if self._shown and self._drawer.busy else ""

    @property
    def _maps(self) -> list[str]:
        return maps_of(self.session.setup.source.problem)

    @property
    def _map_name(self) -> str:
        return self._chosen_map if self._chosen_map in self._maps else self._maps[0]

    def _tools(self) -> Iterator[Control]:
        session, task = self.session, self.session.setup.source.task
        label = (
            "Now drag on the input"
            if session.drawing
            else "Use the whole image"
            if session.setup.region
            else "Draw a region"
        )
        yield from self._window.presets()
        if not task.restores:
            yield button(label, self._toggle_region, name="region")
        elif task.kind == "inpaint":
            yield self._painting.switch()
        yield button("Reset zoom", self._reset_zoom)
        if self._painting.is_on:
            return
        toggle = partial(setattr, self, "_wipes", not self._wipes)
        yield button("Side by side" if self._wipes else "Wipe", toggle, name="wipe", help=_WIPE)
        if self._wipes:
            return
        choose, options = partial(setattr, self, "_chosen_map"), {name: name for name in self._maps}
        explained = "\n".join(f"{name}: {MAPS[name].meaning}." for name in self._maps)
        yield Control("select", "Map", choose, self._map_name, options, style="right inline", help=explained)

    def _experiment(self) -> Iterator[Control]:
        run = partial(actions.run_example, self.session)
        yield button(text.EXPERIMENT, run, self.session.may_start("compare"), help=text.EXPERIMENT_HELP)

    def _reset_zoom(self) -> None:
        self._data.reset()
        self._reformats.reset_zoom()

    def _remarks(self) -> Iterator[Control]:
        source = self.session.setup.source
        if self._painting.is_on:
            yield from self._painting.tools()
        is_said = self.session.message == Message(source.obstacle, is_error=True)
        if not (is_said or (self._painting.is_on and source.lacks_holes)):
            yield from notes(source.obstacle, style="warning")
        if shown := self._shown:
            # Those of a running fit may pass.
            if shown.card.kind == "series" or all(
                job.run.record.id != shown.card.run_id for job in self.session.running
            ):
                yield from notes(*shown.result.warnings, style="warning")
                of_the_fit = (each for each in shown.result.notices if each not in source.problem.image.notices)
                yield from notes(*of_the_fit, style="caution")
            if shown.result.prior and shown.result.prior.name == LEARNT:
                saved = self.session.priors.labels().get(shown.card.prior_key)  # it may have been named since
                name = f"“{saved.name}”" if saved else shown.card.shown[LEARNT_PRIOR]
                yield from notes(f"Denoised under the learnt prior {name}.", style="plain")
            yield from notes(outdated(shown.card, self.session.setup), style="caution")
        yield from series.way_on(self.session)

    def _outputs(self) -> Iterator[Control]:
        session, shown = self.session, self._shown
        strength, task = session.strength, session.setup.source.task
        can_blend = shown is not None and shown.result.noisy is not None
        if not task.restores:
            yield Control(
                "slider",
                STRENGTH.label,
                (lambda text: setattr(session, "strength", parse(STRENGTH, text))) if can_blend else None,
                number(strength),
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
        if shown and shown.result.operator.words.caution:
            yield Control("note", shown.result.operator.words.caution, name="facts", style="grows")
        blended = (lambda: replace(shown.run, outcome=shown.at(strength))) if shown else None
        yield from self.downloads(blended, task.words.download, "Expected error", "Settings")
        yield from series.download(session)

    def update(self) -> None:
        self._show_pictures()
        self._arrange()
        self._painting.update()

    def _show_pictures(self) -> None:
        setup, shown = self.session.setup, self._shown
        source = setup.source
        image = source.problem.canvas
        whole = Region(0, 0, *image.pixels.shape)
        scale, region = self._window.scale(), shown.run.work.problems[0].region if shown else None
        is_zoomed = region == setup.region and not self.session.drawing
        self._viewport.frame(region if region and is_zoomed else whole, source.display)
        for picture in (self._input, self._output):
            picture.set_scale(scale, image.units)
        if source.obstacle and source.task.restores:
            self._input.clear("The classical answer\nappears here.")
        else:
            self._input.show(image.pixels, whole, image.slope, image.intercept)
        self._show_regions()
        if shown is None:
            self._clear()
            self._curves.show("Each run's score appears here as it trains.", setup.problem.score.name, [])
            return
        if shown.card.run_id != self._run_id:
            self._run_id, self._sample = shown.card.run_id, 0
        score = self._show_result(
            Wanted(
                shown.result,
                source.problem,
                region,
                self.session.strength,
                self._map_name,
                self._sample,
                source.task.words.done,
                self.session.history.first_result(shown.card),
            ),
            whole,
        )
        self._show_curves(shown, score)

    def _arrange(self) -> None:
        """Wiping and painting each take all the room."""
        source, shown, paints = self.session.setup.source, self._shown, self._painting.is_on
        wipes, restores = self._wipes and not paints, source.task.restores
        self._data.show(source if restores and not wipes else None, self._window.scale())
        for part in self._beside:
            part.visible = not (wipes or paints)
        reformats = self._reformats.show(not wipes, self._window.scale(), self._map_name)
        has_curve = not (shown and shown.card.kind == "series")
        has_room = has_curve and not (wipes or paints or reformats)
        is_new = not (shown or restores or self.session.history.jobs)
        self._below.visible, self._welcome.visible = has_room and not is_new, has_room and is_new
        title = source.task.words.start
        if source.problem.restores:
            title = source.problem.operator.words.classical
            title += f": {source.baseline[1]:.2f} dB" if source.baseline and source.problem.reference else ""
        if wipes:
            self._wipe.show(source.problem.canvas.pixels.shape[1] / 2)
            verb = source.task.words.verb
            title += f"  ◂ ▸  {self._output.figure.title.text}" if shown else f": press {verb}, to wipe over it"
        else:
            self._wipe.hide()
        self._input.figure.title.update(text=title)
        for picture in (self._input, self._output, self._map):
            picture.set_narrow(restores)

    def _clear(self) -> None:
        session, task = self.session, self.session.setup.source.task
        latest = session.history.latest(session.setup, "denoise", "series")
        press = f"Press {task.words.verb}." if task.restores else "Press Denoise\nto fill this in."
        if series.halted_series(session):
            press = "The series stopped\nbefore this slice."
        elif session.setup.source.file.is_blank:
            press = "There is nothing\nto denoise."
        is_coming = self._shown or (latest and latest[1] in session.running)
        self._map.clear("How far to trust each\npixel appears here.")
        self._map.figure.title.update(text=self._map_name)
        if not (is_coming and latest and self._show_preview(latest[1])):
            self._output.clear("The picture is\non its way." if is_coming else press)
            self._output.figure.title.update(text=task.words.done)

    def _show_preview(self, job: Job) -> bool:
        """Whether the job has tiles of its first pass to show."""
        if not isinstance(job.runner, Share) or (tiles := job.runner.preview) is None:
            return False
        problem = job.run.work.problems[0]
        placed = problem.region or Region(0, 0, *tiles.shape)
        self._output.show(tiles, placed, problem.image.slope, problem.image.intercept)
        self._output.figure.title.update(text="First pass…")
        return True

    def _show_result(self, wanted: Wanted, whole: Region) -> float | None:
        """Returns the score at the wanted strength, once that is drawn."""
        latest = self._drawer.follow(wanted)
        if self._drawer.busy:
            self.poll_in(SOON // 3)
        if latest is None or latest[0].problem is not wanted.problem:
            self._clear()
            return None
        (made_for, future), image = latest, wanted.problem.canvas
        with self.session.reporting():
            drawn, placed = future.result(), made_for.region or whole
            self._output.show(drawn.picture, placed, image.slope, image.intercept)
            is_behind = made_for.sample != wanted.sample  # a scan's plausible images take seconds
            self._output.figure.title.update(text="Drawing…" if is_behind else drawn.title)
            self._map.set_scale(drawn.scale, image.units)
            self._map.show(drawn.map, placed)
            self._map.figure.title.update(text=drawn.map_title)
            return drawn.score if made_for.strength == wanted.strength else None
        return None

    def _show_curves(self, shown: Denoised, score: float | None) -> None:
        setup, (card, _, result) = self.session.setup, shown
        cards = self.session.history.curves(card)
        curves = [
            Curve(label, [each.progress], each.number - 1, changes_in(each.settings))
            for each, label in zip(cards, curve_labels(cards), strict=True)
            if each.progress
        ]
        baseline = None if setup.region or not card.is_scored_like(setup) else setup.source.baseline
        name, strength = result.score_name, self.session.strength
        title = f"{name}: {result.score:.2f}, {text.SCORE_HELP[name]}"
        if strength != 1:
            title = f"{name}: the curves are at strength 1"
            if score is not None and card.is_scored_like(setup):
                title = f"{name}: {score:.2f} at strength {strength:g}; the curves are at strength 1"
                point = replace(result.progress, steps=(result.progress.step,), scores=(score,))
                curves.append(Curve(f"At strength {strength:g}: {score:.2f}", [point], card.number - 1))
        self._curves.show(title, name, curves, baseline)

    def _show_regions(self) -> None:
        setup, toolbar = self.session.setup, self._input.figure.toolbar
        flat = setup.source.flat if setup.source.noise_from == "flat" else None
        for outline, region in zip(self._outlines, (setup.region, flat), strict=True):
            outline.visible = region is not None
            if region is not None:
                rows, columns = region.slices
                outline.update(left=columns.start, right=columns.stop, top=rows.start, bottom=rows.stop)
        pan = next(tool for tool in toolbar.tools if isinstance(tool, PanTool))
        toolbar.active_drag = pan if self.session.drawing in (None, "mask") else self._selector

    def _toggle_region(self) -> None:
        session = self.session
        if session.setup.region and not session.drawing:
            session.enter("region", "")
        else:
            session.drawing = None if session.drawing else "region"

    def _region_drawn(self, event: Any) -> None:
        session = self.session
        if event.final and (name := session.drawing) in ("region", "flat"):
            with session.action():
                image = session.setup.source.image
                region = dragged_region(event, image.pixels.shape)
                image.cropped(region)  # refuses one that is too small, and the user can drag again
                session.enter(name, ", ".join(map(str, region)))
