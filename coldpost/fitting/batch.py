"""Several fits at once, as one stream of events for the thread that coordinates them."""

from collections.abc import Hashable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

from coldpost.errors import DivergedError
from coldpost.fitting.result import Progress, Result
from coldpost.fitting.runner import Fit, Runner
from coldpost.settings import Settings

Key = TypeVar("Key", bound=Hashable)


def other_seed(settings: Settings, further: int) -> Settings:
    """The settings with `further` added to their seed, modulo the number of seeds."""
    return replace(settings, seed=(settings.seed + further) % (int(Settings.specs()["seed"].bounds[1]) + 1))


def run_all(runner: Runner, fits: Mapping[Key, Fit]) -> Iterator[tuple[Key, Progress | Result | None]]:
    """Each fit's progress as it comes, and then its result, or None if it diverged."""
    events: SimpleQueue[tuple[Key, Progress | Future[Result]]] = SimpleQueue()

    def post(key: Key, event: Progress | Future[Result]) -> None:
        events.put((key, event))

    for key, fit in fits.items():
        future = runner.submit(replace(fit, problem=fit.problem.cropped, on_progress=partial(post, key)))
        future.add_done_callback(partial(post, key))
    running = set(fits)
    while running:
        key, event = events.get()
        if isinstance(event, Future):
            running.remove(key)
            yield key, None if isinstance(event.exception(), DivergedError) else event.result()
        elif key in running:
            yield key, event
