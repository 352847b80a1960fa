"""A thumbnail that shows where a region lies in its image."""

import numpy as np
from bokeh.models import LinearColorMapper
from bokeh.palettes import Greys256
from bokeh.plotting import figure

from coldpost.images.display import Display
from coldpost.images.image import Image, Region
from coldpost_app.plots.theme import MISSING, SERIES, style

_SIDE = 192


def locator(image: Image, region: Region, **layout: object) -> figure:
    (rows, columns), small = image.pixels.shape, image.shrunk(_SIDE).pixels.astype(np.float32)
    low, high = np.nanquantile(small, [0.005, 0.995]).tolist()
    greys = LinearColorMapper(Greys256[:: -1 if image.inverted else 1], low=low, high=high, nan_color=MISSING)
    plot = figure(title="The region searched", match_aspect=True, tools="", toolbar_location=None, **layout)
    display = Display.of(image)
    plot.aspect_scale, (plot.y_range.flipped, plot.x_range.flipped) = 1 / display.aspect, display.flips
    plot.image([small[::-1]], x=0, y=-rows, dw=columns, dh=rows, color_mapper=greys)
    top, left, height, width = region
    plot.block(left, -top - height, width, height, fill_alpha=0, line_color=SERIES[1], line_width=2)
    style(plot)
    plot.axis.visible = plot.grid.visible = False
    return plot
