"""A plate or a landscape as a figure, or as a notebook's picture. Matplotlib is an extra, and is imported here."""

# ruff: noqa: PLC0415

import base64
from functools import partial
from html import escape
from importlib.util import find_spec
from typing import TYPE_CHECKING

from coldpost.errors import MissingExtraError
from coldpost.figures.cell import sentences_html
from coldpost.figures.landscape import Landscape
from coldpost.figures.panels import Plate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from coldpost.figures.sheet import Drawing

_ADVICE = "Figures need Matplotlib: pip install 'coldpost[plot]'."


def figure_of(subject: Plate | Landscape) -> "Figure":
    if not find_spec("matplotlib"):
        raise MissingExtraError(_ADVICE)
    from coldpost.figures.sheet import on_sheet

    return on_sheet(_drawing(subject))


def figure_html(subject: Plate | Landscape, description: str) -> str:
    """The figure as HTML; or without Matplotlib, how to install it."""
    if not find_spec("matplotlib"):
        return sentences_html([_ADVICE])
    from coldpost.figures.sheet import as_png

    source = f"data:image/png;base64,{base64.b64encode(as_png(_drawing(subject))).decode()}"
    return f'<img src="{source}" alt="{escape(description)}" style="width: 100%; max-width: 1100px">'


def _drawing(subject: Plate | Landscape) -> "Drawing":
    from coldpost.figures.pictures import draw_plate
    from coldpost.figures.surfaces import draw_landscape

    return partial(draw_plate, subject) if isinstance(subject, Plate) else partial(draw_landscape, subject)
