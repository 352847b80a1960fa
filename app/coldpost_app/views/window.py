"""The range of values that pictures show as grey. It is the session's, so it holds across views and slices."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import panel as pn
from bokeh import palettes

from coldpost.errors import SettingsError
from coldpost.settings import Spec
from coldpost_app.components.form import Control, Form
from coldpost_app.plots.maps import Scale, grey_scale, window_limits
from coldpost_app.state.field import parse
from coldpost_app.state.session import Session
from coldpost_app.wording import number

_CT_WINDOWS = {  # level and width
    "Soft tissue": (40, 400),
    "Lung": (-600, 1500),
    "Bone": (400, 1800),
    "Brain": (40, 80),
    "Liver": (60, 160),
}
_LEVEL = Spec("Level", "", float, (-1e30, 1e30))
_WIDTH = Spec("Width", "", float, (1e-30, 1e30))


class Window:
    def __init__(self, session: Session, form: Callable[..., Form]) -> None:
        """`form` is the view's."""
        self._session, self._key, self._is_following = session, "", False
        self.slider = pn.widgets.RangeSlider(
            label="", show_value=False, tooltips=False, width=208, margin=(4, 8, 0, 16)
        )
        self.layout = pn.Column(form(self._numbers, sizing_mode=None, width=224, margin=(0, 0, 0, 8)), self.slider)
        self.slider.param.watch(self._slid, "value")

    def scale(self) -> Scale:
        """The grey scale of the chosen window. This also brings the slider up to date."""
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
            names = {self._own[1:]: "Default"} | {
                (level - width / 2, level + width / 2): name for name, (level, width) in _CT_WINDOWS.items()
            }
            now = names.get(self.slider.value, "Custom")
            options = {name: name for name in ("Default", *_CT_WINDOWS, now)}
            yield Control("select", "CT", self._choose, now, options, style="inline")

    def _numbers(self) -> Iterator[Control]:
        low, high = self.slider.value
        level, width = (low + high) / 2, high - low
        digits = 9 - math.floor(math.log10(max(abs(low), abs(high)) or 1))  # short of the sum's rounding error
        for spec, value, act in (
            (_LEVEL, level, lambda text: self._set(parse(_LEVEL, text), width)),
            (_WIDTH, width, lambda text: self._set(level, parse(_WIDTH, text))),
        ):
            yield Control("text", spec.label, act, number(round(value, digits) + 0), style="inline half small")

    def _set(self, level: float, width: float) -> None:
        """A window that is given in numbers is linear, as on any viewer."""
        low, high = level - width / 2, level + width / 2
        if low == high:
            raise SettingsError(f"A Width of {width:g} is too narrow for a Level of {level:g}.")
        greys = list(palettes.Greys256[:: -1 if self._session.setup.source.problem.canvas.inverted else 1])
        self._session.window = self._key, (greys, low, high)

    def _reset(self) -> None:
        problem = self._session.setup.source.typical.problem
        image = problem.reference or problem.canvas
        palette, low, high = grey_scale(image)
        start, end = window_limits(image)
        digits = 3 - math.floor(math.log10(end - start))
        start, low, high, end = (round(value, digits) for value in (start, low, high, end))
        self._own: Scale = palette, low, high
        self._ends, self._step = (start, end), 10.0**-digits

    def _choose(self, name: str) -> None:
        if name in _CT_WINDOWS:
            self._set(*_CT_WINDOWS[name])
        elif name == "Default":
            self._session.window = None

    def _slid(self, event: Any) -> None:
        if not self._is_following:
            self._session.window = self._key, (self._palette, event.new[0], event.new[1])
            self._session.touch()
