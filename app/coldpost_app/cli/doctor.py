"""`coldpost doctor`: what is installed, and whether each decoder and device gives the right answer."""

import platform
import time
import warnings
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import imagecodecs
import numpy as np
import torch

from coldpost.atomic import check_writable
from coldpost.errors import RunError, explain
from coldpost.fitting.devices import find_devices
from coldpost.fitting.posterior import fit
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.images.files import read_sample
from coldpost.jobs.store import Store
from coldpost.settings import Settings
from coldpost_app.cli.terminal import print_rows, say
from coldpost_app.wording import Rows

_PACKAGES = ("coldpost", "torch", "numpy", "scipy", "gpytorch", "pydicom", "imagecodecs", "tifffile", "pillow", "panel")
_CODECS: dict[str, tuple[str, dict[str, Any]]] = {
    "JPEG": ("jpeg8", {"lossless": True, "bitspersample": 12}),
    "JPEG-LS": ("jpegls", {}),
    "JPEG 2000": ("jpeg2k", {"reversible": True}),
    "PNG": ("png", {}),
}
_STEPS = 60
_LEAST_GAIN = 3.0  # dB over the noisy image
# Devices draw different random numbers, so their fits are as far apart as two seeds'.
_MOST_SCORE_GAP, _MOST_PIXEL_GAP = 0.3, 0.15  # in dB, and as a share of the noise


def doctor(device: str | None, store: Store) -> int:
    """The exit code: 1 if a check failed."""
    devices = list(dict.fromkeys([torch.device("cpu"), *find_devices(device)]))
    rows = [["Python", "", f"{platform.python_version()} on {platform.platform()}"]]
    rows += [[package, "", _version(package)] for package in (*_PACKAGES, "distributed")]
    rows.append(["CUDA", "", _cuda()])
    fits = _Fits()
    checks = {
        **{f"Decoder {name}": partial(_round_trip, *codec) for name, codec in _CODECS.items()},
        "Data folder": partial(_data_folder, store),
        **{f"Fit on {each}": partial(fits.check, each) for each in devices},
    }
    say(f"Checking the decoders, and {_STEPS} steps of a fit on {', '.join(map(str, devices))}.")
    for name, check in checks.items():
        with warnings.catch_warnings(record=True) as caught:
            try:
                rows.append([name, "ok", check()])
            except Exception as error:  # finding these is the point
                rows.append([name, "FAILED", explain(error)])
        rows += [[name, "warning", text] for text in dict.fromkeys(str(each.message) for each in caught)]
    print_rows(Rows(["What", "Check", "Details"], rows))
    return int(any(verdict == "FAILED" for _, verdict, _ in rows))


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


def _cuda() -> str:
    if torch.version.cuda is None:
        return "this torch is built without it"
    return f"{torch.version.cuda}, with {torch.cuda.device_count()} GPUs found"


def _round_trip(codec: str, options: dict[str, Any]) -> str:
    pixels = np.random.default_rng(0).integers(0, 2**12, (32, 32), dtype=np.uint16)
    encode, decode, library = (getattr(imagecodecs, f"{codec}_{part}") for part in ("encode", "decode", "version"))
    if not np.array_equal(decode(encode(pixels, **options)), pixels):
        raise RunError("It changed the pixels of a lossless file.")
    return str(library())


def _data_folder(store: Store) -> str:
    check_writable(store.root)
    return f"{store.root}, whose runs take {store.usage()}"


class _Fits:
    """One small fit on each device. The first, the CPU's, is the yardstick for the others."""

    def __init__(self) -> None:
        self._first: Result | None = None

    def check(self, device: torch.device) -> str:
        problem = Problem.simulated(read_sample("chest").shrunk(128), 0.05)
        list(fit(problem, Settings(iterations=5), device))  # imports and kernels load here, outside the timing
        started = time.perf_counter()
        *_, result = fit(problem, Settings(iterations=_STEPS), device)
        speed = _STEPS / (time.perf_counter() - started)
        self._first = first = self._first or result
        noisy = problem.score(problem.image.pixels)
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
        details = f"{name}: {noisy:.2f} → {result.score:.2f} dB, {speed:.1f} steps a second"
        if not result.score > noisy + _LEAST_GAIN:
            raise RunError(f"It did not denoise. {details}.")
        if result is first:
            return details
        gap = float(np.sqrt(np.mean(np.square(result.mean - first.mean)))) / problem.noise.typical(problem.image)
        details += f", {gap:.1%} of the noise from the CPU's result"
        if abs(result.score - first.score) > _MOST_SCORE_GAP or gap > _MOST_PIXEL_GAP:
            raise RunError(f"It disagrees with the CPU. {details}.")
        return details
