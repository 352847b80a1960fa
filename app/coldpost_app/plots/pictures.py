"""Images with linked pan and zoom. Each sends only what is in view, at the screen's resolution."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh import palettes
from bokeh.events import DoubleTap
from bokeh.models import (
    BasicTicker,
    ColorBar,
    ColumnDataSource,
    CustomJS,
    CustomJSHover,
    CustomJSTickFormatter,
    HoverTool,
    Label,
    LinearColorMapper,
    Node,
    Range1d,
    WheelZoomTool,
)
from bokeh.plotting import figure

from coldpost.images.display import Display
from coldpost.images.image import Array, Region
from coldpost_app.plots.maps import Scale
from coldpost_app.plots.theme import BACKGROUND, COLOUR_BAR, MISSING, MUTED, SERIES, SURFACE, style, text_style

LEAST_HEIGHT = 190  # pixels, with the title and the colour bar; a view with less room scrolls
_SENT_WHOLE = 512  # an image with no longer side needs no resampling on zoom
_SIDES = (  # in the order of `Display.sides`
    ("top_center", "center", "top"),
    ("bottom_center", "center", "bottom"),
    ("center_left", "left", "middle"),
    ("center_right", "right", "middle"),
)

# Keeps the pixels' true shape: Bokeh's own match_aspect does not work with fixed, linked ranges.
_FIT = """
const [top, left, height, width, aspect, downwards, rightwards] = x.tags;
const {inner_width: across, inner_height: down} = plot;
if (!(across > 20 && down > 20 && width > 0)) return;
if (cb_obj === plot && plot.fitted === `${across} ${down}`) return;  // shown again, not resized
plot.fitted = `${across} ${down}`;
const scale = Math.max(width / across, (stretches ? width : height * aspect) / down) / 2;
const reach = downwards * scale * down * (stretches ? height / width : 1 / aspect), half = rightwards * scale * across;
x.setv({start: left + width / 2 - half, end: left + width / 2 + half});
y.setv({start: top + height / 2 + reach, end: top + height / 2 - reach});
"""
# The row and column of the pixel whose value is shown, of which a reduced picture has one in every `stride`.
_PLACE = """
const {x: [left], y: [top], dw: [width], image: [image]} = source.data, stride = width / image.shape[1];
const index = (at, first) => first + stride * Math.floor((at - first) / stride);
return `${index(special_vars.y, top)}, ${index(special_vars.x, left)}`;
"""
# Bokeh's own 1.500e+5 and 2.000e-4 run into one another under a narrow picture.
_TICK = """
if (!source.data.image.length) return " ";
const value = Number(tick.toPrecision(12)), size = Math.abs(value);
return (size && (size < 1e-3 || size >= 1e7) ? value.toExponential() : String(value)).replaceAll("-", "−");
"""


class Viewport:
    """The ranges that a group of pictures shares, in the image's rows and columns, whichever way those run."""

    def __init__(self, live: bool = True, stretches: bool = False) -> None:
        """Without a `live` server behind them, pictures hold all their pixels. One that `stretches` fills a square."""
        self.live, self.stretches = live, stretches
        self.x, self.y = Range1d(0, 1), Range1d(1, 0)
        self.has_leader, self.sides = False, ""
        self._resets = 0

    def frame(self, region: Region, display: Display) -> None:
        """Zoom to `region` in the shape and orientation of `display`, unless that is what was framed last."""
        (rows, columns), self.sides = region.slices, display.sides
        downwards, rightwards = (-1 if flips else 1 for flips in display.flips)
        if self.x.tags != (tags := [*region, display.aspect, downwards, rightwards, self._resets]):
            self.x.start, self.x.end = (columns.start, columns.stop)[::rightwards]
            self.y.start, self.y.end = (rows.stop, rows.start)[::downwards]
            self.x.tags = tags

    def reset(self) -> None:
        """Make the next `frame` zoom again."""
        self._resets += 1

    def on_move(self, callback: Callable[[], None]) -> None:
        for axis in (self.x, self.y):
            axis.on_change("end", lambda attr, old, new: callback())

    def visible(self, placed: Region) -> Region:
        """What shows of an image that lies at `placed`, with a margin to pan into, in its own pixels."""

        def overlap(axis: Any, offset: int, size: int) -> tuple[int, int]:
            low, high = sorted((axis.start - offset, axis.end - offset))
            first = min(max(math.floor(low - (high - low) / 8), 0), size - 1)
            return first, max(min(math.ceil(high + (high - low) / 8), size) - first, 1)

        (top, height), (left, width) = (
            overlap(self.y, placed.top, placed.height),
            overlap(self.x, placed.left, placed.width),
        )
        return Region(top, left, height, width)


def dragged_region(event: Any, shape: tuple[int, ...]) -> Region:
    """The part of a picture of `shape` that a box selection covers."""
    ends = [[event.geometry[f"{axis}{end}"] for axis in "yx"] for end in "01"]
    corners = np.clip(ends, 0, shape).round().astype(int)
    return Region.of([*corners.min(0), *np.ptp(corners, axis=0)])


def _letter_at(symbol: str, align: str, baseline: str) -> Label:
    place = Node(target="frame", symbol=symbol)
    looks = text_style("text", SERIES[4], 13) | {"background_fill_color": SURFACE, "background_fill_alpha": 0.7}
    return Label(x=place, y=place, text="", text_align=align, text_baseline=baseline, padding=3, visible=False, **looks)


class Picture:
    def __init__(self, viewport: Viewport, title: str, zoom_key: str | None = None, **layout: Any) -> None:
        """On a page that scrolls, the wheel should zoom only with a `zoom_key`."""
        self._viewport = viewport
        self.figure = plot = figure(
            title=title,
            x_range=viewport.x,
            y_range=viewport.y,
            tools="pan",
            toolbar_location=None,
            x_axis_type=None,
            y_axis_type=None,
            min_border=5,
            min_border_right=14,
            **layout,
        )
        plot.html_attributes = {"tabindex": "0", "data-picture": plot.id}  # browser.js moves it by the keys
        self.colours = LinearColorMapper(palette=palettes.Inferno256, low=0, high=1, nan_color=MISSING)
        self.source = ColumnDataSource({name: [] for name in ("image", "x", "y", "dw", "dh")})
        renderer = plot.image("image", "x", "y", "dw", "dh", source=self.source, color_mapper=self.colours)
        zoom = WheelZoomTool(zoom_on_axis=False, modifiers=zoom_key or {})
        tooltips = [("row, column", "$x{place}"), ("value", "@image")]
        place = CustomJSHover(args={"source": self.source}, code=_PLACE)
        self.hover = HoverTool(renderers=[renderer], tooltips=tooltips, formatters={"$x": place})
        plot.add_tools(zoom, self.hover)
        plot.toolbar.active_scroll = zoom
        self._bar = ColorBar(
            color_mapper=self.colours, title=" ", height=8, ticker=BasicTicker(desired_num_ticks=3), **COLOUR_BAR
        )
        self._bar.formatter = CustomJSTickFormatter(args={"source": self.source}, code=_TICK)
        self._hint = Label(x=14, y=14, x_units="screen", y_units="screen", text="", **text_style("text", size=13))
        plot.add_layout(self._bar, "below")
        plot.add_layout(self._hint)
        self._letters = [_letter_at(*each) for each in _SIDES]
        plot.center.extend(self._letters)
        style(plot)
        fit = CustomJS(
            args={"plot": plot, "x": viewport.x, "y": viewport.y, "stretches": viewport.stretches}, code=_FIT
        )
        plot.js_on_event(DoubleTap, fit)
        if not viewport.has_leader:
            viewport.has_leader = True
            viewport.x.js_on_change("tags", fit)
            plot.js_on_change("inner_width", fit)
            plot.js_on_change("inner_height", fit)
        self._values: Array | None = None
        self._sampling: object = None

    def set_scale(self, scale: Scale, units: str) -> None:
        palette, low, high = scale
        if palette != self.colours.palette:  # Bokeh parses all 256 colours on every assignment
            self.colours.palette = palette
        self.colours.update(low=low, high=high)
        self._bar.title = units or "pixel value"

    def set_narrow(self, is_narrow: bool) -> None:
        """Four abreast, a small screen has no room for the usual titles."""
        self.figure.title.update(text_font_size="12px" if is_narrow else "14px")

    def clear(self, hint: str) -> None:
        if self._values is not None:
            self._values, self.source.data = None, {name: [] for name in self.source.data}
        self._set_hint(hint)

    def show(self, values: Array, placed: Region, slope: float = 1, intercept: float = 0, aspect: float = 1) -> None:
        """Draw `slope · values + intercept` over `placed`, in rows `aspect` high. Only a change is sent."""
        part, stride = Region(0, 0, *values.shape), 1
        if self._viewport.live and max(values.shape) > _SENT_WHOLE:
            part = self._viewport.visible(placed)
            stride = math.ceil(max(part.height, part.width) / (1.5 * self._screen_side()))
        self._set_hint("")
        if values is self._values and self._sampling == (placed, part, stride):
            return
        self._values, self._sampling = values, (placed, part, stride)
        sent = (slope * values[part.slices][::stride, ::stride].astype(np.float64) + intercept).astype(np.float32)
        (height, width), top, left = (
            np.multiply(sent.shape, stride).tolist(),
            placed.top + part.top,
            placed.left + part.left,
        )
        self.source.data = {"image": [sent], "x": [left], "y": [top], "dw": [width], "dh": [height * aspect]}

    def _set_hint(self, hint: str) -> None:
        """An empty picture's colour bar keeps its place, so that the pictures stay one size.

        `_TICK` hides its numbers: if their style changes before a bar is laid out, Bokeh never updates that bar again.
        """
        self._hint.text = hint
        sides = "" if hint else self._viewport.sides
        for index, label in enumerate(self._letters):
            label.update(text=sides[index : index + 1], visible=bool(sides))
        self._bar.update(scale_alpha=0 if hint else 1, title_text_color=BACKGROUND if hint else MUTED)

    def _screen_side(self) -> int:
        reported = self.figure.properties_with_values(include_defaults=False, include_undefined=True)
        sides = [reported.get(name) for name in ("inner_width", "inner_height")]
        return min(max([side for side in sides if isinstance(side, int)] + [_SENT_WHOLE]), 1200)
