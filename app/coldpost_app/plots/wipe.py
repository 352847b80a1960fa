"""A second picture laid over the right of a first, with a divider to drag. The browser does the cutting."""

from bokeh.models import ColumnDataSource, CustomJS, LinearColorMapper, Span

from coldpost_app.plots.pictures import Picture
from coldpost_app.plots.theme import SERIES

# Changed in place, so that nothing is sent back to the server.
_CUT = """
const {whole: [whole], image: [image], x: [left], dw: [width]} = source.data;
if (!whole) return;
const columns = whole.shape[1], cut = (divider.location - left) * columns / width - 0.5;
const isLeft = (index) => (index % columns < cut) === (across.start < across.end);
for (let index = 0; index < whole.length; index++) image[index] = isLeft(index) ? NaN : whole[index];
source.change.emit();
"""


class Wipe:
    def __init__(self, under: Picture, over: Picture) -> None:
        self._over, self._sent, self._middle = over, object(), 0.0
        self._source = ColumnDataSource({name: [] for name in (*over.source.data, "whole")})
        self._colours = LinearColorMapper(palette=over.colours.palette, nan_color=(0, 0, 0, 0))
        under.figure.image("image", "x", "y", "dw", "dh", source=self._source, color_mapper=self._colours)
        self._divider = Span(
            dimension="height", editable=True, visible=False, line_color=SERIES[0], line_width=3, name="divider"
        )
        under.figure.add_layout(self._divider)
        self._hover = under.hover
        self._hovered = list(self._hover.renderers)
        cut = CustomJS(
            args={"source": self._source, "divider": self._divider, "across": under.figure.x_range}, code=_CUT
        )
        self._divider.js_on_change("location", cut)
        self._source.js_on_change("data", cut)

    def show(self, middle: float) -> None:
        """Follow the picture that lies over. The divider starts at the column `middle`."""
        over = self._over
        if not self._divider.visible or middle != self._middle:
            self._middle = middle
            self._divider.update(location=middle, visible=True)
            self._hover.renderers = []  # it would read the values underneath
        if self._colours.palette != over.colours.palette:
            self._colours.palette = over.colours.palette
        self._colours.update(low=over.colours.low, high=over.colours.high)
        if (data := over.source.data) is not self._sent:
            self._sent = data
            self._source.data = {**data, "whole": [image.copy() for image in data["image"]]}

    def hide(self) -> None:
        if self._divider.visible:
            self._divider.visible, self._hover.renderers, self._sent = False, self._hovered, object()
            self._source.data = {name: [] for name in self._source.data}
