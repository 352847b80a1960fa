"""The speed of a step and of a run, on the GPU if there is one. It takes a few minutes at most."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from statistics import median
from threading import Event

import torch
from torch.utils.flop_counter import FlopCounterMode

import coldpost
from benchmarks import eager_paper
from benchmarks.data import clean_image, noisy_image
from benchmarks.rival import run_bm3d
from coldpost.fitting.devices import Lane, find_device
from coldpost.fitting.loop import Training
from coldpost.fitting.presets import resolve
from coldpost.fitting.problem import Problem
from coldpost.images.image import Array, as_image

DEVICE = find_device()


def timed(steps: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Median seconds a call, over rounds that take turns, so that a noisy machine treats all alike."""
    rounds: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(9):
        for name, step in steps.items():
            started = time.perf_counter()
            for _ in range(8):
                step()
            if DEVICE.type == "cuda":
                torch.cuda.synchronize()
            rounds[name].append((time.perf_counter() - started) / 8)
    return {name: median(seconds) for name, seconds in rounds.items()}


def steps(problem: Problem) -> None:
    with Lane(DEVICE).active():
        matrix = torch.rand(1024, 1024, device=DEVICE)
        candidates = {
            "matrix product": lambda: matrix @ matrix,
            "eager paper step": eager_paper.stepper(
                torch.tensor(problem.image.pixels, dtype=torch.float32, device=DEVICE)
            ),
            **{
                f"{name} step": Training(problem, resolve(coldpost.Settings(name)), DEVICE, Event()).step
                for name in ("paper", "untrained", "fast")
            },
        }
        operations = {}
        for name, step in candidates.items():
            with FlopCounterMode(display=False) as counter:
                step()
            operations[name] = counter.get_total_flops()
        seconds = timed(candidates)
    for name in candidates:
        print(
            f"{name}: {1000 * seconds[name]:.1f} ms, {operations[name] / 1e9:.2f} GFLOP, "
            f"{operations[name] / seconds[name] / 1e9:.0f} GFLOP/s"
        )
    print(f"paper step over eager: {seconds['paper step'] / seconds['eager paper step']:.2f}")


def interactive(noisy: Array, clean: Array, preset: str) -> None:
    """A continuation and a search, in seconds and in full fits."""
    started = time.perf_counter()
    result = coldpost.denoise(noisy, preset=preset)
    full = time.perf_counter() - started
    seconds = {
        "continuation": timeit.timeit(partial(coldpost.denoise, noisy, temperature=1e-5, start=result), number=1)
    }
    for name, reference in ("with a reference", clean), ("without", None):
        started = time.perf_counter()

        def note(study: coldpost.Study, name: str = name, started: float = started) -> None:
            if study.surfaces:
                seconds.setdefault(f"first surfaces {name}", time.perf_counter() - started)

        study = coldpost.tune(noisy, reference=reference, preset=preset, progress=note)
        seconds[f"{len(study.trials)} trials {name}"] = time.perf_counter() - started
    print(
        f"{preset}: {full:.1f} s",
        *(f"{name}: {each:.1f} s, {each / full:.2f}" for name, each in seconds.items()),
        sep="; ",
    )


if __name__ == "__main__":
    clean = clean_image("kermany_virus")
    noisy = noisy_image(clean, "paper")
    steps(Problem.of(as_image(noisy)))
    runs = {preset: partial(coldpost.denoise, noisy, preset=preset) for preset in ("fast", "best", "untrained")}
    for name, run in (runs | {"BM3D on the CPU": partial(run_bm3d, noisy, "paper")}).items():
        print(f"{name}: {median(timeit.repeat(run, number=1, repeat=1 if name in ('best', 'untrained') else 5)):.1f} s")
    for preset in "untrained", "fast":
        interactive(noisy, clean, preset)
    if DEVICE.type == "cuda":
        paper = coldpost.denoise(noisy, reference=clean, preset="paper")
        print(f"50,000 paper steps: {paper.progress.seconds:.0f} s, {paper.score:.1f} dB")
