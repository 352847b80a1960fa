"""Random sequences of actions. The truth is rebuilt from the controls' texts and the files alone."""

import tempfile
from contextlib import ExitStack

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from coldpost.fitting.presets import search_box
from coldpost.images.image import as_image
from coldpost.images.series.series import SeriesFile
from coldpost.noise.model import add_noise
from coldpost.settings import SearchSettings, Settings
from coldpost_app.state import actions
from coldpost_app.state.fields import FIELDS
from coldpost_app.state.session import Session
from tests.page.user import LONG, User, npy, quick_service, scene, stack

FRAMES = {
    "first.npy": [scene(0)],
    "wide.npy": [scene(1, shape=(40, 72))],
    "stack.tif": [scene(seed) for seed in (2, 3, 4)],
    "clean.npy": [scene(5, 0.1)],
    "cleans.tif": [scene(seed, 0.1) for seed in (6, 7, 8)],
}
FILES = {name: npy(each[0]) if len(each) == 1 else stack(each) for name, each in FRAMES.items()} | {"words": b"words"}
TEXTS = {
    "size": ["", "32"],
    "frame": ["1", "2", "9"],
    "region": ["", "2, 4, 24, 20", "0 0 16 16", "1,2,3"],
    "mode": ["own", "simulated", "reference"],
    "add_noise": ["0.05", "7"],
    "noise_level": ["", "12.5", "1,5"],
    "noise_correlation": ["", "0.3"],
    "prior": ["deep image prior", "untrained", "pre-trained"],
    "preset": ["fast", "best", "mini"],
    "method": ["mfvi", "dip", "sgld"],
    "temperature": ["3e-7", "1", "", "cold"],
    "prior_scale": ["0.123456789"],
    "iterations": ["7", str(LONG), "1e7", ""],
    "seed": ["3", "", "1.5"],
    "defects": ["fill"],
    "temperature_range": ["1e-9 to 1e-7", "1e-7 to 1e-9", ""],
    "steps": ["2"],
    "seeds": ["2", "0"],
}
ENTRIES = st.sampled_from([(name, text) for name, texts in TEXTS.items() for text in texts])


def shown(session):
    source = session.setup.source
    texts = {name: session.text(name) for name, field in FIELDS.items() if field.applies(session.setup)}
    return texts | {"file": source.file.image.name, "reference": source.reference and source.reference.image.name}


def picture(texts, name):
    frames = FRAMES[name]
    image = as_image(frames[int(texts.get("frame", 0)) if len(frames) > 1 else 0])
    return image.shrunk(int(texts["size"])) if texts["size"] else image


def input_of(texts):
    image = picture(texts, texts["file"])
    return add_noise(image, float(texts["add_noise"])) if texts["mode"] == "simulated" else image


def assert_runs_as_shown(work, texts):
    (problem,) = work.problems
    assert np.array_equal(problem.image.pixels, input_of(texts).pixels)
    clean = {"own": None, "simulated": texts["file"], "reference": texts["reference"]}[texts["mode"]]
    assert (problem.reference is None) == (texts["mode"] == "own")
    assert clean is None or np.array_equal(problem.reference.pixels, picture(texts, clean).pixels)
    assert list(problem.region or ()) == [int(each) for each in texts["region"].split(",") if each]
    told = [float(texts[name]) if texts[name] else None for name in ("noise_level", "noise_correlation")]
    assert [problem.hints.level, problem.hints.correlation] == told
    fitted = work.settings
    if work.kind == "compare":
        assert [each.method for each in work.variants] == texts["methods"].split("; ")
        assert work.seeds == int(texts["seeds"])
        fitted = next(each for each in work.variants if each.method == texts["method"])
    for name, spec in Settings.specs().items():
        if name != "neighbours":
            assert getattr(fitted, name) == (spec.kind(texts[name]) if name in texts else None)
    if "neighbours" in texts:
        assert fitted.neighbours == (texts["neighbours"] == "use")
    assert (texts["prior"] == "pre-trained") == (fitted.preset in ("fast", "best"))
    if work.kind == "tune":
        assert work.search == SearchSettings(texts["acquisition"], int(texts["steps"]))
        for name, ends in (search_box(work.settings) | (work.box or {})).items():
            assert list(ends) == [float(each) for each in texts[f"{name}_range"].split(" to ")]


class Page(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.service = self.stack.enter_context(quick_service(self.stack.enter_context(tempfile.TemporaryDirectory())))
        self.user, self.started = User(self.service), {}

    def teardown(self):
        self.stack.close()

    def finish(self):
        """Check what has started against what the page now shows. Searches and comparisons need not run."""
        session = self.user.session
        self.user.wait()
        new = [job for job in session.history.jobs if job.run.record.id not in self.started]
        assert len(self.service.active()) == len(new) <= 1
        for job in new:
            texts = shown(session)
            assert_runs_as_shown(job.run.work, texts)
            kind = job.run.work.kind
            self.started[job.run.record.id] = {
                name: text
                for name, text in texts.items()
                if name not in FIELDS or FIELDS[name].only_for in (None, kind)
            }
            self.service.gate.set() if kind == "denoise" else job.stop()
            job.done.wait()

    @rule(entries=st.lists(ENTRIES, min_size=1, max_size=3))
    def enter(self, entries):
        self.type(entries)
        self.user.wait()

    def type(self, entries):
        for name, text in entries:
            if FIELDS[name].applies(self.user.session.setup):
                self.user.do(Session.enter, name, text, wait=False)

    @rule(act=st.sampled_from([actions.upload, actions.upload_reference]), name=st.sampled_from(list(FILES)))
    def upload(self, act, name):
        self.user.do(act, [SeriesFile(name, data=FILES[name])])

    @rule()
    def apply_a_point(self):
        self.user.do(actions.apply_point, Settings("best", seed=9), {"temperature": 2e-9, "prior_scale": 2.0}, "It")

    @rule(entries=st.lists(ENTRIES, max_size=2), kind=st.sampled_from(["denoise", "denoise", "tune", "compare"]))
    def type_and_double_click(self, entries, kind):
        self.service.gate.clear()
        self.type(entries)
        self.user.do(Session.start, kind, wait=False)
        self.user.do(Session.start, kind)
        self.finish()

    @precondition(lambda self: self.user.session.question)
    @rule(entries=st.lists(ENTRIES, max_size=1), yes=st.booleans())
    def answer(self, entries, yes):
        self.service.gate.clear()
        self.type(entries)
        self.user.do(Session.answer, yes)
        self.finish()

    @precondition(lambda self: self.started)
    @rule(data=st.data(), reload=st.booleans())
    def open(self, data, reload):
        run_id = list(self.started)[data.draw(st.integers(0, len(self.started) - 1))]
        self.user = User(self.service) if reload else self.user
        self.user.do(Session.open, run_id)
        assert self.started[run_id].items() <= shown(self.user.session).items()

    @precondition(lambda self: self.started)
    @rule()
    def delete(self):
        self.service.delete(self.started.popitem()[0])
        self.user.wait()

    @invariant()
    def a_run_shows_only_beside_its_input(self):
        session = self.user.session
        texts = shown(session) | {name: FIELDS[name].read(session.setup) for name in session.errors}
        for kind in ("denoise", "tune", "compare"):
            if latest := session.history.latest(session.setup, kind):
                assert latest[0].run_id in self.started
                assert np.array_equal(latest[1].run.work.problems[0].image.pixels, input_of(texts).pixels)


TestPage = Page.TestCase
TestPage.settings = settings(max_examples=25, stateful_step_count=14)
