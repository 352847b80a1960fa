"""The figures' dark look. It is set on each figure, so a notebook's other plots keep theirs."""

from typing import Any

from bokeh.models import NoOverlap

BACKGROUND, SURFACE, LINE, TEXT, MUTED = "#14171c", "#1d222a", "#333b47", "#e6eaf0", "#a9b3c1"
MISSING = "#2a3f55"
"""The colour of NaN, which no palette of a picture has."""
SERIES = ("#56b4e9", "#e69f00", "#2fc79b", "#e58fc0", "#f0e442", "#f0763a", "#a59bff", "#c9d1dc")
"""The curves' colours: Okabe and Ito's, which suit colour-blind readers, lightened for a dark page."""
FONT = "Inter, system-ui, sans-serif"


def text_style(prefix: str, colour: str = MUTED, size: int = 11) -> dict[str, Any]:
    return {
        f"{prefix}_color": colour,
        f"{prefix}_font": FONT,
        f"{prefix}_font_size": f"{size}px",
        f"{prefix}_font_style": "normal",
    }


COLOUR_BAR = {
    "background_fill_alpha": 0,
    "major_tick_line_color": None,
    "padding": 3,
    **text_style("major_label_text"),
    **text_style("title_text"),
}


def style(figure: Any) -> None:
    figure.update(background_fill_color=SURFACE, border_fill_color=BACKGROUND, outline_line_color=LINE)
    figure.toolbar.logo = None
    if figure.title:
        figure.title.update(**text_style("text", TEXT, 14))
    for grid in figure.grid:
        grid.update(grid_line_color=LINE, grid_line_alpha=0.6)
    for axis in figure.axis:
        axis.update(axis_line_color=LINE, major_tick_line_color=LINE, minor_tick_line_color=None)
        axis.update(
            major_label_policy=NoOverlap(), **text_style("major_label_text"), **text_style("axis_label_text", size=12)
        )
    for legend in figure.legend:
        legend.update(
            background_fill_alpha=0,
            border_line_color=None,
            spacing=0,
            padding=2,
            margin=6,
            label_height=14,
            glyph_height=14,
            **text_style("label_text", TEXT),
        )


def style_hook(plot: Any, element: Any) -> None:
    """`style`, as HoloViews calls it."""
    style(plot.state)
