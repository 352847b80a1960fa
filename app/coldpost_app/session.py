"""The state of one page, and everything that a user can do to it. Views read it; it builds no widget."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import param

from coldpost.errors import ColdpostError, explain
from coldpost.evaluation.comparison import Comparison
from coldpost.fitting.presets import label_of, resolve
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Progress
from coldpost.images.files import decode_image
from coldpost.images.image import Region
from coldpost.jobs.job import Job
from coldpost.jobs.saved_settings import SavedSettings
from coldpost.jobs.service import Service
from coldpost.jobs.work import Denoising, Work
from coldpost.settings import SearchSettings, Settings
from coldpost.tuning.search import Search
from coldpost_app.source import REFERENCE, Source

_LOG = logging.getLogger("coldpost")
_BACKGROUND = ThreadPoolExecutor(4, "coldpost-page")
_EARLIER_CURVES = 5
_WORTH_ASKING = 300  # seconds


class Message(NamedTuple):
    text: str
    is_error: bool = False


class Proposal(NamedTuple):
    """Long work that waits for the user's go-ahead."""

    work: Work
    seconds: float


@dataclass
class _Chore:
    label: str
    compute: Callable[[], Any]
    apply: Callable[[Any], object]
    future: Future[Any] | None = None


class Session(param.Parameterized):
    """Lives on the page's event loop. Slow steps are chores: they run in a thread, one after another."""

    touched = param.Event(doc="Fires when the page may be out of date.")

    def __init__(self, service: Service, owner: str, source: Source) -> None:
        super().__init__()
        self.service, self.owner, self.source = service, owner, source
        self.saved = SavedSettings(service.store.root, owner)
        self.settings, self.search_settings = resolve(Settings()), SearchSettings()
        self.region: Region | None = None
        self.view = "denoise"
        self.jobs: dict[str, Job] = {}
        """The latest of each kind."""
        self.latest: Job | None = None
        self.earlier_result: Job | None = None
        """Stays on show until the latest denoising has a picture."""
        self.earlier_curves: deque[tuple[str, Progress]] = deque(maxlen=_EARLIER_CURVES)
        self.message: Message | None = None
        self.proposal: Proposal | None = None
        self._chores: deque[_Chore] = deque()

    @property
    def problem(self) -> Problem:
        return replace(self.source.problem, region=self.region)

    @property
    def running(self) -> list[Job]:
        return [job for job in self.jobs.values() if not job.done.is_set()]

    @property
    def chore(self) -> str | None:
        return self._chores[0].label if self._chores else None

    @property
    def awaits_answer(self) -> bool:
        """Whether a chore, a Stop or a run's first picture is about to come through."""
        local = self.service.local
        return bool(self._chores) or any(
            job.runner and (job.runner.stop.is_set() or not (job.run.outcome or local.place(job.runner)))
            for job in self.running
        )

    @property
    def denoised(self) -> Job | None:
        """The latest denoising of the current image that has a result."""
        return next((job for job in (self.jobs.get("denoise"), self.earlier_result) if job and self._shows(job)), None)

    @contextmanager
    def action(self) -> Iterator[None]:
        """Around all that a user does: a failure becomes a message."""
        self.message = None
        with self._reporting():
            yield
        self.touch()

    def touch(self) -> None:
        self.param.trigger("touched")

    def do_chores(self) -> None:
        """Take in the chores that are done, and start the next."""
        while self._chores:
            chore = self._chores[0]
            chore.future = chore.future or _BACKGROUND.submit(chore.compute)
            if not chore.future.done():
                break
            self._chores.popleft()
            with self._reporting():
                chore.apply(chore.future.result())

    def later(self, label: str, compute: Callable[[], Any], apply: Callable[[Any], object] = lambda _: None) -> None:
        self._chores.append(_Chore(label, compute, apply))

    def load(self, make: Callable[[], Source]) -> None:
        self.later("Loading the image", lambda: make().prepared(), self._set_source)

    def adjust(self, **choices: Any) -> None:
        """Change fields of the source."""
        self.load(lambda: replace(self.source, given=None, **choices))

    def load_reference(self, data: bytes, name: str) -> None:
        self.load(lambda: replace(self.source, given=None, mode=REFERENCE, reference=decode_image(data, name)))

    def choose_frame(self, frame: int) -> None:
        self.load(lambda: Source.of_upload(self.source.data or b"", self.source.image.name, frame))

    def choose_region(self, region: Region | None) -> None:
        if region is not None:
            self.source.problem.image.cropped(region)  # refuses a region that is too small
        self.region = region

    def change(self, **values: Any) -> None:
        """Change settings. Another preset or method brings its own defaults."""
        current = self.settings
        if values.keys() & {"preset", "method"}:
            current = Settings(current.preset, current.method, seed=current.seed)
        self.settings = resolve(replace(current, **values))

    def adopt(self, settings: Settings, description: str) -> None:
        self.settings = resolve(settings)
        self.message = Message(f"{description}: {label_of(settings)}. Press Denoise to use them.")

    def denoise(self) -> None:
        self.begin(lambda: Denoising(self.problem, self.settings))

    def search(self) -> None:
        self.begin(lambda: Search((self.problem,), self.settings, self.search_settings))

    def compare(self, variants: list[Settings], seeds: int) -> None:
        self.begin(lambda: Comparison(self.problem, tuple(variants), seeds))

    def begin(self, make: Callable[[], Work], ask: bool = True) -> None:
        """Start work after the chores before it, unless it is so long that the user should confirm."""

        def plan() -> Proposal:
            work = make()
            return Proposal(work, (ask and self.service.forecast(work)) or 0)

        def decide(proposal: Proposal) -> None:
            self.proposal = proposal
            if proposal.seconds < _WORTH_ASKING:
                self.confirm()

        self.later("Starting", plan, decide)

    def confirm(self) -> None:
        proposal, self.proposal = self.proposal, None
        if proposal is not None:
            self._follow(self.service.submit(proposal.work, self.owner))

    def stop(self) -> None:
        for job in self.running:
            job.stop()

    def open(self, run_id: str) -> None:
        """Show a stored or running job, with its image and settings."""

        def fetch() -> tuple[Job, Source]:
            job = self.service.job(run_id, self.owner)
            return job, Source.of_problem(job.run.work.problems[0]).prepared()

        def show(fetched: tuple[Job, Source]) -> None:
            job, source = fetched
            self._set_source(source)
            self.region = job.run.work.problems[0].region
            if not isinstance(job.run.work, Comparison):  # which has no one setting
                self.settings = job.run.work.settings
            self._follow(job)

        self.later("Opening the run", fetch, show)

    def _follow(self, job: Job) -> None:
        kind = job.run.record.kind
        if (
            kind == "denoise"
            and (earlier := self.denoised)
            and earlier is not job
            and earlier is not self.earlier_result
        ):
            self.earlier_result, run = earlier, earlier.run
            if run.work.problems[0].region == job.run.work.problems[0].region:
                self.earlier_curves.append((label_of(run.outcome.settings), run.outcome.progress))
            else:
                self.earlier_curves.clear()
        self.jobs[kind] = self.latest = job
        self.view = kind

    def _shows(self, job: Job) -> bool:
        problem, current = job.run.work.problems[0], self.source.problem
        return job.run.outcome is not None and problem.image is current.image and problem.reference is current.reference

    def _set_source(self, source: Source) -> None:
        if (
            source.problem.image.pixels.shape != self.source.problem.image.pixels.shape
            or source.image is not self.source.image
        ):
            self.region = None
        self.source, self.proposal = source, None
        if self.denoised is None:
            self.earlier_result = None
            self.earlier_curves.clear()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not isinstance(error, ColdpostError):
                _LOG.exception("A dashboard action failed")
            self.message = Message(explain(error), is_error=True)
