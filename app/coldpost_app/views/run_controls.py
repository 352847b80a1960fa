"""The rest of the sidebar: the settings, and the buttons that start and stop work."""

from dataclasses import replace
from typing import Any

import panel as pn

from coldpost.fitting.presets import search_box
from coldpost.settings import SearchSettings, Settings
from coldpost_app.components.log_slider import LogSlider
from coldpost_app.views.base import Text, View, control_for

_WIDE: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": (3, 5)}
_NONE = "Choose…"


class RunControls(View):
    def build(self) -> pn.viewable.Viewable:
        session = self.session
        self._unfolded = False
        self._saved_names: list[str] = []
        self._controls = {name: self._setting(name) for name in Settings.specs()}
        sliders = [control for control in self._controls.values() if isinstance(control, LogSlider)]
        others = [control for control in self._controls.values() if control not in sliders]
        others += [self._search_setting(name) for name in SearchSettings.specs()]
        self._denoise = self.button("Denoise", session.denoise, color="primary", **_WIDE)
        self._search = self.button("Find best T, σ", session.search, **_WIDE)
        self._stop = self.button("Stop", session.stop, width=70, margin=(3, 5))

        self._saved = self.bind(
            pn.widgets.Select(label="Use saved settings", options=[_NONE], **_WIDE),
            lambda name: session.adopt(session.saved.load(name), f"Loaded {name}"),
            lambda: _NONE,
        )
        self._name = pn.widgets.TextInput(label="Save these settings as", placeholder="a name", **_WIDE)
        self._more = pn.Column(
            pn.FlexBox(*others, sizing_mode="stretch_width"),
            self._saved,
            pn.Row(
                self._name, self.button("Save", self._save, align="end", margin=(3, 5)), sizing_mode="stretch_width"
            ),
            visible=False,
            sizing_mode="stretch_width",
        )
        for control in others:
            control.param.update(sizing_mode=None, width=124)
        self._fold = self.button("▸ More settings", self._toggle, css_classes=["fold"], **_WIDE)
        return pn.Column(
            Text("Posterior", "heading", margin=(8, 5, 2, 5)),
            *sliders,
            self._denoise,
            pn.Row(self._search, self._stop, sizing_mode="stretch_width"),
            self._fold,
            self._more,
            sizing_mode="stretch_width",
        )

    def update(self) -> None:
        session, settings = self.session, self.session.settings
        for name, control in self._controls.items():
            control.visible = getattr(settings, name) is not None
        rows, columns = session.region[2:] if session.region else session.source.problem.image.pixels.shape
        self._controls["temperature"].param.update(mark=1 / (rows * columns), mark_label="▲ 1/N")
        busy = {job.run.record.kind for job in session.running}
        self._denoise.param.update(
            disabled="denoise" in busy, label="Denoise the region" if session.region else "Denoise"
        )
        self._search.param.update(
            disabled="tune" in busy or not search_box(settings),
            label="Find best T, σ" if settings.method == "mfvi" else "Find best settings",
        )
        self._stop.disabled = not busy
        self._more.visible = self._unfolded
        self._fold.label = "▾ Fewer settings" if self._unfolded else "▸ More settings"
        self._saved.options = [_NONE, *self._saved_names]

    def _setting(self, name: str) -> Any:
        spec, session = Settings.specs()[name], self.session
        if spec.kind is float:
            control = LogSlider(label=spec.label, help=spec.help, low=spec.bounds[0], high=spec.bounds[1], **_WIDE)
        else:
            control = control_for(spec)

        def read() -> Any:
            value = getattr(session.settings, name)
            return control.value if value is None else value

        return self.bind(control, lambda value: session.change(**{name: value}), read)

    def _search_setting(self, name: str) -> Any:
        session = self.session
        return self.bind(
            control_for(SearchSettings.specs()[name]),
            lambda value: setattr(session, "search_settings", replace(session.search_settings, **{name: value})),
            lambda: getattr(session.search_settings, name),
        )

    def _toggle(self) -> None:
        self._unfolded = not self._unfolded
        self._list_saved()

    def _save(self) -> None:
        self.session.saved.save(self._name.value_input or "", self.session.settings)
        self.session.adopt(self.session.settings, "Saved")
        self._list_saved()

    def _list_saved(self) -> None:
        self._saved_names = self.session.saved.names()
