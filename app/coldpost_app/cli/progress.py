"""How far the jobs of a command are, on stderr."""

import time
from collections.abc import Iterable

from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from coldpost.errors import printable
from coldpost.jobs.job import Job
from coldpost.jobs.run import Outcome
from coldpost.jobs.service import Service
from coldpost.jobs.work import Work
from coldpost_app.cli.terminal import STDERR, say
from coldpost_app.wording import duration

_LOG_INTERVAL = 15  # seconds between lines, where there is no terminal to draw bars on


def announce_wait(service: Service, work: Work) -> None:
    if seconds := service.forecast(work):
        say(
            f"This will take about {duration(seconds)} on {service.local.devices[0]}. Ctrl-C stops it; the same "
            "command continues it."
        )


class Bars:
    """One bar for each job in progress, and its notices as they come."""

    def __init__(self) -> None:
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]}"),
        )
        self.display = Progress(
            *columns, console=STDERR, transient=True, redirect_stdout=False, disable=not STDERR.is_terminal
        )
        self._tasks: dict[Job, TaskID] = {}
        self._logged = time.monotonic()

    def wait_for_any(self, jobs: Iterable[Job[Outcome]]) -> Job[Outcome]:
        with self.display:
            while (ended := next((job for job in jobs if job.done.is_set()), None)) is None:
                self._draw(jobs)
                next(iter(jobs)).done.wait(0.1)
            if ended in self._tasks:
                self.display.remove_task(self._tasks.pop(ended))
        self._say_notices(ended)
        return ended

    def _say_notices(self, job: Job) -> None:
        for notice in job.take_news():
            say(f"{job.run.record.name}: {notice}")

    def _draw(self, jobs: Iterable[Job]) -> None:
        log = self.display.disable and time.monotonic() > self._logged + _LOG_INTERVAL
        for job in jobs:
            self._say_notices(job)
            name, left = (
                printable(job.run.record.name),
                f"{duration(job.seconds_left)} left" if job.seconds_left else "",
            )
            if job not in self._tasks:
                self._tasks[job] = self.display.add_task(name, total=1, left=left)
            self.display.update(self._tasks[job], completed=job.fraction, left=left)
            if log:
                self._logged = time.monotonic()
                say(f"{name}: {job.fraction:.0%} {left}")
