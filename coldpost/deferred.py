"""torch, imported on first use. That takes a second, which opening and exporting a stored run need not wait for.

The library takes torch from here, and uses none of it while a module loads. An annotation such as `torch.device`
would, so a module that has one begins with `from __future__ import annotations`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Tensor", "enable_grad", "functional", "no_grad", "torch"]


class _Module:
    """lazy_loader's would stand in `sys.modules`, where SciPy looks for torch, and so loads it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import torch
    from torch import Tensor
    from torch.nn import functional
else:
    torch, functional, Tensor = _Module("torch"), _Module("torch.nn.functional"), Any


@contextmanager
def no_grad() -> Iterator[None]:
    """`torch.no_grad`, for use as a decorator."""
    with torch.no_grad():
        yield


@contextmanager
def enable_grad() -> Iterator[None]:
    """Record gradients, even inside the caller's inference mode."""
    with torch.inference_mode(False), torch.enable_grad():
        yield
