"""Wall-clock time beside a peer's, each pair in one run. Run it on an idle machine."""

import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import bm3d
import numpy as np

import coldpost
from benchmarks.data import folder
from benchmarks.rival import bm4d_given_noise
from coldpost.images.image import Array

DEVIATION = 0.03

Row = tuple[str, float, str, float]
"""The work and its seconds, and its peer and that one's."""


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    return median(timeit.repeat(work, number=1, repeat=repeats))


def noisy_chest(side: int) -> Array:
    chest = coldpost.read_sample("chest").shrunk(2 * side).pixels[:side, :side]
    return (chest - chest.min()) / np.ptp(chest) + np.random.default_rng(0).normal(0, DEVIATION, chest.shape)


def first_picture(noisy: Array) -> float:
    times, started = [], time.perf_counter()
    coldpost.denoise(noisy, progress=lambda _: times.append(time.perf_counter()))
    return times[0] - started


def images() -> Iterator[Row]:
    coldpost.denoise(noisy_chest(64))  # the imports are timed with the command
    for side, repeats in (256, 5), (1024, 1):
        noisy = noisy_chest(side)
        peer = seconds(partial(bm3d.bm3d, noisy, DEVIATION), repeats)
        yield f"{side} px", seconds(partial(coldpost.denoise, noisy), 5), "BM3D", peer
        yield f"{side} px, first picture", median(first_picture(noisy) for _ in range(5)), "BM3D", peer
        yield f"{side} px, best", seconds(partial(coldpost.denoise, noisy, preset="best")), "BM3D", peer
        if side == 256:
            yield "256 px, mini", seconds(partial(coldpost.denoise, noisy, preset="mini")), "BM3D", peer
    hip = coldpost.read_image(folder() / "dicom" / "RG2_JPLL.dcm")
    peer = seconds(partial(bm3d.bm3d, hip.pixels / 1023, 7 / 1023))
    yield "A radiograph of 3.8 megapixels", seconds(partial(coldpost.denoise, hip)), "BM3D", peer


def series() -> Iterator[Row]:
    with np.load(folder() / "volumes" / "abdomen.npz") as file:
        noisy, reference = file["noisy"].astype(np.float32), file["reference"]
    peer = seconds(partial(bm4d_given_noise, noisy, noisy - reference))
    yield "20 slices of 128 px", seconds(partial(coldpost.denoise_series, noisy), 3), "BM4D", peer


def commands() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as place:
        run = partial(subprocess.run, cwd=place, check=True, capture_output=True)
        np.save(Path(place, "small.npy"), noisy_chest(128).astype(np.float32))
        command = [Path(sys.executable).with_name("coldpost"), "denoise", "small.npy", "-o", "out", "--overwrite"]
        peer = seconds(partial(run, [sys.executable, "-c", "import torch"]), 5)
        yield "The command, 128 px", seconds(partial(run, [*command, "--data-dir", "data"]), 5), "import torch", peer


if __name__ == "__main__":
    print("| Work | Seconds | Peer | Its seconds | Ratio |\n|---|---|---|---|---|")
    for rows in images, series, commands:
        for work, own, peer, theirs in rows():
            print(f"| {work} | {own:.2f} | {peer} | {theirs:.2f} | {own / theirs:.2f} |", flush=True)
