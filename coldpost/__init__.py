"""Denoise one X-ray with no training data, and learn for each pixel how far to trust the result."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from coldpost.errors import ColdpostError
from coldpost.settings import Settings

if TYPE_CHECKING:
    from coldpost import operators
    from coldpost.api import add_noise, compare, denoise, list_runs, open_run, restore, tune
    from coldpost.api_measure import measure
    from coldpost.api_series import denoise_series
    from coldpost.export import save_result
    from coldpost.export_series import save_series
    from coldpost.fitting.result import Result
    from coldpost.images.files import read_image, read_sample
    from coldpost.images.image import Image
    from coldpost.images.series import read_all_series, read_series
    from coldpost.tuning.study import Study

__all__ = [
    "ColdpostError",
    "Image",
    "Result",
    "Settings",
    "Study",
    "add_noise",
    "compare",
    "denoise",
    "denoise_series",
    "list_runs",
    "measure",
    "open_run",
    "operators",
    "read_all_series",
    "read_image",
    "read_sample",
    "read_series",
    "restore",
    "save_result",
    "save_series",
    "tune",
]

# Imported on first use, so that `coldpost --help` does not wait for torch.
_HOMES = {
    "api": ("add_noise", "compare", "denoise", "list_runs", "open_run", "restore", "tune"),
    "api_measure": ("measure",),
    "api_series": ("denoise_series",),
    "export": ("save_result",),
    "export_series": ("save_series",),
    "fitting.result": ("Result",),
    "images.files": ("read_image", "read_sample"),
    "images.image": ("Image",),
    "images.series": ("read_all_series", "read_series"),
    "tuning.study": ("Study",),
}


def __getattr__(name: str) -> Any:
    if name == "operators":
        return import_module("coldpost.operators")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"coldpost.{module}"), name)
    raise AttributeError(f"module 'coldpost' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
