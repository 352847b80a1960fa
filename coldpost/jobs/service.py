"""The jobs of one process: who may start, see and stop which."""

import logging
import secrets
from datetime import UTC, datetime
from threading import RLock
from typing import Any, Literal
from weakref import WeakValueDictionary

from coldpost.errors import RunError
from coldpost.fitting.devices import find_devices
from coldpost.fitting.forecast import forecast
from coldpost.fitting.loop import check_fits
from coldpost.jobs.codec import digest
from coldpost.jobs.job import Job
from coldpost.jobs.scheduler import Scheduler
from coldpost.jobs.store import Record, Run, Store, fingerprint
from coldpost.jobs.work import Work, kind_of

MOST_JOBS_PER_OWNER = 6

_LOG = logging.getLogger("coldpost")


class Service:
    """The owner "" is whoever works without a login. Another owner's run looks like no run at all."""

    def __init__(self, store: Store, device: str | None = None, scheduler: str | None = None) -> None:
        self.store = store
        devices, self.cluster = find_devices(device), None
        if scheduler is not None:
            from coldpost.jobs.cluster import Cluster  # noqa: PLC0415  (Dask is optional)

            self.cluster = Cluster(scheduler)
        self.local = Scheduler(devices)
        self._jobs: WeakValueDictionary[str, Job] = WeakValueDictionary()  # a running job's thread holds it
        self._lock = RLock()

    def submit(self, work: Work, owner: str = "") -> Job:
        """Start a new job for the dashboard."""
        job = Job(Run(self._new_record(secrets.token_hex(8), work, owner, "dashboard"), work))
        return self.start(job)

    def run_command(self, work: Work) -> Job:
        """Start `work` for the command line, or take up the run that the same command left."""
        run_id = fingerprint(work)
        try:
            job = self.job(run_id)
        except RunError:
            job = Job(Run(self._new_record(run_id, work, "", "command"), work))
        return job if job.run.record.state == "finished" else self.start(job)

    def start(self, job: Job) -> Job:
        """Start a job, or continue one that was stopped."""
        record = job.run.record
        with self._lock:
            if not job.done.is_set():
                return job
            if record.origin == "dashboard" and len(self.active(record.owner)) >= MOST_JOBS_PER_OWNER:
                raise RunError(f"You have {MOST_JOBS_PER_OWNER} jobs in progress; wait for one, or stop one.")
            # The dashboard shows a single run's pictures as they come, so that one stays here.
            remote = record.kind != "denoise" or record.origin == "command"
            job.start((self.cluster if self.cluster and remote else self.local).runner(record.owner), self.store)
            self._jobs[record.id] = job
        return job

    def job(self, run_id: str, owner: str = "") -> Job:
        """A job in progress, or a stored run as a job that is done."""
        job = self._jobs.get(run_id)
        if (job.run.record if job else self.store.record(run_id)).owner != owner:
            raise RunError("There is no such run.")
        if job is None:
            opened = Job(self.store.open(run_id))
            with self._lock:
                job = (
                    opened
                    if opened.run.record.state == "running" and run_id not in self._jobs
                    else self._jobs.setdefault(run_id, opened)
                )
        return job

    def active(self, owner: str | None = None) -> list[Job]:
        with self._lock:
            return [
                job for job in self._jobs.values() if not job.done.is_set() and owner in (None, job.run.record.owner)
            ]

    def records(self, owner: str = "") -> tuple[list[Record], dict[str, str]]:
        """The owner's runs, and the damaged folders. Those have no known owner, so they are shown to all."""
        records, damaged = self.store.scan()
        return [record for record in records if record.owner == owner], {
            run_id: problem for run_id, problem in damaged.items() if run_id not in self._jobs
        }

    def delete(self, run_id: str, owner: str = "") -> None:
        if self.store.record(run_id).owner != owner:
            raise RunError("There is no such run.")
        if job := self._jobs.pop(run_id, None):
            job.stop()
            job.done.wait()
        self.store.delete(run_id)

    def resume_interrupted(self) -> None:
        """Continue the dashboard's jobs that were running when their process ended."""
        for record in reversed(self.store.scan()[0]):
            if (record.state, record.origin) == ("running", "dashboard"):
                try:
                    self.start(self.job(record.id, record.owner))
                except RunError as error:
                    _LOG.warning("Not resumed: %s", error)

    def forecast(self, work: Work) -> float | None:
        """Seconds that long work needs at most on this machine when idle; None for short or remote work."""
        if self.cluster and work.most_fits > 1:
            return None
        seconds = forecast(work.problems[0], work.settings, self.local.devices[0])
        return seconds and seconds * -(-work.most_fits // min(self.local.capacity, 4 * len(self.local.devices)))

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

    @staticmethod
    def _new_record(run_id: str, work: Work, owner: str, origin: Literal["dashboard", "command"]) -> Record:
        for problem in work.problems:
            check_fits(problem, work.settings)
        kind: Any = kind_of(work)
        image, created = work.problems[0].image, datetime.now(UTC).isoformat(timespec="milliseconds")
        return Record(run_id, kind, owner, origin, created, image.name, digest(image.pixels))
