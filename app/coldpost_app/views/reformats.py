"""A coronal or a sagittal cut through a series, under the pictures of its slice."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import panel as pn
from bokeh.models import Label, Span

from coldpost.errors import ColdpostError, explain
from coldpost.images.display import Display
from coldpost.images.image import Region
from coldpost.images.series.sections import Axis
from coldpost.images.series.series import Series
from coldpost.settings import Spec
from coldpost_app.components.form import Control
from coldpost_app.plots.maps import Scale
from coldpost_app.plots.pictures import LEAST_HEIGHT, Picture, Viewport
from coldpost_app.plots.reformat import Cut, Cutter, Reformat
from coldpost_app.plots.theme import SERIES
from coldpost_app.state.chores import Follower
from coldpost_app.state.field import parse
from coldpost_app.state.session import Session
from coldpost_app.views.base import SOON, filling, notes
from coldpost_app.wording import number

_LINES = ("Row", "Column")  # by axis
_HELP = "A cut through all slices, at the line on the input. Drag that line to move it. The arrow marks this slice."
_STEP = Spec("Slice spacing", "The files do not say how far apart the slices are.", float, (1e-6, 1e6))


class Reformats:
    def __init__(self, session: Session, above: Picture, poll_in: Callable[[int], None]) -> None:
        """`above` shows the input's slice, and gets the line of the cut."""
        self._session, self._poll_in = session, poll_in
        self._viewport = Viewport(live=False)
        self._input, self._output, self._map = self._pictures = [
            Picture(self._viewport, " ", name=f"{name} reformat", sizing_mode="stretch_both")
            for name in ("input", "denoised", "map")
        ]
        for picture in self._pictures:
            picture.hover.tooltips = [("value", "@image")]
        panes = (pn.pane.Bokeh(each.figure, css_classes=["shrinks"]) for each in self._pictures)
        self.layout = filling(*panes, share=2, least=LEAST_HEIGHT)
        # A line across would hide a thin slice.
        self._slice = Label(x=0, x_units="screen", y=0, text="►", text_color=SERIES[0], text_baseline="middle")
        self._lines = [
            Span(dimension=each, editable=True, visible=False, line_color=SERIES[0], line_width=1.5, name=f"cut {each}")
            for each in ("width", "height")
        ]
        self._input.figure.add_layout(self._slice)
        for line in self._lines:
            above.figure.add_layout(line)
            line.on_change("location", self._dragged)
        self._series: Series | None = None
        self._start_over()

    def _start_over(self) -> None:
        self._cutter: Follower[Cut, Reformat] = Follower(Cutter())
        self._choice: str | None = None
        self._shares = [0.5, 0.5]
        """Where each cut lies, as a share of the side, so that it stays there at another working size."""
        self._step: float | None = None
        self._made: Reformat | None = None
        self._problem = ""

    @property
    def _axis(self) -> Axis | None:
        """Until the user has chosen, the first cut opens with the series' result, whose slices have no curve."""
        session = self._session
        if not session.setup.source.series_key:
            return None
        if self._choice is not None:
            return None if self._choice == "off" else 1 if self._choice == "1" else 0
        latest = session.history.latest(session.setup, "denoise", "series")
        return 0 if latest and latest[0].kind == "series" else None

    def _side(self, axis: Axis) -> int:
        return int(self._session.setup.source.image.pixels.shape[axis])

    def _position(self, axis: Axis) -> int:
        return int(self._shares[axis] * self._side(axis))

    def _move(self, axis: Axis, position: float) -> None:
        self._shares[axis] = (min(max(math.floor(position), 0), self._side(axis) - 1) + 0.5) / self._side(axis)

    def _dragged(self, attr: str, old: float, new: float) -> None:
        if (axis := self._axis) is not None and math.floor(new) != self._position(axis):
            self._move(axis, new)
            self._poll_in(SOON // 5)

    def controls(self) -> Iterator[Control]:
        source, axis, made = self._session.setup.source, self._axis, self._made
        if not source.series_key:
            return
        options = {"off": "No reformat"} | {str(each): name for each, name in enumerate(source.file.planes)}
        choose = partial(setattr, self, "_choice")
        yield Control("radio", "Reformat", choose, "off" if axis is None else str(axis), options, help=_HELP)
        if axis is None:
            return
        line = Spec(_LINES[axis], "", int, (0, self._side(axis) - 1))
        yield Control(
            "slider",
            line.label,
            lambda text: self._move(axis, parse(line, text)),
            str(self._position(axis)),
            style="level",
            scale=(*line.bounds, 1),
        )
        if made and made.assumed:
            step, unit = made.assumed
            yield Control(
                "text",
                f"{_STEP.label} ({unit})",
                lambda text: setattr(self, "_step", parse(_STEP, text) if text else None),
                number(self._step),
                style="inline short",
                placeholder=number(step),
            )
            yield from notes("" if self._step else _STEP.help, style="grows")
        yield from notes(self._problem, style="caution grows")

    def show(self, has_room: bool, greys: Scale, map_name: str) -> bool:
        """Whether it is on show."""
        source = self._session.setup.source
        if (series := source.file.series) is not self._series:
            self._series = series
            self._start_over()
        axis = self._axis if has_room else None
        self.layout.visible = axis is not None
        for each, line in enumerate(self._lines):
            line.visible = each == axis
        if axis is None or series is None:
            return False
        position, line = self._position(axis), self._lines[axis]
        if not (isinstance(line.location, float | int) and position <= line.location < position + 1):
            line.location = position + 0.5  # a line that is being dragged is there already
        for picture in self._input, self._output:
            picture.set_scale(greys, source.image.units)
        self._follow(series, axis, map_name)
        return True

    def _follow(self, series: Series, axis: Axis, map_name: str) -> None:
        session, source = self._session, self._session.setup.source
        whole = session.history.latest(session.setup, "series")
        index, position, outcome = source.file.index, self._position(axis), whole[1].run.outcome if whole else None
        cut = Cut(series, source.size, index, axis, position, self._step, outcome, session.strength, map_name)
        latest = self._cutter.follow(cut)
        if self._cutter.busy:
            self._poll_in(SOON // 3)
        self._made, self._problem = None, ""
        if latest:
            with session.reporting():
                try:
                    self._made = latest[1].result()
                except ColdpostError as error:
                    self._problem = explain(error)
        if latest and self._made:
            self._draw(latest[0], self._made, is_coming=bool(whole and not whole[1].done.is_set()))
        else:
            self._slice.visible = False
            for picture in self._pictures:
                picture.clear("There is no reformat." if latest else "Reading the slices…")
                picture.figure.title.update(text=" ")

    def _draw(self, cut: Cut, made: Reformat, is_coming: bool) -> None:
        source, placed, aspect = self._session.setup.source, Region(0, 0, *made.input.shape), made.section.aspect
        turned = Display(flips=(False, source.display.flips[1 - cut.axis]))  # its lines run as in the slice above
        self._viewport.frame(placed._replace(height=math.ceil(made.section.height)), turned)
        self._slice.update(visible=made.marked is not None, y=made.marked or 0)
        no_result = "The slices are\non their way." if is_coming else "Press “Denoise all”\nto fill this in."
        no_map = "" if made.result is None else "This map is for\none slice at a time."
        titles = (
            f"{source.file.planes[cut.axis]}, at {_LINES[cut.axis].lower()} {cut.position}",
            "Denoised series" if cut.strength == 1 else f"Series at strength {cut.strength:g}",
            cut.map_name,
        )
        parts = (made.input, ""), (made.result, no_result), (made.map, no_map or no_result)
        for picture, title, (values, hint) in zip(self._pictures, titles, parts, strict=True):
            if values is None:
                picture.clear(hint)
            else:
                picture.show(values, placed, aspect=aspect)
            picture.figure.title.update(text=title)
        if made.scale:
            self._map.set_scale(made.scale, source.image.units)

    def reset_zoom(self) -> None:
        self._viewport.reset()
