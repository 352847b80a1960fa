"""The time and the peak memory of `coldpost denoise --frame all` on stacks of 512 px, beside BM3D's time."""

import resource
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import coldpost

LENGTHS = (10, 100)
SIDE, DEVIATION = 512, 0.03  # the condition "mild"
TIMED_BY_BM3D = 3  # its time is the same for each slice


def stack(length: int) -> np.ndarray:
    """A window that moves down the chest sample, with white noise."""
    chest = coldpost.read_sample("chest").shrunk(2 * SIDE).pixels
    chest = (chest - chest.min()) / np.ptp(chest)
    clean = np.array([chest[4 * index : 4 * index + SIDE, 200 : 200 + SIDE] for index in range(length)])
    return (clean + np.random.default_rng(0).normal(0, DEVIATION, clean.shape)).astype(np.float32)


def bm3d_seconds() -> float | None:
    """For one slice."""
    if find_spec("bm3d") is None:
        return None
    from benchmarks.rival import run_bm3d  # noqa: PLC0415  (BM3D is optional)

    return float(np.mean([run_bm3d(noisy, "mild")[1] for noisy in stack(TIMED_BY_BM3D)]))


def main() -> None:
    rows = []
    for length in LENGTHS:  # the shorter first, as the children's peak only ever grows
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "stack.npy"), stack(length))
            command = [Path(sys.executable).with_name("coldpost"), "denoise", "stack.npy", "--frame", "all"]
            started = time.perf_counter()
            subprocess.run([*command, "-o", "out", "--data-dir", "data"], cwd=folder, check=True)
            rows.append((length, time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
    rival = bm3d_seconds()
    print("| Slices | Seconds | Peak memory (MB) | BM3D's seconds | Share |\n|---|---|---|---|---|")
    for length, seconds, kilobytes in rows:
        beside = "not installed | –" if rival is None else f"{rival * length:.0f} | {seconds / (rival * length):.2f}"
        print(f"| {length} | {seconds:.0f} | {kilobytes / 1024:.0f} | {beside} |")


if __name__ == "__main__":
    main()
