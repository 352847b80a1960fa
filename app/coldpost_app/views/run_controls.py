"""The rest of the sidebar: the settings, and the buttons that start and stop work."""

import math
from collections.abc import Iterator
from functools import partial

import panel as pn

from coldpost.fitting.presets import search_box
from coldpost.settings import SearchSettings, Settings
from coldpost_app import text
from coldpost_app.components.form import Control
from coldpost_app.state import actions, priors
from coldpost_app.state.fields import FIELDS, LEARNT_PRIOR
from coldpost_app.state.setup import Setup
from coldpost_app.views.base import Fold, View, button, notes

_ALL = "The pre-trained prior is fitted once, on this slice, for all of them. The others are fitted to each."
_T_AND_SIGMA = "A warmer posterior (T) smooths more. A wider prior (σ) fits the image more closely."
_SLIDERS = {name: spec for name, spec in Settings.specs().items() if spec.kind is float}


class RunControls(View):
    def build(self) -> pn.viewable.Viewable:
        self._fold = Fold("More settings", "Fewer settings")
        self._name = ""
        return self.form(self._controls, margin=(3, 12, 10, 12))

    def _controls(self) -> Iterator[Control]:
        setup = self.session.setup
        yield Control("heading", "Prior and posterior")
        yield from self.fields("prior", style="cards", kind="radio")
        yield from (learnt := list(self._learnt()))
        rows, columns = setup.region[2:] if setup.region else setup.source.problem.image.pixels.shape
        for name, spec in _SLIDERS.items():
            mark = (-math.log10(rows * columns), "▲ 1/N") if name == "temperature" else None
            scale, slide = (*map(math.log10, spec.bounds), 0.05), partial(self.session.slide, name)
            yield from self.fields(name, style="", kind="log", scale=scale, mark=mark, act=slide)
        yield from notes(_T_AND_SIGMA if setup.settings.method == "mfvi" and not learnt else "")  # no room for both
        yield self._fold.control()
        if self._fold.is_open:
            yield from self.fields(*(name for name in Settings.specs() if name not in (*_SLIDERS, "defects")))
            yield from self.fields("region", style="wide")
            yield Control("heading", "Search")
            yield from self.fields(*SearchSettings.specs())
            yield from self.fields(*(f"{name}_range" for name in _SLIDERS), style="wide")
            yield from self._saved()
        else:
            yield from notes(self._unusual())

    def _learnt(self) -> Iterator[Control]:
        """Only a user who has a learnt prior is offered one."""
        session, setup = self.session, self.session.setup
        names = {key: label.name for key, label in session.priors.labels().items()}
        if setup.in_use:
            names.setdefault(setup.prior_key, f"{setup.in_use.name} (the run's copy)")
        if names and not setup.source.task.restores:
            use, options = partial(priors.use, session), {"": "None"} | names
            yield Control("select", LEARNT_PRIOR, use, setup.prior_key, options, style="inline grows")
        problem = setup.problem
        yield from notes(*problem.warnings, style="caution")
        if problem.noise is not setup.source.problem.noise:
            yield from notes(f"With it, the noise is taken as {problem.describe_noise()}.")

    def _unusual(self) -> str:
        """The folded settings that differ from the prior's defaults."""
        setup = self.session.setup
        usual = Setup(setup.source).with_prior(setup.prior)
        fields = (FIELDS[name] for name in ("preset", "method", "iterations", "seed"))
        return "; ".join(
            f"{each.label}: {each.shown(setup)}" for each in fields if each.read(setup) != each.read(usual)
        )

    def _saved(self) -> Iterator[Control]:
        session, names = self.session, self.session.saved.names()
        yield Control("heading", "Saved settings")
        if names:
            options = {"": "Choose…"} | {name: name for name in names}
            yield Control("select", "Use saved settings", self._load, options=options, style="wide")
        yield Control("text", "Name", partial(setattr, self, "_name"), self._name, style="grows")
        yield button("Save", lambda: actions.save_settings(session, self._name))
        yield button(
            "Delete", lambda: actions.delete_settings(session, self._name.strip()), self._name.strip() in names
        )

    def _load(self, name: str) -> None:
        self._name = name
        actions.load_settings(self.session, name)


class RunButtons(View):
    def build(self) -> pn.viewable.Viewable:
        return self.form(self._controls, margin=0, css_classes=["pinned"], styles={"padding": "8px 12px 6px"})

    def _controls(self) -> Iterator[Control]:
        session, setup = self.session, self.session.setup
        task = setup.source.task
        series = None if task.restores else setup.source.file.series
        yield button(
            "Denoise region" if setup.region else task.words.verb,
            partial(session.start, "denoise"),
            session.may_start("denoise"),
            name="denoise",
            style="primary grows" if series else "primary wide",
        )
        if series:
            start, label = partial(session.start, "series"), f"Denoise all {len(series)}"
            yield button(label, start, session.may_start("series"), name="series", style="primary grows", help=_ALL)
        yield button(
            "Find best T, σ" if setup.settings.method == "mfvi" else "Find best settings",
            partial(session.start, "tune"),
            session.may_start("tune") and bool(search_box(setup.settings)),
            name="search",
            style="grows",
        )
        yield button("Stop", session.stop, bool(session.running) or session.is_starting, style="narrow")
        yield from notes(text.DISCLAIMER)
