"""A comparison's images and maps side by side, with linked zoom and one colour scale."""

import textwrap

from bokeh import layouts

from coldpost.evaluation.comparison import Table
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.images.display import Display
from coldpost.images.image import Array, Region
from coldpost_app.plots.maps import MAPS, grey_scale, map_scale
from coldpost_app.plots.pictures import LEAST_HEIGHT, Picture, Viewport

GALLERY_HELP = "Each variant's first seed. Ctrl and the wheel zoom; a double click resets."
_ABREAST = 5  # the four methods, and another's result
_ROW = 100  # letters of titles that fit across a small screen


class Gallery:
    """Blocks of variants, each with its images over its maps, and the noisy and the clean image in its first column."""

    def __init__(self, problem: Problem, table: Table, map_rows: int = 1, live: bool = True) -> None:
        self._problem, self.viewport = problem, Viewport(live)
        self.others = table.others
        labels = [*table.by_variant(), *["Other result"] * len(table.others)]
        self._placed = Region(0, 0, *problem.canvas.pixels.shape)
        self.viewport.frame(self._placed, Display.of(problem.canvas))
        sizing = "stretch_both" if live and map_rows and len(labels) <= _ABREAST else "stretch_width"
        height = 240 if map_rows else LEAST_HEIGHT
        letters = _ROW // (1 + min(len(labels), _ABREAST))
        lines = max(len(textwrap.wrap(label, letters)) for label in labels)

        def picture(title: str) -> Picture:
            wrapped = textwrap.wrap(title, letters)
            padded = "\n".join([" "] * (lines - len(wrapped)) + wrapped)  # so that all pictures have one size
            made = Picture(self.viewport, padded, "ctrl", name=title, sizing_mode=sizing, height=height)
            made.figure.title.update(text_font_size="11px")
            return made

        self._variants = [[picture(label) for _ in range(1 + map_rows)] for label in labels]
        start = problem.operator.words.classical
        self._given, strips = [], []
        for first in range(0, len(labels), _ABREAST):
            given = [picture("Clean image" if row == 1 else start) for row in range(1 + map_rows)]
            self._given.append(given)
            block = [[each.figure for each in column] for column in (given, *self._variants[first : first + _ABREAST])]
            while first and len(block) <= _ABREAST:
                block.append([layouts.Spacer(sizing_mode=sizing) for _ in given])
            strips += [layouts.row(*strip, sizing_mode=sizing) for strip in zip(*block, strict=True)]
        self.layout = layouts.column(*strips, sizing_mode=sizing)
        self._maps: dict[tuple[int, str], Array] = {}

    def show(self, table: Table, map_names: list[str]) -> None:
        image, clean = self._problem.canvas, self._problem.reference
        assert clean is not None
        fits = [entries[0].result for entries in table.by_variant().values()]
        results: list[Result | Array | None] = [*fits, *(other.pixels for other in self.others)]
        finished = {index: result for index, result in enumerate(results) if result is not None}
        greys = [
            (each, (clean if row == 1 else image).pixels) for given in self._given for row, each in enumerate(given)
        ]
        scale = grey_scale(clean)
        for index, result in finished.items():
            greys.append((self._variants[index][0], result.mean if isinstance(result, Result) else result))
        for picture, values in greys:
            picture.set_scale(scale, image.units)
            picture.show(values, self._placed, image.slope, image.intercept)
        for row, name in enumerate(map_names, 1):
            self._show_maps(row, name, finished)
        for index, column in enumerate(self._variants):
            for picture in column if index not in finished else ():
                picture.clear("No result yet")

    def _show_maps(self, row: int, name: str, finished: dict[int, Result | Array]) -> None:
        mapped = [index for index, result in finished.items() if isinstance(result, Result) or MAPS[name].signed]
        for index in mapped:
            if (index, name) not in self._maps:
                self._maps[index, name] = MAPS[name].values(finished[index], self._problem)
        scale = map_scale([self._maps[index, name] for index in mapped], MAPS[name].signed)
        for index in finished:
            picture = self._variants[index][row]
            picture.set_scale(scale, f"{name.lower()} {self._problem.canvas.units}")
            if index in mapped:
                picture.show(self._maps[index, name], self._placed)
            else:
                picture.clear("No error bars")
