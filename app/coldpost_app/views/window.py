"""The range of values that pictures show as grey. It is the session's, so it holds across views and slices."""

import math
from collections.abc import Iterator
from typing import Any

import panel as pn
from bokeh import palettes
from bokeh.models import PrintfTickFormatter

from coldpost_app.components.form import Control
from coldpost_app.plots.maps import Scale, grey_scale, window_limits
from coldpost_app.state.session import Session

_CT_WINDOWS = {
    name: (level - width / 2, level + width / 2)
    for name, (level, width) in {
        "Soft tissue": (40, 400),
        "Lung": (-600, 1500),
        "Bone": (400, 1800),
        "Brain": (40, 80),
        "Liver": (60, 160),
    }.items()
}


class Window:
    def __init__(self, session: Session) -> None:
        self._session, self._key, self._is_following = session, "", False
        self.slider = pn.widgets.RangeSlider(
            label="Window", width=190, margin=(0, 10, 0, 14), format=PrintfTickFormatter(format="%.6g")
        )
        self.slider.param.watch(self._slid, "value")

    def scale(self) -> Scale:
        """Also brings the slider up to date."""
        source = self._session.setup.source
        if (key := source.scene_key) != self._key:
            self._key = key
            self._reset()
        chosen_for, chosen = self._session.window or ("", self._own)
        palette, low, high = scale = chosen if chosen_for == key else self._own
        start, end = self._ends
        self._is_following = True
        self.slider.param.update(start=min(start, low), end=max(end, high), step=self._step, value=(low, high))
        self._is_following, self._palette = False, palette
        return scale

    def presets(self) -> Iterator[Control]:
        if self._session.setup.source.problem.canvas.units == "HU":
            names = {self._own[1:]: "Default"} | {ends: name for name, ends in _CT_WINDOWS.items()}
            now = names.get(self.slider.value, "Custom")
            options = {name: name for name in ("Default", *_CT_WINDOWS, now)}
            yield Control("select", "CT", self._choose, now, options, style="inline")

    def _reset(self) -> None:
        problem = self._session.setup.source.problem
        image = problem.reference or problem.canvas
        palette, low, high = grey_scale(image)
        start, end = window_limits(image)
        digits = 3 - math.floor(math.log10(end - start))
        start, low, high, end = (round(value, digits) for value in (start, low, high, end))
        self._own: Scale = palette, low, high
        self._ends, self._step = (start, end), 10.0**-digits

    def _choose(self, name: str) -> None:
        ends = _CT_WINDOWS.get(name)
        self._session.window = (self._key, (list(palettes.Greys256), *ends)) if ends else None

    def _slid(self, event: Any) -> None:
        if not self._is_following:
            self._session.window = self._key, (self._palette, event.new[0], event.new[1])
            self._session.touch()
