"""The state of one page, and everything that a user can do to it."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import param

from coldpost.errors import ColdpostError, RunError, SettingsError, explain
from coldpost.jobs.job import Job
from coldpost.jobs.saved_priors import SavedPriors
from coldpost.jobs.saved_settings import SavedSettings
from coldpost.jobs.service import Service
from coldpost.jobs.work import Work
from coldpost.settings import STRENGTH, Settings
from coldpost_app.state.address import Address, Numbers
from coldpost_app.state.chores import Chores
from coldpost_app.state.fields import FIELDS, describe, dropped_files
from coldpost_app.state.history import History, reopen
from coldpost_app.state.launch import Launch
from coldpost_app.state.live import continuation, fit_to_continue, is_passed_over
from coldpost_app.state.setup import Setup
from coldpost_app.state.unread import Unread
from coldpost_app.wording import duration

Value = TypeVar("Value")

_LOG = logging.getLogger("coldpost")
_STARTING = "Starting"
_MOST_NAMED = 4  # changes that fit into a line
_OF_A_PRIOR = {spec.label for spec in Settings.specs().values()}


class Message(NamedTuple):
    text: str
    is_error: bool = False


class Question(NamedTuple):
    """A request for confirmation. It lapses when the setup changes, so a yes means what the page shows."""

    text: str
    yes: str
    act: Callable[[], object]


@dataclass(eq=False)
class _Typed:
    """What the user has put into a field, until the setup holds it."""

    text: str
    error: str | None = None


def _view_of(kind: str) -> str:
    return "denoise" if kind == "series" else kind


class Session(param.Parameterized):
    """Lives on the page's event loop. Every change of `setup` and every start is a chore, so they keep their order."""

    touched = param.Event(doc="Fires when the page may be out of date.")

    def __init__(self, service: Service, owner: str, setup: Setup) -> None:
        super().__init__()
        self.service, self.owner = service, owner
        self.setup = self._first_setup = setup
        self.saved = SavedSettings(service.store.root, owner)
        self.priors = SavedPriors(service.store.root, owner)
        self.history = History()
        self.message: Message | None = None
        self.question: Question | None = None
        self.view = "denoise"
        self.strength = 1.0
        self.marks: Numbers = {}
        """What is marked in the Measure view, by name."""
        self.marked_on: object = None
        """The grid that the marks were made on. None until they have been checked against one."""
        self.window: tuple[str, tuple[list[str], float, float]] | None = None
        """The input that a window was chosen for, and that window's palette and ends."""
        self.drawing: str | None = None
        """What a drag on the input would draw: a field's region, or the "mask"."""
        self.deliveries: list[tuple[str, bytes]] = []
        """Files for the browser to save."""
        self._chores = Chores()
        self._entries: dict[str, _Typed] = {}
        self._launch: tuple[Launch, Setup] | None = None
        self._watched: list[Job] = []
        self._has_slid = False
        """Whether the fit has yet to follow a slider."""

    @property
    def running(self) -> list[Job]:
        return [job for job in self.history.jobs if not job.done.is_set()]

    @property
    def busy_with(self) -> str | None:
        starting = "Reading the images" if self.is_reading else _STARTING if self._launch or self._has_slid else None
        return next(iter(self._chores.labels), starting)

    @property
    def is_reading(self) -> bool:
        return self._launch is not None and isinstance(self._launch[0].work, Unread)

    @property
    def chores_done(self) -> int:
        return self._chores.finished

    @property
    def is_starting(self) -> bool:
        return self._launch is not None or _STARTING in self._chores.labels

    @property
    def is_changing(self) -> bool:
        """Whether `advance` has anything to wait for."""
        return bool(self.busy_with or self._watched or self.running)

    @property
    def awaits_answer(self) -> bool:
        """Whether a chore, a Stop or a run's first picture is about to come through."""
        local = self.service.local
        return bool(self._chores.labels if self.is_reading else self.busy_with) or any(
            job.runner and (job.runner.stop.is_set() or not (job.run.outcome or local.place(job.runner)))
            for job in self.running
        )

    @property
    def address(self) -> Address:
        return Address(self.history.address(self.setup), self.strength, self.marks)

    @property
    def errors(self) -> dict[str, str]:
        """Why each refused field's text was refused. Nothing starts while there is an error."""
        return {name: entry.error for name, entry in self._entries.items() if entry.error}

    def text(self, name: str) -> str:
        return self._entries[name].text if name in self._entries else FIELDS[name].read(self.setup)

    def may_start(self, kind: str) -> bool:
        """A fit that a slider has set going stands in nobody's way."""
        if _STARTING in self._chores.labels or (self._launch and not self._launch[0].work.settings.earlier):
            return False
        return all(job.run.work.kind != kind or job.run.work.settings.earlier for job in self.running)

    @contextmanager
    def action(self) -> Iterator[None]:
        """Wrap a user's action, so that a failure becomes a message."""
        self.message = None
        with self.reporting():
            yield
        self.touch()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not isinstance(error, ColdpostError):
                _LOG.exception("A dashboard action failed")
            self.message = Message(explain(error), is_error=True)
            self._chores.cancel(_STARTING)  # it was asked for in the belief that this would work

    def touch(self) -> None:
        self.param.trigger("touched")

    def advance(self) -> None:
        """Take in whatever has happened in the background."""
        self._chores.advance()
        if self._launch and self._launch[0].is_done:
            launch, self._launch = self._launch, None
            with self.reporting():
                self._take_in(*launch)
        if self._has_slid and not (self._chores.labels or self._launch):  # so that quick moves count as one
            with self.reporting():
                self._follow_sliders()
        for job in list(self._watched):
            is_done = job.done.is_set()
            if news := job.take_news():
                self.message = Message(" ".join(news))
            if is_done:
                self._watched.remove(job)
            if is_done and job.run.record.state == "failed":
                self.message = Message(job.run.record.summary, is_error=True)
        self.history.keep_only(self.service.store.exists)

    def later(
        self, label: str, compute: Callable[[], Value], apply: Callable[[Value], object] = lambda _: None
    ) -> None:
        def finish(future: Future[Value]) -> None:
            with self.reporting():
                apply(future.result())

        self._chores.add(label, compute, finish)

    def enter(self, name: str, text: str) -> None:
        """Put `text` into a field. If refused, typed text stays there with its error, and a choice springs back."""
        field = FIELDS[name]
        entry = self._entries[name] = _Typed(text.strip())

        def finish(future: Future[Setup]) -> None:
            error = future.exception()
            if isinstance(error, ColdpostError) and field.options is None:
                entry.error = explain(error)
                return
            if self._entries.get(name) is entry:
                del self._entries[name]
            with self.reporting():
                self._change_to(future.result(), besides=field.label)

        self._chores.add("Updating", lambda: field.write(self.setup, entry.text).prepared(), finish)

    def slide(self, name: str, text: str) -> None:
        """Enter a hyperparameter, and let the fit on show go on under it."""
        self.enter(name, text)
        self._has_slid = True

    def change(self, label: str, make: Callable[[Setup], Setup], news: str = "", besides: str | None = None) -> None:
        """Change the setup other than through one field."""

        def apply(setup: Setup) -> None:
            self.drop_refused()
            self._change_to(setup, news, besides)

        self.later(label, lambda: make(self.setup).prepared(), apply)

    def check_entries(self, kind: str | None = None) -> None:
        """Refuse to act on an earlier value while its field shows another."""
        for name, error in self.errors.items():
            if FIELDS[name].only_for in (None, kind):
                raise SettingsError(f"Correct this first. {error}")

    def drop_refused(self) -> None:
        self._entries = {name: entry for name, entry in self._entries.items() if not entry.error}

    def start(self, kind: str, ask: bool = True) -> None:
        """Start work on the setup that the chores before it leave, unless it is so long that the user should agree."""

        def plan(_: None) -> None:
            self.check_entries(kind)
            table = self.history.table_to_rescore(self.setup) if kind == "compare" else None
            self.launch(self.setup.work(kind), ask and table is None, table)

        if self.may_start(kind):
            self._has_slid &= kind != "denoise"
            self.later(_STARTING, lambda: None, plan)

    def learn(self, is_one_series: bool = False, iterations: int | None = None) -> None:
        if self.may_start("learn"):
            self.later(_STARTING, lambda: Unread.of(self.setup, is_one_series, iterations), self.launch)

    def launch(self, work: Work | Unread, ask: bool = False, outcome: object = None) -> None:
        """Start `work`, stopping any of its kind. With an `outcome` at hand, it is only stored and shown."""
        self.check_entries(work.kind)
        if self._launch:
            self._launch[0].stop.set()
            self._take_in(*self._launch)
        for job in self.running:
            if job.run.work.kind == work.kind:
                job.stop()
        self.question, setup = None, self.setup
        self._launch = Launch(self.service, self.owner, work, self.history.bookmark(setup), ask, outcome), setup

    def answer(self, yes: bool) -> None:
        question, self.question = self.question, None
        if yes and question:
            question.act()

    def resume(self, job: Job) -> None:
        """Continue one of the page's jobs, and leave the setup as it is."""
        self.later(_STARTING, lambda: self.service.start(job), self._watched.append)

    def stop_starting(self) -> None:
        self._chores.cancel(_STARTING)
        self._has_slid = False
        if self._launch:
            self._launch[0].stop.set()

    def stop(self) -> None:
        self.stop_starting()
        for job in self.running:
            job.stop()

    def open(self, run_id: str | None, strength: float = 1.0, marks: Numbers | None = None) -> None:
        """Go back to the page as it was when that run started, or as it first opened."""

        def fetch() -> tuple[Setup, History, str]:
            return reopen(self.service, run_id, self.owner) if run_id else (self._first_setup, History(), "")

        def show(fetched: tuple[Setup, History, str]) -> None:
            self.setup, self.history, remarks = fetched
            self.drop_refused()
            self.question, self.drawing, self._has_slid = None, None, False
            self.strength = 1.0 if self.setup.source.task.restores else strength
            if marks is not None:
                self.marks, self.marked_on = marks, None
            self.message = Message(remarks) if remarks else None
            self._watched = self.history.jobs[-1:]
            self.view = _view_of(self._watched[0].run.record.kind) if self._watched else "denoise"

        self.later("Opening the run", fetch, show)

    def download(self, make: Callable[[], tuple[str, bytes]]) -> None:
        """`make` returns a file's name and content."""
        self.later("Preparing the file", make, self.deliveries.append)

    def _change_to(self, setup: Setup, news: str = "", besides: str | None = None) -> None:
        """Say what else has changed with it."""
        before, self.setup = self.setup, setup
        for name in self.errors:
            if not FIELDS[name].applies(setup) or FIELDS[name].read(setup) != FIELDS[name].read(before):
                del self._entries[name]
        then, now = describe(before, "denoise"), describe(setup, "denoise")
        changed = {
            label: shown
            for label, shown in now.items()
            if then.get(label, shown) != shown and label not in (besides, "Sample", "Series", "Slice")
        }
        if len(changed) > _MOST_NAMED and "Prior" in changed:
            changed = {label: shown for label, shown in changed.items() if label not in _OF_A_PRIOR}
            changed["Prior"] += ", with its settings"
        changes = [f"{label} → {shown}" for label, shown in changed.items()]
        changes += [f"{label} → none" for label in dropped_files(before, setup)]
        if self.strength != 1 and (setup.source.task.restores or not setup.source.file.came_with(before.source.file)):
            self.strength = 1.0
            changes.append(f"{STRENGTH.label} → 1")
        sentences = [news, f"{'Now' if news else 'Also changed'}: {'; '.join(changes)}." if changes else ""]
        if self.question is not None:
            sentences.append(f"The sidebar has changed, so “{self.question.yes}” is withdrawn.")
        self.question, self.drawing = None, self._next_drawing()
        if any(sentences) and not (self.message and self.message.is_error):
            self.message = Message(" ".join(filter(None, sentences)))

    def _next_drawing(self) -> str | None:
        """What the setup still lacks. Painting goes on from stroke to stroke."""
        source = self.setup.source
        if source.task.kind == "inpaint":
            return "mask" if self.drawing == "mask" or source.lacks_holes else None
        return "flat" if source.noise_from == "flat" and source.flat is None else None

    def _follow_sliders(self) -> None:
        self._has_slid = False
        if self.errors or (job := fit_to_continue(self.history, self.setup)) is None:
            return
        if job.done.is_set():
            self.launch(continuation(job, self.setup))
        else:
            job.stop()
            self._has_slid = True  # until it has stopped

    def _take_in(self, launch: Launch, setup: Setup) -> None:
        outcome = launch.outcome()
        if isinstance(outcome, Job):
            before = self.history.latest(setup, "denoise")
            self.history.add(outcome, setup)
            if before and launch.work.settings.earlier and is_passed_over(before[1]):
                with suppress(RunError):
                    self.service.delete(before[0].run_id, self.owner)
            self._watched.append(outcome)
            self.view = self.view if launch.work.settings.earlier else _view_of(launch.work.kind)
            self.drawing = None if self.drawing == "mask" and setup is self.setup else self.drawing
        elif outcome and setup is self.setup:
            question = f"This will take about {duration(outcome)}. You can close the page meanwhile."
            self.question = Question(question, "Start it", lambda: self.launch(launch.work))
        elif outcome:
            self.message = Message(
                "Nothing was started: that would have taken long, and the sidebar has changed since."
            )
