"""The one way to run into a folder: skip what is finished, take up what was begun, and replace nothing unasked."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from coldpost.atomic import check_writable
from coldpost.errors import RunError
from coldpost.export.outputs import Output
from coldpost.jobs.job import Job
from coldpost.jobs.run import Run
from coldpost.jobs.service import Service
from coldpost_app.cli.progress import Bars, announce_wait
from coldpost_app.cli.terminal import say


@dataclass(eq=False)
class Delivery:
    """What becomes of one output. With neither a `run` nor an `error` at its end, it was finished before."""

    output: Output
    keeps_runs: bool = True
    """Whether its runs stay stored once its files are written."""
    run: Run | None = None
    """The last of its runs to end."""
    error: Exception | None = None
    ids: list[str] = field(default_factory=list)
    is_started: bool = False
    """Whether all of its jobs are."""


class Courier:
    """Runs as many jobs at a time as there are workers. An output that fails does so alone."""

    def __init__(self, service: Service, overwrite: bool, inputs: Iterable[Path | None]) -> None:
        self._service, self._overwrite, self._bars = service, overwrite, Bars()
        self._inputs = {os.path.realpath(path) for path in inputs if path}
        self._running: dict[Job, list[Delivery]] = {}  # the same image under one name, in two folders, is one job
        self._has_announced = False

    def deliver(self, deliveries: Iterable[Delivery], root: Path | None, report: Callable[[Delivery], None]) -> None:
        """Call `report` as each ends. If `root`, the folder of them all, cannot be written, that ends everything."""
        try:
            for delivery in deliveries:
                if not self._is_due(delivery):
                    report(delivery)
                    continue
                if root:
                    check_writable(root)
                self._start(delivery, report)
            self._wait(0, report)
        finally:
            self._keep_what_there_is()

    def complete(self, output: Output, root: Path | None, keeps_runs: bool = True) -> Run | None:
        """Deliver one output, or raise what went wrong. None if it was finished before."""
        delivery = Delivery(output, keeps_runs)
        self.deliver([delivery], root, lambda _: None)
        if delivery.error:
            raise delivery.error
        for path in (path for each in output.sets for path in each.paths) if delivery.run else ():
            say(f"Wrote {path}")
        return delivery.run

    def _is_due(self, delivery: Delivery) -> bool:
        with _isolated(delivery):
            is_due = self._overwrite or not delivery.output.is_finished()
            for path in (path for each in delivery.output.sets for path in (*each.paths, *each.superseded())):
                if is_due and os.path.realpath(path) in self._inputs:
                    raise RunError(f"The result would replace the input {path}; choose another folder.")
            return is_due
        return False

    def _start(self, delivery: Delivery, report: Callable[[Delivery], None]) -> None:
        capacity = (self._service.cluster or self._service.local).capacity
        with _isolated(delivery):
            for folder in delivery.output.folders:
                check_writable(folder)
            for work in delivery.output.works():
                self._wait(capacity - 1 if work.streams else 0, report)  # any other work keeps all workers busy itself
                if delivery.error:
                    break
                if not (self._has_announced and work.streams):
                    announce_wait(self._service, work)
                job, self._has_announced = self._service.run_command(work, renew=self._overwrite), True
                self._running.setdefault(job, []).append(delivery)
                delivery.ids.append(job.run.record.id)
        delivery.is_started = True
        self._conclude([delivery], report)

    def _wait(self, most: int, report: Callable[[Delivery], None]) -> None:
        """Conclude jobs as they end, until at `most` so many are running."""
        while len(self._running) > most:
            job = self._bars.wait_for_any(self._running)
            for delivery in (deliveries := self._running.pop(job)):
                delivery.run = job.run
                if job.run.record.state != "finished":
                    delivery.error = delivery.error or RunError(job.run.record.summary)
            self._conclude(deliveries, report)

    def _conclude(self, deliveries: list[Delivery], report: Callable[[Delivery], None]) -> None:
        """Write and report those that wait for no job."""
        waiting = [each for sharing in self._running.values() for each in sharing]
        ended = [each for each in deliveries if each.is_started and each not in waiting]
        for delivery in ended:
            if delivery.error is None:
                self._write(delivery)
            report(delivery)
        if not any(each.error or each.keeps_runs for each in ended):
            for run_id in {run_id for each in ended for run_id in each.ids}:
                with suppress(RunError):  # a second copy of the files would only fill the disk
                    self._service.delete(run_id)

    def _write(self, delivery: Delivery) -> None:
        def runs() -> Iterator[Run]:
            return (self._service.job(run_id).run for run_id in delivery.ids)

        with _isolated(delivery):
            delivery.output.write(runs, self._overwrite)

    def _keep_what_there_is(self) -> None:
        for job in self._running:
            job.stop()
        for job, deliveries in self._running.items():
            job.done.wait()
            has_outcome = job.run.outcome is not None and job.run.record.state != "failed"
            for delivery in deliveries if has_outcome else ():
                where = "its run"
                if delivery.output.is_written_unfinished and delivery.output.sets:
                    self._write(delivery)
                    where = where if delivery.error else str(delivery.output.sets[0].paths[0])
                say(f"{job.run.record.name}: {job.fraction:.0%} is done, and kept in {where}.")


@contextmanager
def _isolated(delivery: Delivery) -> Iterator[None]:
    """A failure inside is this output's alone. Its notices are said."""
    try:
        yield
    except Exception as error:
        delivery.error = error
    while delivery.output.notices:
        say(delivery.output.notices.pop(0))
