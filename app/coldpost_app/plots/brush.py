"""Painting on a picture. The browser shows a stroke as it is drawn, and reports it once it is whole."""

from collections.abc import Callable

from bokeh.events import Pan, PanEnd, PanStart, Tap
from bokeh.models import ColumnDataSource, CustomJS, HoverTool, PanTool

from coldpost_app.plots.pictures import Picture
from coldpost_app.plots.theme import MISSING, TEXT

# The dabs are close enough to read as a line. Only the pointer's own places are reported.
_PAINT = """
if (!dabs.visible) return;
const {event_name: name, x, y} = cb_obj, {data} = dabs.data_source;
if (name === "panstart" || name === "tap") dabs.stroke = [];
if (!dabs.stroke) return;
const [fromX, fromY] = dabs.stroke.at(-1) ?? [x, y];
const count = Math.ceil(Math.hypot(x - fromX, y - fromY) / (dabs.glyph.radius.value / 2)) || 1;
for (let dab = 1; dab <= count; dab++) {
  data.x.push(fromX + (x - fromX) * dab / count);
  data.y.push(fromY + (y - fromY) * dab / count);
}
dabs.stroke.push([x, y]);
dabs.data_source.change.emit();
if (name === "panend" || name === "tap") [dabs.tags, dabs.stroke] = [[Math.random(), ...dabs.stroke], null];
"""
_WIPE_OFF = """
if (dabs.stroke) return;
dabs.data_source.data.x.length = dabs.data_source.data.y.length = 0;
dabs.data_source.change.emit();
"""


class Brush:
    def __init__(self, picture: Picture, on_stroke: Callable[[list[list[float]]], None]) -> None:
        """`on_stroke` gets each point's place across and down, in the picture's pixels."""
        self._plot = plot = picture.figure
        self._hover = next(tool for tool in plot.tools if isinstance(tool, HoverTool))
        self._hovered = list(self._hover.renderers)
        source = ColumnDataSource({"x": [], "y": []})
        self._dabs = plot.circle("x", "y", radius=1, source=source, line_color=None, visible=False)
        self._dabs.on_change("tags", lambda attr, old, new: on_stroke(new[1:]))
        paint = CustomJS(args={"dabs": self._dabs}, code=_PAINT)
        for event in PanStart, Pan, PanEnd, Tap:
            plot.js_on_event(event, paint)
        picture.source.js_on_change("data", CustomJS(args={"dabs": self._dabs}, code=_WIPE_OFF))

    def show(self, width: float | None, erases: bool) -> None:
        """Without a `width`, a drag pans the picture again."""
        pan = next(tool for tool in self._plot.tools if isinstance(tool, PanTool))
        self._plot.toolbar.active_drag = None if width else pan
        self._hover.renderers = [] if width else self._hovered  # its box would hide what is to be painted
        self._dabs.visible = bool(width)
        self._dabs.glyph.update(radius=(width or 1) / 2, fill_color=TEXT if erases else MISSING)
