"""The three kinds of work that a job can be. They have one shape, so a job need not tell them apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol

from coldpost.evaluation.comparison import Comparison, Table
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.presets import resolve
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.fitting.runner import Fit, Runner
from coldpost.settings import Settings
from coldpost.tuning.search import Search
from coldpost.tuning.study import Study


class Work(Protocol):
    @property
    def problems(self) -> tuple[Problem, ...]: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def most_fits(self) -> int: ...

    def fraction(self, outcome: Any) -> float:
        """How much of the work `outcome` stands for, from 0 to 1."""

    def run(self, runner: Runner, resume_from: Any, /) -> Iterator[Any]:
        """Yield ever fuller outcomes; the last is complete. Raises `StoppedError` when stopped."""


@dataclass(frozen=True)
class Denoising:
    problem: Problem
    settings: Settings

    most_fits = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "settings", resolve(self.settings))  # a stored run must outlast today's defaults

    @property
    def problems(self) -> tuple[Problem, ...]:
        return (self.problem,)

    def fraction(self, result: Result) -> float:
        return result.progress.fraction

    def run(self, runner: Runner, checkpoint: Checkpoint | None = None) -> Iterator[Result]:
        events: SimpleQueue[Result | None] = SimpleQueue()
        future = runner.submit(Fit(self.problem, self.settings, on_snapshot=events.put, checkpoint=checkpoint))
        future.add_done_callback(lambda _: events.put(None))
        latest = None
        while (snapshot := events.get()) is not None:
            yield (latest := snapshot)
        if future.result() is not latest:  # a Dask worker sends the result alone
            yield future.result()


class Kind(NamedTuple):
    work: type[Work]
    outcome: type[Any]


KINDS = {"denoise": Kind(Denoising, Result), "tune": Kind(Search, Study), "compare": Kind(Comparison, Table)}


def kind_of(work: Work) -> str:
    return next(name for name, kind in KINDS.items() if isinstance(work, kind.work))
