"""What a restoration starts from: a picture that moves with the others, or a sinogram, which cannot."""

from collections.abc import Callable

import numpy as np
import panel as pn

from coldpost.fitting.problem import Problem
from coldpost.images.display import Display
from coldpost.images.image import Array, Region
from coldpost.operators.picture import enlarged
from coldpost_app.plots.maps import Scale, grey_scale
from coldpost_app.plots.pictures import Picture, Viewport
from coldpost_app.state.source import Source


class DataPictures:
    def __init__(self, viewport: Viewport, on_move: Callable[[], None]) -> None:
        self._viewports = viewport, Viewport(stretches=True)
        self._viewports[1].on_move(on_move)
        self.linked, self._sinogram = pictures = [
            Picture(each, "Input", name=name, sizing_mode="stretch_both", visible=False)
            for each, name in zip(self._viewports, ("data", "sinogram"), strict=True)
        ]
        for picture in pictures:
            picture.set_narrow(True)
        self.panes = [pn.pane.Bokeh(each.figure, css_classes=["shrinks"]) for each in pictures]
        self._made: tuple[Problem, str, Array, Scale] | None = None

    def reset(self) -> None:
        for viewport in self._viewports:
            viewport.reset()

    def show(self, source: Source | None, scale: Scale) -> None:
        """`scale` is the result's, which does not suit a sinogram."""
        is_sinogram = source is not None and source.task.kind == "ct" and (source.is_sinogram or not source.obstacle)
        # Not on their panes: Panel ignores that a Bokeh pane is hidden before it is first drawn.
        self.linked.figure.visible, self._sinogram.figure.visible = source is not None and not is_sinogram, is_sinogram
        if source is None:
            return
        problem = source.problem
        image = problem.inversion.shown
        if self._made is None or self._made[0] is not problem:
            title, pixels = _shown(problem)
            # Always a new array, so that a brush's stroke is answered even if it changed nothing.
            self._made = problem, title, pixels.view(), grey_scale(image)
        _, title, pixels, own_scale = self._made
        picture, whole = self._sinogram if is_sinogram else self.linked, Region(0, 0, *pixels.shape)
        if is_sinogram:
            self._viewports[1].frame(whole, Display())
        picture.set_scale(own_scale if is_sinogram else scale, image.units)
        picture.show(pixels, whole, image.slope, image.intercept)
        picture.figure.title.update(text=f"Sinogram: {len(pixels)} views" if is_sinogram else title)


def _shown(problem: Problem) -> tuple[str, Array]:
    """A title for the data, and their pixels: those of a picture on the result's grid."""
    pixels = problem.image.pixels
    holes = np.isnan(pixels).mean()
    title = f"Input: {holes:.1%} missing" if holes else "Input: {} × {}".format(*pixels.shape)
    return title, enlarged(pixels, problem.shape) if problem.operator.keeps_values else pixels
