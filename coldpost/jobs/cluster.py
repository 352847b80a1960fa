"""Fits on Dask workers. Progress comes back as scheduler events, and Stop goes out as a Dask event."""

import threading
import time
import uuid
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import cattrs

from coldpost.errors import DeviceError, StoppedError, explain
from coldpost.fitting.devices import find_device
from coldpost.fitting.posterior import Posterior
from coldpost.fitting.presets import prior_of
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
        self._address = client if isinstance(client, str) else None
        self._client: Any = client if self._address is None else None
        self._topic = f"coldpost-{uuid.uuid4().hex}"
        self._lock = threading.Lock()
        self.running: dict[str, Fit] = {}
        self.connected()

    @property
    def capacity(self) -> int:
        return max(1, sum(self.connected().nthreads().values()))

    def connected(self) -> Any:
        """A client that works and hears of progress, even if the scheduler has restarted since the last call."""
        with self._lock:
            if self._client is None or self._client.status != "running":
                self._reconnect()
            self._client.subscribe_topic(self._topic, self._receive)  # a new scheduler knows of no subscription
            return self._client

    def runner(self) -> "_Runner":
        return _Runner(self, self._topic)

    def close(self) -> None:
        if self._address is not None:
            self._client.close()
        elif self._client.status == "running":
            self._client.unsubscribe_topic(self._topic)

    def _reconnect(self) -> None:
        if self._address is None:
            raise DeviceError("The Dask client is closed, or has lost its scheduler.")
        if self._client is not None:
            self._client.close()
        try:
            self._client = distributed.Client(self._address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise DeviceError(f"Cannot reach a Dask scheduler at {self._address}.") from error

    def _receive(self, event: tuple[float, Any]) -> None:
        key, progress = event[1]
        if fit := self.running.get(key):
            fit.on_progress(cattrs.structure(progress, Progress))


@dataclass
class _Runner:
    cluster: Cluster
    topic: str
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def capacity(self) -> int:
        return self.cluster.capacity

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
        if self.stop.is_set():
            raise StoppedError("Stopped.")
        client, key = self.cluster.connected(), f"fit-{uuid.uuid4().hex}"
        self.cluster.running[key] = fit
        try:
            task = fit.problem.cropped, fit.settings, fit.origin, fit.predicts
            remote = client.submit(_fit_on_worker, *task, self.topic, key, key=key)
            while not remote.done():
                if self.stop.wait(0.05):
                    distributed.Event(key, client).set()  # cancelling alone leaves a started task running
                    remote.cancel()
                    raise StoppedError("Stopped.")
            result: Result = remote.result()
        except (
            distributed.KilledWorker,
            distributed.CancelledError,
            distributed.client.ClosedClientError,
            OSError,
        ) as error:
            raise DeviceError(f"The Dask cluster lost a fit. {explain(error)}") from error
        finally:
            del self.cluster.running[key]
        if result.prior != prior_of(fit.problem, fit.settings).id:
            raise DeviceError("A Dask worker has another prior than this machine; install the same coldpost on both.")
        return result


def _fit_on_worker(
    problem: Problem, settings: Settings, origin: Posterior | None, predicts: bool, topic: str, key: str
) -> Result:
    worker, stopped = distributed.get_worker(), distributed.Event(key, distributed.get_client())
    stop, reported = threading.Event(), 0.0

    def relay_stop() -> None:
        with suppress(Exception):  # without its scheduler, which can show in any way, nobody awaits this fit
            while not (stop.wait(_INTERVAL) or stopped.is_set()):
                pass
        stop.set()

    threading.Thread(target=relay_stop, daemon=True).start()
    try:
        for result in Fit(problem, settings, origin=origin, predicts=predicts).snapshots(find_device(), stop):
            if result.progress.fraction == 1:
                return result
            if time.monotonic() > reported + _INTERVAL:
                reported = time.monotonic()
                worker.log_event(topic, (key, asdict(result.progress)))
    finally:
        stop.set()
    raise StoppedError("Stopped.")
