"""The clock is the tests' own: it advances by known amounts in each part of a fit."""

from threading import Event, current_thread
from types import SimpleNamespace

import numpy as np
import pytest

from coldpost import Settings
from coldpost.errors import StoppedError
from coldpost.evaluation.comparison import Comparison
from coldpost.fitting import forecast
from coldpost.fitting.problem import Problem
from coldpost.images.image import as_image
from coldpost.jobs.work import Denoising
from coldpost.noise.model import Noise
from coldpost.settings import SearchSettings
from coldpost.tuning.search import Search


@pytest.fixture
def clock(monkeypatch):
    """A step takes 0.1 s. Preparing takes 2 s a megapixel, and each of 8 snapshots 3 s."""
    clock = SimpleNamespace(now=0.0, threads=set())

    class Training:
        def __init__(self, problem, settings, *_):
            self.megapixels, self.progress = problem.image.pixels.size / 1e6, settings
            clock.now += 2 * self.megapixels
            clock.threads.add(current_thread().name)

        def step(self):
            clock.now += 0.1

        def predict(self, count):
            clock.now += 3 * self.megapixels

        def remaining_snapshot_steps(self):
            return range(8)

    monkeypatch.setattr(forecast, "Training", Training)
    monkeypatch.setattr(forecast, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


def test_a_few_steps_on_many_pixels_are_forecast_by_a_worker(service, clock):
    large = Problem(as_image(np.eye(3500, 4000, dtype=np.uint8)), Noise((0.0,), (1.0,)))
    one_fit = 10 * 0.1 + 14 * (2 + 8 * 3)
    assert service.forecast(Denoising(large, Settings(iterations=10))) == pytest.approx(one_fit)
    search = Search((large,), Settings(iterations=10), SearchSettings(steps=5))
    assert service.forecast(search) == pytest.approx(len(search.fits) * one_fit / min(service.local.capacity, 4))
    assert clock.threads == {"coldpost-worker"}


def test_short_work_is_not_timed_and_a_wait_can_be_stopped(service, clock, small):
    assert service.forecast(Denoising(small, Settings())) is None
    (stop := Event()).set()
    with pytest.raises(StoppedError):
        service.forecast(Denoising(small, Settings("paper")), stop=stop)
    assert not clock.threads


@pytest.mark.parametrize("preset", ["fast", "mini"])
def test_real_fits_are_forecast_while_the_owners_queue_is_full(service, small, preset):
    for _ in range(3):
        service.submit(Comparison(small, (Settings("mini", "dip", iterations=10_000),), 4))
    assert service.forecast(Denoising(small, Settings(preset, iterations=200_000))) > 0
