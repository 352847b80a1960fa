"""The arguments about running, which the public functions share."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from numpy.typing import ArrayLike

from coldpost.errors import SettingsError
from coldpost.fitting.devices import find_devices
from coldpost.fitting.runner import Runner
from coldpost.images.image import Image
from coldpost.jobs.scheduler import Scheduler
from coldpost.jobs.work import Outcome, Work

Picture = Image | ArrayLike


def callback(progress: Callable[[Any], object] | None) -> Callable[[Any], object]:
    if progress and not callable(progress):
        raise SettingsError("progress must be a function, such as print; it is called with each snapshot.")
    return progress or (lambda _: None)


@contextmanager
def runner_on(device: str | None, client: Any = None) -> Iterator[Runner]:
    """The local devices, or a `distributed.Client`'s workers. Leaving it stops whatever still runs."""
    pool: Any
    if client is None:
        pool = Scheduler(find_devices(device))
    else:
        from coldpost.jobs.cluster import Cluster  # noqa: PLC0415  (Dask is optional)

        pool = Cluster(client)
    with closing(pool):
        runner = pool.runner()
        try:
            yield runner
        finally:
            runner.stop.set()


def complete(
    work: Work[Outcome], device: str | None, client: Any, progress: Callable[[Outcome], object] | None
) -> Outcome:
    report = callback(progress)
    with runner_on(device, client) as runner:
        for outcome in work.run(runner, None, None):
            report(outcome)
    return outcome
