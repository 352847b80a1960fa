"""Fits on Dask workers. Progress comes back as scheduler events, and Stop goes out as a Dask event."""

import threading
import time
import uuid
from concurrent.futures import Future
from dataclasses import astuple, dataclass, field
from typing import Any

from coldpost.errors import DeviceError, StoppedError, explain
from coldpost.fitting.devices import find_devices
from coldpost.fitting.loop import fit
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Progress, Result
from coldpost.fitting.runner import Fit
from coldpost.settings import Settings

try:
    import distributed
except ImportError as error:
    raise DeviceError("Using a scheduler needs Dask: install coldpost's 'dask' extra.") from error

_INTERVAL = 0.25  # seconds between progress reports, and between looks at Stop


class Cluster:
    """Hands out runners, as `Scheduler` does for the local devices."""

    def __init__(self, client: Any) -> None:
        """`client` is a `distributed.Client`, or a scheduler's address."""
        self._owns_client = isinstance(client, str)
        try:
            self.client = distributed.Client(client, timeout=10, set_as_default=False) if self._owns_client else client
        except (OSError, ValueError) as error:
            raise DeviceError(f"Cannot reach a Dask scheduler at {client}.") from error
        self._topic = f"coldpost-{uuid.uuid4().hex}"
        self.running: dict[str, Fit] = {}
        self.client.subscribe_topic(self._topic, self._receive)

    @property
    def capacity(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def runner(self, owner: str = "") -> "_Runner":
        return _Runner(self, self._topic)

    def close(self) -> None:
        if self._owns_client:
            self.client.close()
        else:
            self.client.unsubscribe_topic(self._topic)

    def _receive(self, event: tuple[float, Any]) -> None:
        key, iterations, steps, scores, seconds = event[1]
        if fit := self.running.get(key):
            fit.on_progress(Progress(iterations, tuple(steps), tuple(scores), seconds))


@dataclass
class _Runner:
    cluster: Cluster
    topic: str
    stop: threading.Event = field(default_factory=threading.Event)

    def submit(self, fit: Fit) -> Future[Result]:
        future: Future[Result] = Future()

        def follow() -> None:
            try:
                future.set_result(self._run(fit))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=follow, name="coldpost-dask", daemon=True).start()
        return future

    def _run(self, fit: Fit) -> Result:
        client, key = self.cluster.client, f"fit-{uuid.uuid4().hex}"
        self.cluster.running[key] = fit
        try:
            remote = client.submit(_fit_on_worker, fit.problem.cropped, fit.settings, self.topic, key, key=key)
            while not remote.done():
                if self.stop.wait(0.05):
                    distributed.Event(key, client).set()  # cancelling alone leaves a started task running
                    remote.cancel()
                    raise StoppedError("Stopped.")
            result: Result = remote.result()
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            raise DeviceError(f"The Dask cluster lost a fit. {explain(error)}") from error
        finally:
            del self.cluster.running[key]
        return result


def _fit_on_worker(problem: Problem, settings: Settings, topic: str, key: str) -> Result:
    worker, stopped = distributed.get_worker(), distributed.Event(key, distributed.get_client())
    stop, reported = threading.Event(), 0.0

    def relay_stop() -> None:
        while not stop.wait(_INTERVAL):
            if stopped.is_set():
                stop.set()

    threading.Thread(target=relay_stop, daemon=True).start()
    try:
        for result in fit(problem, settings, find_devices()[0], stop):
            if result.progress.fraction == 1:
                return result
            if time.monotonic() > reported + _INTERVAL:
                reported = time.monotonic()
                worker.log_event(topic, (key, *astuple(result.progress)))
    finally:
        stop.set()
    raise StoppedError("Stopped.")
