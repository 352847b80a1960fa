"""The keywords that the public functions share, as the objects that they stand for."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coldpost.errors import SettingsError
from coldpost.fitting.devices import find_devices
from coldpost.fitting.problem import Problem
from coldpost.fitting.runner import Runner
from coldpost.images.image import Image, Region, as_image
from coldpost.jobs.scheduler import Scheduler
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise
from coldpost.operators import Operator

Picture = Image | ArrayLike


def hints_of(level: float | None, correlation: float | None, source: Any) -> Hints:
    if source is None:
        return Hints(level, correlation)
    if isinstance(source, tuple | list | np.ndarray) and all(np.isscalar(number) for number in source):
        return Hints(level, correlation, flat=Region.of(source))
    return Hints(level, correlation, repeat=as_image(source, "repeat exposure"))


def problem_of(
    data: Picture, reference: Picture | None, hints: Hints, operator: Operator, known: Noise | None = None
) -> Problem:
    """The `known` noise spares an estimate, unless there are `hints`."""
    clean = None if reference is None else operator.as_reference(reference)
    return Problem.of(operator.as_data(data), clean, hints, operator, known if hints == Hints() else None)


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
