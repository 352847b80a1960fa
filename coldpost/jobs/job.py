"""One piece of work in progress: a thread that drives it, publishes its outcome and stores it."""

import logging
import time
from dataclasses import replace
from threading import Event, Thread
from typing import Generic

from coldpost.errors import ColdpostError, RunError, StoppedError, explain
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.learnt_prior import LearntPrior
from coldpost.fitting.runner import Runner
from coldpost.jobs.record import State
from coldpost.jobs.run import Outcome, Run
from coldpost.jobs.saved_priors import SavedPriors, name_for
from coldpost.jobs.store import Store
from coldpost.notices import Notice

_LOG = logging.getLogger("coldpost")


class Job(Generic[Outcome]):
    """Readers poll `run`, which is immutable and replaced whole. Nothing calls them back."""

    def __init__(self, run: Run[Outcome]) -> None:
        self.run = run
        self.runner: Runner | None = None
        self.done = Event()
        self.done.set()
        self._resume_later = False
        self._first_seen: tuple[float, float] | None = None
        self._told = set(run.record.notices)

    @property
    def fraction(self) -> float:
        return self.run.fraction

    @property
    def seconds_left(self) -> float | None:
        """The time that the job still needs at its pace so far."""
        if self.done.is_set() or self._first_seen is None:
            return None
        (since, then), now = self._first_seen, self.fraction
        return (time.monotonic() - since) * (1 - now) / (now - then) if now > then else None

    def take_news(self) -> list[Notice]:
        """The notices that have come up since the run was opened, each once. Its record keeps them all."""
        news = [notice for notice in self.run.record.notices if notice not in self._told]
        self._told.update(news)
        return news

    def start(self, run: Run[Outcome], runner: Runner, store: Store) -> None:
        """Begin `run`, or continue it from its outcome and checkpoint. Any but the job's own starts from nothing."""
        lock = store.claim(run.record.id)
        checkpoint = Checkpoint(store.folder(run.record.id) / "checkpoint.npz", run.priors)
        if run is not self.run:
            checkpoint.discard()
        self.run = replace(run, record=replace(run.record, state="running", summary=""))
        self.runner, self._resume_later, self._first_seen = runner, False, None
        self.done.clear()

        def drive() -> None:
            try:
                self._drive(runner, store, checkpoint)
            finally:
                lock.release()
                self.done.set()

        Thread(target=drive, name="coldpost-job", daemon=True).start()

    def stop(self, resume_later: bool = False) -> None:
        """Stop the job. With `resume_later` its run stays "running", so that a restarted server takes it up."""
        if self.runner is not None and not self.runner.stop.is_set():
            self._resume_later = resume_later
            self.runner.stop.set()

    def _drive(self, runner: Runner, store: Store, checkpoint: Checkpoint) -> None:
        state: State = "finished"
        problem = None
        try:
            store.save(self.run)
            for outcome in self.run.work.run(runner, self.run.outcome, checkpoint):
                self._publish(outcome, checkpoint.notice, store)
            record, prior = self.run.record, self.run.outcome
            if isinstance(prior, LearntPrior) and record.origin == "dashboard":  # whether or not a page is open
                SavedPriors(store.root, record.owner).add(name_for(record), prior)
        except StoppedError:
            state = "running" if self._resume_later else "stopped"
        except Exception as error:
            state, problem = "failed", explain(error)
            if not isinstance(error, ColdpostError):
                _LOG.exception("Run %s failed", self.run.record.id)
        runner.stop.set()  # after a failure, other fits may still be running
        run = self.run
        summary = problem or ("" if run.outcome is None else run.work.summary(run.outcome))
        run = replace(run, record=replace(run.record, state=state, summary=summary))
        try:
            store.save(run)
            if state == "finished":
                checkpoint.discard()
        except RunError as error:
            run = replace(run, record=replace(run.record, state="failed", summary=str(error)))
            store.discard_if_unsaved(run.record.id)
        self.run = run

    def _publish(self, outcome: Outcome, notice: Notice | None, store: Store) -> None:
        earlier = self.run
        run = replace(earlier, outcome=outcome, record=replace(earlier.record, fraction=earlier.work.fraction(outcome)))
        self.run = run = run.noting(notice) if notice else run
        if self._first_seen is None or self._first_seen[1] == run.fraction == 0:
            self._first_seen = time.monotonic(), run.fraction
        if (run.milestones, run.record.notices) != (earlier.milestones, earlier.record.notices):
            store.save(run)
