"""Work on its way into the queue. A forecast may wait behind other jobs, and reading is slow, so it is no chore."""

from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

from coldpost.errors import StoppedError
from coldpost.jobs.job import Job
from coldpost.jobs.service import Service
from coldpost.jobs.work import Work
from coldpost_app.state.chores import PATIENCE
from coldpost_app.state.history import Bookmark
from coldpost_app.state.unread import Unread

_WORTH_ASKING = 300  # seconds


class Launch:
    def __init__(
        self, service: Service, owner: str, asked: Work | Unread, bookmark: Bookmark, ask: bool, outcome: object = None
    ) -> None:
        self.work, self.stop = asked, Event()

        def submit() -> Job | float:
            work: Work = asked.read(self.stop) if isinstance(asked, Unread) else asked
            seconds = (ask and service.forecast(work, owner, self.stop)) or 0
            if seconds >= _WORTH_ASKING:
                return seconds
            job = service.submit(work, owner, bookmark.storable(), outcome)
            for file in bookmark.setup.source.files:
                if not file.is_all_in(work):
                    file.keep(service.store, job.run.record.id)
            return job

        self._future = ThreadPoolExecutor(1, "coldpost-launch").submit(submit)
        wait([self._future], PATIENCE)

    @property
    def is_done(self) -> bool:
        return self._future.done()

    def outcome(self) -> Job | float | None:
        """The job; or the seconds that it would take, if the user should be asked; or None, if it was stopped first."""
        try:
            outcome = self._future.result()
        except StoppedError:
            return None
        if self.stop.is_set():
            if not isinstance(outcome, Job):
                return None
            outcome.stop()
        return outcome
