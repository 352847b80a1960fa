"""How long a fit will take, from timing a little of it."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from threading import Event

from coldpost.deferred import torch
from coldpost.fitting.devices import Lane
from coldpost.fitting.loop import Training
from coldpost.fitting.presets import PRESETS, resolve, trains_on_crops
from coldpost.fitting.problem import Problem
from coldpost.images.image import Region
from coldpost.settings import Settings

# Work below all of these takes a few minutes at most, even on one core.
_MANY_STEPS = 2_500
_MANY_PIXELS, _MANY_FOR_A_LEARNT_PRIOR = 3_000_000, 12_000_000
_MANY_PIXEL_STEPS = _MANY_STEPS * 256**2
_TIMED_SIDE = 768


def may_be_long(fits: Sequence[tuple[Problem, Settings]]) -> bool:
    """Whether these fits together are worth the timing."""
    if len(fits) == 1 and all(problem.restores and PRESETS[each.preset].prior.learnt for problem, each in fits):
        return False  # a large one's preparation is most of its work, so timing it would double the wait
    steps = pixels = pixel_steps = 0
    for problem, settings in fits:
        iterations, size = resolve(settings).iterations or 0, math.prod(problem.shape)
        steps, pixels = steps + iterations, pixels + size
        pixel_steps += 0 if trains_on_crops(problem, settings) else iterations * size
    many = _MANY_FOR_A_LEARNT_PRIOR if all(PRESETS[each.preset].prior.learnt for _, each in fits) else _MANY_PIXELS
    return steps >= _MANY_STEPS or pixels >= many or pixel_steps >= _MANY_PIXEL_STEPS


def forecast(problem: Problem, settings: Settings, device: torch.device, stop: Event | None = None) -> float:
    """Seconds for one fit: its preparation, its steps and its snapshots.

    Where steps are taken on crops, only the other two grow with the image, so a part of it is timed.
    """
    settings, whole = replace(resolve(settings), earlier=()), problem.cropped
    part = _middle(whole) if trains_on_crops(whole, settings) else whole
    scale = whole.image.pixels.size / part.image.pixels.size

    def now() -> float:
        if device.type == "cuda":
            torch.cuda.current_stream().synchronize()
        return time.perf_counter()

    with Lane(device).active():
        started = now()
        training = Training(part, settings, device, stop or Event())
        preparation = now() - started
        snapshots = len(training.remaining_snapshot_steps())
        for _ in range(4 if device.type == "cuda" else 1):  # warm-up and capture
            training.step()
        started = now()
        for _ in range(3):
            training.step()
        step = (now() - started) / 3
        started = now()
        training.predict(1)
        snapshot = now() - started
    return training.progress.iterations * step + scale * (preparation + snapshots * snapshot)


def _middle(problem: Problem) -> Problem:
    rows, columns = problem.image.pixels.shape
    height, width = min(rows, _TIMED_SIDE), min(columns, _TIMED_SIDE)
    return replace(problem, region=Region((rows - height) // 2, (columns - width) // 2, height, width)).cropped
