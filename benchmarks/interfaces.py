"""Each kind of work through each interface: seconds, CPU seconds and peak memory. It needs Linux.

`interfaces [SIDE...] [python|command|browser...] [WORK...]`. Time and memory are those of the process that computes:
this one, the command, or the server. No default was chosen on these pictures.
"""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import tifffile
import torch
from playwright.sync_api import sync_playwright

import coldpost
from coldpost.images.saving.writing import encode_like
from coldpost.operators import Downsample, Inpaint, Radon
from tests.browser.page import CHROMIUM_FLAGS, Page
from tests.support import COLDPOST, Server, program

SIDES = 256, 1024
SLICES, VIEWS, PHOTONS = 8, 60, 20_000
ANGLES = np.arange(VIEWS) * 180 / VIEWS

Cost = tuple[float, float, float]
"""Seconds, CPU seconds and megabytes."""
Works = Iterator[tuple[str, Callable[[], Cost]]]
"""Each work's name, and a function that does it. Only reading, denoising and exporting are never passed over."""


def write_inputs(side: int) -> None:
    """Into the working folder: the leg sample with and without noise, a stack, holes, and the head's raw counts."""
    rng, clean = np.random.default_rng(0), coldpost.read_sample("leg").shrunk(side)
    noisy = [coldpost.add_noise(clean, 0.03, seed=seed).pixels for seed in range(SLICES)]
    for name, pixels in ("clean", clean.pixels), ("noisy", noisy[0]):
        Path(f"{name}.dcm").write_bytes(encode_like(pixels, clean, name))
    np.save("stack.npy", [np.roll(each, 2 * index, 0) for index, each in enumerate(noisy)])
    np.save("mask.npy", np.kron(rng.random((side // 8,) * 2) < 0.1, np.ones((8, 8), np.uint8)))
    np.save("half.npy", noisy[0][::2, ::2])
    head = coldpost.read_sample("head")
    density = head.in_units(head.resampled((side, side), head.covered)).clip(-1000) + 1000
    integrals = Radon(ANGLES)(torch.tensor(density)).numpy()
    counts = rng.poisson(PHOTONS * np.exp(-3 * integrals / integrals.max())[:, None], (VIEWS, 16, side))
    tifffile.imwrite("views.tif", counts.astype(np.uint16), photometric="minisblack")
    tifffile.imwrite("flats.tif", rng.poisson(PHOTONS, (8, 16, side)).astype(np.uint16), photometric="minisblack")


def peak_of(pid: int) -> float:
    """In megabytes, and 0 for a process that has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def cost_to(pid: int, work: Callable[[], object]) -> Cost:
    process = psutil.Process(pid)
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # which resets the peak
    started, used = time.perf_counter(), sum(process.cpu_times()[:2])
    work()
    return time.perf_counter() - started, sum(process.cpu_times()[:2]) - used, peak_of(pid)


def python(side: int) -> Works:
    def timed(function: Callable[..., object], *arguments: Any, **keywords: Any) -> Callable[[], Cost]:
        ctypes.CDLL(None).malloc_trim(0)  # or what the work before has freed would count
        return partial(cost_to, os.getpid(), partial(function, *arguments, **keywords))

    image, clean, results = coldpost.read_image("noisy.dcm"), coldpost.read_image("clean.dcm"), []
    coldpost.denoise(image.shrunk(32))  # the imports are timed with the command
    yield "read", timed(coldpost.read_image, "noisy.dcm")
    yield "denoise", timed(lambda: results.append(coldpost.denoise(image)))
    yield "export", timed(coldpost.save_result, results[0], image, "python")
    middle, part = side // 2, side // 4
    marks = {"region": (middle, middle, part, part), "line": (middle, part, middle, middle)}
    yield "measure", timed(coldpost.measure, image, results[0], **marks)
    yield "series", timed(coldpost.denoise_series, coldpost.read_series("stack.npy"))
    yield "search", timed(coldpost.tune, image)
    yield "compare", timed(coldpost.compare, image, reference=clean, seeds=1)
    yield "inpaint", timed(coldpost.restore, image, Inpaint(np.load("mask.npy")))
    yield "enlarge", timed(coldpost.restore, np.load("half.npy"), Downsample(2))
    yield "scan", timed(coldpost.restore_rows, "views.tif", Radon(ANGLES), rows=[8], flats="flats.tif")
    if runs := coldpost.list_runs("commands"):
        yield "open", timed(coldpost.open_run, runs[-1].id, "commands")


def command(side: int) -> Works:
    def run(line: str) -> Cost:
        started = time.perf_counter()
        with Path("said").open("w") as said:
            process = subprocess.Popen([COLDPOST, *line.split(), "--data-dir", "commands"], stdout=said, stderr=said)
        peak = 0.0  # the usage's own would begin at the size of this process
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, peak_of(process.pid))
            time.sleep(0.02)
        _, status, usage = ended
        assert status == 0, Path("said").read_text()
        return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak

    yield "denoise", partial(run, "denoise noisy.dcm -o denoised")
    yield "export", partial(run, f"runs export {coldpost.list_runs('commands')[0].id} -o exported")
    lines = {
        "series": "denoise stack.npy --frame all",
        "search": "tune noisy.dcm",
        "compare": "compare noisy.dcm --reference clean.dcm --seeds 1",
        "inpaint": "restore noisy.dcm --mask mask.npy",
        "enlarge": "restore half.npy --factor 2",
        "scan": f"restore views.tif --flats flats.tif --angles 0:180:{180 / VIEWS}",
    }
    for name, line in lines.items():
        yield name, partial(run, f"{line} -o {name}")


def browser(side: int) -> Works:
    with Server([COLDPOST, "serve", "--port", 0, "--data-dir", "served"], "log") as server, sync_playwright() as driver:
        page = Page(driver.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS)).open(server.url)

        def timed(work: Callable[[], object], prepare: Callable[[], object] = lambda: None) -> Callable[[], Cost]:
            def run() -> Cost:
                prepare()
                return cost_to(server.process.pid, work)

            return run

        def upload(name: str, task: str = "Denoise") -> None:
            page.open(server.url).choose("Task", task)
            page.upload(name, "Upload a sinogram" if "CT" in task else "Upload DICOM")
            page.shows(name.partition(".")[0])
            idle()

        def idle() -> None:
            page.until(lambda: "…" not in page.tab.locator(".status .state").inner_text())

        def finish(button: str) -> None:
            page.start(button)
            page.tab.locator(".status .state").filter(has_text="finished").wait_for(timeout=0)

        def measure() -> None:
            page.view("Measure")
            page.type("At", f"{side // 2}, {side // 2}, {side // 4}, {side // 4}")
            page.shows("NPS mean")

        def reopen() -> None:
            page.open(page.tab.url).until(lambda: page.picture("map"))

        def add(name: str, label: str, said: str) -> None:
            page.upload(name, label)
            page.shows(said)
            idle()

        def referenced() -> None:
            upload("noisy.dcm")
            page.choose("Noise", "With reference")
            add("clean.dcm", "Upload the clean reference", "Reference: clean")
            page.view("Compare")
            page.type("Seeds", 1)

        def masked() -> None:
            upload("noisy.dcm", "Fill in holes")
            add("mask.npy", "Upload a mask", "The mask is added")

        def scanned() -> None:
            upload("views.tif", "Reconstruct CT")
            add("flats.tif", "Upload the flats", "8 flats")
            page.type("Angles", f"0:180:{180 / VIEWS}")

        yield "read", timed(lambda: (page.upload("noisy.dcm"), page.shows("noisy.dcm,"), idle()))
        yield "denoise", timed(partial(finish, "Denoise"))
        yield "export", timed(partial(page.download, "Denoised image"))
        yield "measure", timed(measure)
        yield "open", timed(reopen)
        yield "series", timed(partial(finish, f"Denoise all {SLICES}"), partial(upload, "stack.npy"))
        yield "search", timed(partial(finish, "Find best T, σ"), partial(upload, "noisy.dcm"))
        yield "compare", timed(partial(finish, "Compare"), referenced)
        yield "inpaint", timed(partial(finish, "Fill in"), masked)
        yield "enlarge", timed(partial(finish, "Enlarge"), partial(upload, "half.npy", "Enlarge"))
        yield "scan", timed(partial(finish, "Reconstruct"), scanned)


def main(words: list[str]) -> None:
    interfaces = {each.__name__: each for each in (command, python, browser)}
    chosen = {word for word in words if not word.isdigit() and word not in interfaces}
    print("| Side | Interface | Work | Seconds | CPU seconds | Peak MB |\n" + "|---" * 6 + "|")
    for side in [int(word) for word in words if word.isdigit()] or SIDES:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            write_inputs(side)
            for interface in [name for name in interfaces if name in words] or interfaces:
                for name, work in interfaces[interface](side):
                    if not chosen or name in {"read", "denoise", "export", *chosen}:
                        print("| {} | {} | {} | {:.2f} | {:.2f} | {:.0f} |".format(side, interface, name, *work()))


if __name__ == "__main__":
    main(sys.argv[1:])
