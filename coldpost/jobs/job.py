"""One piece of work in progress: a thread that drives it, publishes its outcome and stores it."""

import logging
import time
from dataclasses import replace
from threading import Event, Thread
from typing import Any

from coldpost.errors import ColdpostError, RunError, StoppedError, explain
from coldpost.evaluation.comparison import Table
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.presets import label_of
from coldpost.fitting.result import Result
from coldpost.fitting.runner import Runner
from coldpost.jobs.store import Run, State, Store
from coldpost.tuning.search import Search
from coldpost.tuning.study import Study

_LOG = logging.getLogger("coldpost")


class Job:
    """Readers poll `run`, which is immutable and replaced whole. Nothing calls them back."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.runner: Runner | None = None
        self.done = Event()
        self.done.set()
        self._resume_later = False
        self._first_seen: tuple[float, float] | None = None

    @property
    def fraction(self) -> float:
        run = self.run
        return 0 if run.outcome is None else run.work.fraction(run.outcome)

    @property
    def seconds_left(self) -> float | None:
        """At the pace so far."""
        if self.done.is_set() or self._first_seen is None:
            return None
        (since, then), now = self._first_seen, self.fraction
        return (time.monotonic() - since) * (1 - now) / (now - then) if now > then else None

    def start(self, runner: Runner, store: Store) -> None:
        """Begin, or continue from the run's outcome and checkpoint."""
        lock = store.claim(self.run.record.id)
        self.run = replace(self.run, record=replace(self.run.record, state="running", summary=""))
        self.runner, self._resume_later, self._first_seen = runner, False, None
        self.done.clear()

        def drive() -> None:
            try:
                self._drive(runner, store)
            finally:
                lock.release()
                self.done.set()

        Thread(target=drive, name="coldpost-job", daemon=True).start()

    def stop(self, resume_later: bool = False) -> None:
        """With `resume_later` the stored run stays "running", so that a restarted server takes it up."""
        if self.runner is not None and not self.runner.stop.is_set():
            self._resume_later = resume_later
            self.runner.stop.set()

    def _drive(self, runner: Runner, store: Store) -> None:
        checkpoint = store.folder(self.run.record.id) / "checkpoint.npz"
        resume_from = Checkpoint(checkpoint) if self.run.record.kind == "denoise" else self.run.outcome
        state: State = "finished"
        problem = None
        try:
            store.save(self.run)
            for outcome in self.run.work.run(runner, resume_from):
                run = replace(self.run, outcome=outcome)
                earlier, self.run = self.run, run
                if self._first_seen is None or self._first_seen[1] == self.fraction == 0:
                    self._first_seen = time.monotonic(), self.fraction
                if _milestones(outcome) != _milestones(earlier.outcome):
                    store.save(run)
        except StoppedError:
            state = "running" if self._resume_later else "stopped"
        except Exception as error:
            state, problem = "failed", explain(error)
            if not isinstance(error, ColdpostError):
                _LOG.exception("Run %s failed", self.run.record.id)
        runner.stop.set()  # after a failure, other fits may still be running
        run = replace(self.run, record=replace(self.run.record, state=state, summary=problem or _summary(self.run)))
        try:
            store.save(run)
            if state == "finished":
                checkpoint.unlink(missing_ok=True)
        except RunError as error:
            run = replace(run, record=replace(run.record, state="failed", summary=problem or str(error)))
            store.discard_if_unsaved(run.record.id)
        self.run = run


def _milestones(outcome: Any) -> int:
    """Grows with every piece of work that must not be lost. A single fit has its checkpoint."""
    if isinstance(outcome, Study):
        return len(outcome.trials) - len(outcome.pending) + len(outcome.surfaces)
    return sum(entry.done for entry in outcome.entries) if isinstance(outcome, Table) else 0


def _summary(run: Run) -> str:
    match run.outcome, run.work:
        case Result() as result, _:
            return f"{label_of(result.settings)}, {result.score_name} {result.score:.2f}"
        case Study() as study, Search() as search if study.finished:
            return (
                f"best of {len(study.finished)}: {label_of(search.settings_at(study.best.values))}, "
                f"{study.score_name} {study.best.score:.2f}"
            )
        case Table() as table, _:
            return f"{_milestones(table)} of {len(table.entries)} fits, {len(table.by_variant())} variants"
    return ""
