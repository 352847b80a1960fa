"""What a job asks of its work, and the kinds that there are. A new kind is a class like these, named in `KINDS`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from typing import Any, ClassVar, Protocol, Self

from typing_extensions import TypeVar

from coldpost.evaluation.comparison import Comparison
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.posterior import Posterior
from coldpost.fitting.presets import label_of, resolve
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.fitting.runner import Fit, Runner
from coldpost.fitting.stages import last_step
from coldpost.jobs.learning_work import Learning
from coldpost.jobs.series_work import SeriesDenoising
from coldpost.settings import Settings
from coldpost.tuning.search import Search

Outcome = TypeVar("Outcome", default=Any)


class Work(Protocol[Outcome]):
    """A frozen dataclass that the codec can store, as is its outcome."""

    kind: ClassVar[str]
    """Its name in stored runs."""
    outcome_type: ClassVar[type[Any]]
    streams: ClassVar[bool]
    """Whether a page shows its pictures as they come, which a Dask worker cannot send."""

    @property
    def problems(self) -> tuple[Problem, ...]: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def request(self) -> tuple[object, ...]:
        """All that was asked beside the problems, before a preset filled in its defaults."""

    @property
    def fits(self) -> list[tuple[Problem, Settings]]:
        """Each fit that it may run, or one that costs as much."""

    def on(self, problems: tuple[Problem, ...], /) -> Self:
        """The same work on other problems."""

    def fraction(self, outcome: Outcome, /) -> float:
        """How much of the work `outcome` stands for, from 0 to 1."""

    def milestones(self, outcome: Outcome, /) -> int:
        """Grows with every part that must not be lost. The run is stored when it does."""

    def summary(self, outcome: Outcome, /) -> str:
        """A few words for a list of runs."""

    def run(self, runner: Runner, earlier: Outcome | None, checkpoint: Checkpoint | None, /) -> Iterator[Outcome]:
        """Yield ever fuller outcomes; the last is complete. Raises `StoppedError` when stopped.

        Interrupted work goes on from its `earlier` outcome, or from what it left in `checkpoint`.
        """


@dataclass(frozen=True)
class Denoising:
    problem: Problem
    settings: Settings
    origin: Posterior | None = None
    """The posterior at the end of the earlier stages of `settings`. Without it, they are gone through again."""
    request: tuple[object, ...] = field(init=False, repr=False, compare=False)

    kind: ClassVar[str] = "denoise"
    outcome_type: ClassVar[type[Any]] = Result
    streams: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "request", (self.settings,))
        # A stored run must outlast today's defaults.
        object.__setattr__(self, "settings", resolve(self.settings, self.problem))

    @property
    def problems(self) -> tuple[Problem, ...]:
        return (self.problem,)

    @property
    def fits(self) -> list[tuple[Problem, Settings]]:
        return [(self.problem, self.settings)]

    def on(self, problems: tuple[Problem, ...]) -> Self:
        return replace(self, problem=problems[0], origin=None)

    def fraction(self, result: Result) -> float:
        return result.progress.fraction

    @property
    def head_start(self) -> float:
        """The fraction that its origin has done."""
        return self.origin.progress.step / last_step(self.settings) if self.origin else 0

    def milestones(self, result: Result) -> int:
        """Always zero, as its checkpoint keeps what it has done."""
        return 0

    def summary(self, result: Result) -> str:
        history = ", continued" if result.settings.earlier else ""
        return f"{label_of(result.settings)}{history}, {result.score_name} {result.score:.2f}"

    def run(
        self, runner: Runner, earlier: Result | None = None, checkpoint: Checkpoint | None = None
    ) -> Iterator[Result]:
        if earlier is not None and earlier.progress.fraction == 1:
            yield earlier
            return
        events: SimpleQueue[Result | None] = SimpleQueue()
        fit = Fit(self.problem, self.settings, on_snapshot=events.put, checkpoint=checkpoint, origin=self.origin)
        future = runner.submit(fit)
        future.add_done_callback(lambda _: events.put(None))
        latest = None
        while (snapshot := events.get()) is not None:
            yield (latest := snapshot)
        if future.result() is not latest:  # a Dask worker sends the result alone
            yield future.result()


KINDS: dict[str, type[Work[Any]]] = {
    Denoising.kind: Denoising,
    SeriesDenoising.kind: SeriesDenoising,
    Learning.kind: Learning,
    Search.kind: Search,
    Comparison.kind: Comparison,
}
