"""The jobs of one process: who may start, see and stop which."""

import logging
import secrets
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from threading import Event, RLock
from typing import Any, Literal, NamedTuple
from weakref import WeakValueDictionary

from coldpost.errors import RunError
from coldpost.fitting.devices import find_devices
from coldpost.fitting.forecast import forecast, may_be_long
from coldpost.fitting.loop import check_fits
from coldpost.images.image import digest
from coldpost.jobs import space
from coldpost.jobs.catalogue import NewerRunError
from coldpost.jobs.codec import Packed
from coldpost.jobs.footprint import expected_size, results_size
from coldpost.jobs.identity import fingerprint
from coldpost.jobs.job import Job
from coldpost.jobs.particulars import particulars
from coldpost.jobs.record import Record, State
from coldpost.jobs.run import Outcome, Run, priors_of
from coldpost.jobs.scheduler import Scheduler
from coldpost.jobs.store import Store
from coldpost.jobs.work import Work
from coldpost.notices import Notice
from coldpost.tuning.candidates import MOST_CANDIDATES

MOST_JOBS_PER_OWNER = 6

_LOG = logging.getLogger("coldpost")
_RESTARTED = Notice(
    "restarted", "It started again, as another version of coldpost began it, with another prior or noise model."
)
_OUTDATED = Notice(
    "outdated", "It was finished by another version of coldpost, with another prior; give --overwrite to do it again."
)


class Status(NamedTuple):
    """A run as it is now. An "interrupted" one was running when its process ended."""

    state: State | Literal["queued", "interrupted"]
    fraction: float


class Service:
    """The owner "" is whoever works without a login. Another owner's run looks like no run at all."""

    def __init__(self, store: Store, device: str | None = None, scheduler: str | None = None) -> None:
        self.store = store
        devices, self.cluster = find_devices(device), None
        if scheduler is not None:
            from coldpost.jobs.cluster import Cluster  # noqa: PLC0415  (Dask is optional)

            self.cluster = Cluster(scheduler)
        self.local = Scheduler(devices)
        self._jobs: WeakValueDictionary[str, Job[Any]] = WeakValueDictionary()  # a running job's thread holds it
        self._lock = RLock()

    def submit(
        self, work: Work[Outcome], owner: str = "", setup: object = None, outcome: Outcome | None = None
    ) -> Job[Outcome]:
        """Start a new job for the dashboard, from any `outcome` that is at hand.

        `setup`, any frozen dataclass, is kept in the run's `setup`.
        """
        run = _new_run(secrets.token_hex(8), work, owner, "dashboard")
        return self._begin(replace(run, outcome=outcome, setup=None if setup is None else Packed.of(setup)))

    def command_id(self, work: Work[Any]) -> str:
        """The run that the same command left, or else the run that it will make."""
        identity = fingerprint(work)
        if self.store.exists(identity):
            return identity
        return next((record.id for record in self.store.scan("")[0] if record.fingerprint == identity), identity)

    def run_command(self, work: Work[Outcome], renew: bool = False) -> Job[Outcome]:
        """Start `work` for the command line, or take up the run that the same command left.

        A run that was finished with another prior stands, with a notice, unless it is to be `renew`ed.
        """
        fresh = _new_run(self.command_id(work), work, "", "command")
        fresh = replace(fresh, record=replace(fresh.record, fingerprint=fingerprint(work)))
        try:
            job: Job[Outcome] = self.job(fresh.record.id)
        except NewerRunError:
            raise
        except RunError:  # there is none, or it is damaged
            return self._begin(fresh)
        if job.run.is_outdated and (renew or job.run.record.state != "finished"):
            return self._launch(job, self._restarted(job.run, fresh))
        if job.done.is_set():  # the pixels are the same, but the file may describe them anew
            problems = (
                replace(old, image=new.image) for old, new in zip(job.run.work.problems, work.problems, strict=True)
            )
            run = replace(job.run, work=job.run.work.on(tuple(problems)))
            job.run = run.noting(_OUTDATED) if run.is_outdated else run
        return job if job.run.record.state == "finished" else self.start(job)

    def start(self, job: Job[Outcome]) -> Job[Outcome]:
        """Start a job, or continue one that was stopped. One of another prior starts again, with a notice."""
        run = job.run
        return self._launch(job, self._restarted(run, run.afresh()) if run.is_outdated else run)

    def job(self, run_id: str, owner: str = "") -> Job[Any]:
        """A job in progress, or a stored run as a job that is done."""
        job = self._jobs.get(run_id)
        if job is not None and job.done.is_set() and not self.store.exists(run_id):
            job = None
        if (job.run.record.owner if job else self.store.owner(run_id)) not in (owner, None):
            raise RunError("There is no such run.")
        if job is None:
            job = Job(self.store.open(run_id))
            with self._lock:
                if job.run.record.state != "running" or run_id in self._jobs:
                    job = self._jobs.setdefault(run_id, job)
        return job

    def active(self, owner: str | None = None) -> list[Job[Any]]:
        with self._lock:
            return [
                job for job in self._jobs.values() if not job.done.is_set() and owner in (None, job.run.record.owner)
            ]

    def status(self, record: Record) -> Status:
        job = self._jobs.get(record.id)
        if job is not None and not job.done.is_set():
            return Status("queued" if self.local.place(job.runner) else "running", job.fraction)
        if job is not None and record.state == "running":  # it may have ended since `record` was read
            record = job.run.record
        is_dead = record.state == "running" and not self.store.is_claimed(record.id)
        return Status("interrupted" if is_dead else record.state, record.fraction)

    def delete(self, run_id: str, owner: str = "") -> None:
        """A damaged folder too, if it is the owner's or nobody can tell whose it is."""
        job = self._jobs.get(run_id)
        if (job.run.record.owner if job else self.store.owner(run_id)) not in (owner, None):
            raise RunError("There is no such run.")
        if job is not None:
            job.stop()
            job.done.wait()
        self.store.delete(run_id)
        with self._lock:
            self._jobs.pop(run_id, None)

    def resume_interrupted(self) -> None:
        """Continue the dashboard's jobs that were running when their process ended."""
        for record in reversed(self.store.scan()[0]):
            if (record.state, record.origin) == ("running", "dashboard"):
                try:
                    self.start(self.job(record.id, record.owner))
                except RunError as error:
                    _LOG.warning("Not resumed: %s", error)

    def forecast(self, work: Work[Any], owner: str = "", stop: Event | None = None) -> float | None:
        """Seconds that long work needs at most on this machine when idle; None, at once, for short or remote work.

        The timing waits for the owner's turn in the queue. Setting `stop` ends it with a `StoppedError`.
        """
        fits = work.fits
        if (self.cluster and not work.streams) or not may_be_long(fits):
            return None
        costs = [
            (problem.cropped.image.pixels.shape, each.preset, each.method, each.iterations) for problem, each in fits
        ]
        examples, share = dict(zip(costs, fits, strict=True)), self.local.runner(owner, stop)
        seconds = [
            (share.call(partial(forecast, *examples[cost], stop=share.stop)).result(), count)
            for cost, count in Counter(costs).items()
        ]
        at_once = min(self.local.capacity, MOST_CANDIDATES * len(self.local.devices))
        return max(sum(each * count for each, count in seconds) / at_once, *(each for each, _ in seconds))

    def close(self) -> None:
        """Interrupt all jobs, keeping what they have."""
        jobs = self.active()
        for job in jobs:
            job.stop(resume_later=True)
        for job in jobs:
            job.done.wait()
        self.local.close()
        if self.cluster:
            self.cluster.close()

    def _begin(self, run: Run[Outcome]) -> Job[Outcome]:
        """Start a new run if the quota has room for it, beside the results of those in progress."""
        if self.store.quota is not None:
            usage, needed = self.store.usage(), expected_size(run)
            if usage.used + needed + sum(results_size(job.run) for job in self.active()) > self.store.quota:
                raise RunError(
                    f"The stored runs take {usage}, which leaves no room for this one's {space.size_text(needed)}; "
                    "delete some, or raise the quota."
                )
        return self.start(Job(run))

    def _launch(self, job: Job[Outcome], run: Run[Outcome]) -> Job[Outcome]:
        record = run.record
        with self._lock:
            if not job.done.is_set():
                return job
            if record.origin == "dashboard" and len(self.active(record.owner)) >= MOST_JOBS_PER_OWNER:
                raise RunError(f"You have {MOST_JOBS_PER_OWNER} jobs in progress; wait for one, or stop one.")
            is_watched = run.work.streams and record.origin == "dashboard"
            if is_watched or self.cluster is None or run.work.kind == "learn":
                job.start(run, self.local.runner(record.owner, is_watched=is_watched), self.store)
            else:
                job.start(run, self.cluster.runner(), self.store)
            self._jobs[record.id] = job
        return job

    def _restarted(self, old: Run[Outcome], new: Run[Outcome]) -> Run[Outcome]:
        """`new`, to take the place of `old`. If that has finished any fit, it is kept as a run of its own."""
        if self.store.is_claimed(old.record.id):
            raise RunError(f"Run {old.record.id} is in progress in another process.")
        if not (old.milestones or old.record.state == "finished"):
            return new.noting(_RESTARTED)
        assert old.outcome is not None
        record = replace(
            old.record,
            id=f"{old.record.id}-{old.priors[0].digest[:6]}",
            state="finished" if old.record.state == "finished" else "stopped",
            summary=old.work.summary(old.outcome),
            fraction=old.fraction,
            fingerprint="",  # no command is to find it
        )
        lock = self.store.claim(record.id)
        try:
            self.store.save(replace(old, record=record))
        finally:
            lock.release()
        return new.noting(Notice(_RESTARTED.code, f"{_RESTARTED} What it had is kept as run {record.id}."))


def _new_run(run_id: str, work: Work[Outcome], owner: str, origin: Literal["dashboard", "command"]) -> Run[Outcome]:
    for problem, settings in work.fits:
        check_fits(problem, settings)
    image, created = work.problems[0].image, datetime.now(UTC).isoformat(timespec="milliseconds")
    task = work.problems[0].operator.words.task
    record = Record(run_id, work.kind, owner, origin, created, image.name, digest(image.pixels), task=task)
    return Run(replace(record, particulars=particulars(work)), work, priors=priors_of(work))
