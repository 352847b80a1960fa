"""The sheet that figures are drawn on."""

import io
import math
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

WIDTH = 7.2  # inches: both columns of a journal's page
_STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 8.5,
    "axes.titlepad": 4,
    "axes.linewidth": 0.5,
    "axes.labelpad": 2,
    "axes.grid": False,
    "axes.formatter.useoffset": False,
    "text.parse_math": False,  # a file's unit may hold a dollar sign
    "text.usetex": False,
    **{f"{axis}tick.major.{name}": size for axis in "xy" for name, size in (("size", 2), ("width", 0.5), ("pad", 2))},
}
_SCREEN_DPI, _PRINT_DPI = 150, 400
_BAR, _LETTER = 0.84, 0.066  # a colour bar's share of its axes' width; a digit's width in inches

Drawing = Callable[[Figure], None]


class Sheet(Figure):
    def savefig(self, fname: Any, **options: Any) -> None:
        """Save it at a resolution for print, unless `dpi` is given."""
        options.setdefault("dpi", _PRINT_DPI)
        super().savefig(fname, **options)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """A notebook shows a cell's last line and then every open figure, so this one would come twice."""
        if "inline" in matplotlib.get_backend():
            pyplot.close(self)
        return {}


def colour_bar(shown: Any, label: str, room: float, is_cut: bool = False) -> None:
    """Draw a bar under axes that are about `room` inches wide. It ends in a point if values are cut off."""
    low, high = shown.get_clim()
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
    step, letters = ticks[1] - ticks[0], 1.5 + max(len(f"{tick:.6g}") for tick in ticks)
    every = math.ceil(letters * _LETTER / (step / (high - low) * _BAR * room))
    shape: dict[str, Any] = {
        "shrink": _BAR,
        "aspect": 12 * room,
        "pad": 0.025,
        "extend": "max" if is_cut else "neither",
    }
    inside = [tick for tick in ticks if low <= tick <= high]
    spaced = [tick for tick in inside if round(tick / step) % every == 0]
    labelled = spaced if len(spaced) > 1 else [inside[0], inside[-1]]  # one alone would give no scale
    shown.axes.figure.colorbar(shown, location="bottom", label=label, ticks=labelled, **shape)


def on_sheet(draw: Drawing) -> Figure:
    """Draw on a figure that pyplot knows, so that `pyplot.show` and `pyplot.savefig` find it."""
    figure = pyplot.figure(FigureClass=Sheet, dpi=_SCREEN_DPI)
    try:
        return _drawn(figure, draw)
    except Exception:
        pyplot.close(figure)
        raise


def as_png(draw: Drawing) -> bytes:
    """Draw a figure as PNG, and leave pyplot as it was."""
    file = io.BytesIO()
    _drawn(Figure(), draw).savefig(file, format="png", dpi=200)
    return file.getvalue()


def _drawn(figure: Figure, draw: Drawing) -> Figure:
    with matplotlib.rc_context(_STYLE):
        figure.set_layout_engine("compressed")
        draw(figure)
        figure.draw_without_rendering()  # ticks are made late, and would miss the style
    return figure
