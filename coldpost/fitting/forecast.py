"""How long a run will take, from timing a few of its steps."""

import time
from threading import Event

import torch

from coldpost.fitting.devices import Lane
from coldpost.fitting.loop import Training
from coldpost.fitting.presets import resolve
from coldpost.fitting.problem import Problem
from coldpost.settings import Settings

_LONG_RUN = 2_500  # iterations


def forecast(problem: Problem, settings: Settings, device: torch.device) -> float | None:
    """Seconds for one fit, or None if it is too short to be worth the timing."""
    settings = resolve(settings)
    if (iterations := settings.iterations or 0) < _LONG_RUN:
        return None
    with Lane(device).active():
        training = Training(problem.cropped, settings, device, Event())

        def seconds_a_step(steps: int) -> float:
            started = time.perf_counter()
            for _ in range(steps):
                training.step()
            if device.type == "cuda":
                torch.cuda.current_stream().synchronize()
            return (time.perf_counter() - started) / steps

        seconds_a_step(4 if device.type == "cuda" else 1)  # warm-up and capture
        return seconds_a_step(3) * iterations
