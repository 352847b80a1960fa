"""A comparison's images and maps side by side, with linked zoom and one colour scale."""

from bokeh import layouts

from coldpost.evaluation.comparison import Table
from coldpost.fitting.problem import Problem
from coldpost.images.image import Array, Region
from coldpost_app.plots.pictures import MAPS, Picture, Viewport, grey_scale, map_scale

GALLERY_HELP = "Each variant's first seed. Ctrl and the wheel zoom; a double click resets."


class Gallery:
    """The noisy and the clean image in the first column, then each variant's first seed."""

    def __init__(self, problem: Problem, labels: list[str], map_rows: int = 1, live: bool = True) -> None:
        self._problem, self.viewport = problem, Viewport(live)
        self._placed = Region(0, 0, *problem.image.pixels.shape)
        self.viewport.frame(self._placed)
        titles = [["Noisy input", *labels]] + [
            ["Clean image" if row == 0 else "Noisy input", *labels] for row in range(map_rows)
        ]
        self._rows = [
            [
                Picture(self.viewport, title, "ctrl", name=title, sizing_mode="stretch_width", height=270)
                for title in row
            ]
            for row in titles
        ]
        for picture in (picture for row in self._rows for picture in row):
            picture.figure.title.update(text_font_size="11px")
        strips = (layouts.row(*(each.figure for each in strip), sizing_mode="stretch_width") for strip in self._rows)
        self.layout = layouts.column(*strips, sizing_mode="stretch_width")
        self._maps: dict[tuple[int, str], Array] = {}

    def show(self, table: Table, map_names: list[str]) -> None:
        image, clean = self._problem.image, self._problem.reference
        assert clean is not None
        results = {column: entries[0].result for column, entries in enumerate(table.by_variant().values(), 1)}
        finished = {column: result for column, result in results.items() if result is not None}
        greys = [(row[0], clean.pixels if index == 1 else image.pixels) for index, row in enumerate(self._rows)]
        scale = grey_scale(clean)
        for picture, values in greys + [(self._rows[0][column], result.mean) for column, result in finished.items()]:
            picture.set_scale(scale, image.units)
            picture.show(values, self._placed, image.slope, image.intercept)
        for row, name in zip(self._rows[1:], map_names, strict=True):
            for column, result in finished.items():
                if (column, name) not in self._maps:
                    self._maps[column, name] = MAPS[name].values(result, self._problem)
            maps = {column: self._maps[column, name] for column in finished}
            for column, values in maps.items():
                row[column].set_scale(
                    map_scale(list(maps.values()), image, MAPS[name].signed), f"{name.lower()} {image.units}"
                )
                row[column].show(values, self._placed, abs(image.slope))
        for column in results.keys() - finished.keys():
            for row in self._rows:
                row[column].clear("No result yet")
