"""`coldpost doctor`: what is installed, and whether each decoder and device gives the right answer."""

import platform
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import imagecodecs
import numpy as np
import torch

from coldpost.atomic import check_writable
from coldpost.errors import RunError, explain
from coldpost.fitting.devices import check_usable, find_devices, gpus
from coldpost.jobs.store import Store
from coldpost_app.cli.device_checks import checks_of
from coldpost_app.cli.terminal import print_rows, say
from coldpost_app.wording import Rows

_PACKAGES = ("coldpost", "torch", "numpy", "scipy", "gpytorch", "pydicom", "imagecodecs", "tifffile", "pillow", "panel")
_CODECS: dict[str, tuple[str, dict[str, Any]]] = {
    "JPEG": ("jpeg8", {"lossless": True, "bitspersample": 12}),
    "JPEG-LS": ("jpegls", {}),
    "JPEG 2000": ("jpeg2k", {"reversible": True}),
    "PNG": ("png", {}),
}


def doctor(device: str | None, store: Store) -> int:
    """The exit code: 1 if a check failed."""
    with warnings.catch_warnings(action="ignore"):  # a GPU that is left out gets a row
        devices = list(dict.fromkeys([torch.device("cpu"), *find_devices(device)]))
    rows = [["Python", "", f"{platform.python_version()} on {platform.platform()}"]]
    rows += [[package, "", _version(package)] for package in (*_PACKAGES, "distributed")]
    rows.append(["CUDA", "", _cuda()])
    if torch.backends.mps.is_available():
        rows.append(["Apple GPU", "warning", "coldpost does not use it, and computes on the CPU"])
    checks: dict[str, Callable[[], str]] = {
        **{f"Decoder {name}": partial(_round_trip, *codec) for name, codec in _CODECS.items()},
        "Data folder": partial(_data_folder, store),
        **{str(gpu): partial(_name_if_usable, gpu) for gpu in gpus() if gpu in devices or device in (None, "cuda")},
        **checks_of(devices),
    }
    say(f"Checking the decoders, and every preset, method and operator on {', '.join(map(str, devices))}.")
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


def _name_if_usable(gpu: torch.device) -> str:
    check_usable(gpu)
    return torch.cuda.get_device_name(gpu)
