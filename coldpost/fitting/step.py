"""One training step, replayed from a CUDA graph where there is a GPU."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Callable, Hashable
from threading import Lock, local
from typing import Any

from coldpost.deferred import Tensor, torch
from coldpost.errors import DeviceError, explain
from coldpost.fitting.recipes.base import Likelihood
from coldpost.inference.adamw import adamw_step, zero_moments
from coldpost.inference.base import Method
from coldpost.inference.muon import Muon
from coldpost.networks.constants import holding

_WARM_UP_STEPS = 3  # the libraries choose algorithms and allocate workspaces in these
_CAPTURING = Lock()  # torch allows one capture at a time in a process
_broken: list[torch.cuda.CUDAGraph] = []
"""A graph whose capture could not be ended. torch's allocator may go on calling into it, so it must never be freed."""


class Step:
    def __init__(self, recipe: Likelihood, method: Method, is_capturable: bool) -> None:
        self._recipe, self._method = recipe, method
        self._parameters: list[Tensor] = [group.parameter for group in method.groups]
        self._moments = [zero_moments(each) for each in self._parameters]
        start = method.start
        self._muon = Muon(method.offset, start.kernels, start.kernel_rate) if start.kernels else None
        self._constants: dict[Hashable, Any] = {}
        self._graph: torch.cuda.CUDAGraph | None = None
        self._awaits_capture = is_capturable and method.offset.is_cuda
        self._thread = local()

    def __call__(self) -> None:
        # A fit moves between threads, and cuBLAS and cuDNN set themselves up in each, which no capture may hold.
        self._thread.steps = getattr(self._thread, "steps", 0) + 1
        if self._awaits_capture and self._thread.steps > _WARM_UP_STEPS:
            self._awaits_capture = False
            self._capture()
        self._recipe.draw()
        self._method.draw()
        self.update() if self._graph is None else self._graph.replay()

    def update(self) -> None:
        """All of a step but its random numbers: the same operations on the same buffers each time."""
        _drop_gradients(self._parameters)
        with holding(self._constants):
            torch.autograd.backward(self._method.loss(self._recipe.mean_nll))
        if self._muon:
            self._muon.step(self._method.pace)
        with torch.no_grad():
            for (parameter, rate, decay), moments in zip(self._method.groups, self._moments, strict=True):
                adamw_step(parameter, moments, rate, decay)
            self._method.finish_step()

    def state(self) -> dict[str, Tensor]:
        """The live tensors that training changes."""
        return {
            f"{name}{index}": tensor
            for index, parameter in enumerate(self._parameters)
            for name, tensor in {"parameter": parameter.detach(), **self._moments[index]}.items()
        } | ({"velocity": self._muon.velocity} if self._muon else {})

    def _capture(self) -> None:
        self._graph = capture(self.update)
        if self._graph is not None:
            weakref.finalize(self, _release, self._graph, self._parameters).atexit = False


def capture(update: Callable[[], None]) -> torch.cuda.CUDAGraph | None:
    """`update` as a graph on the current stream, or None, with a warning, if it cannot be captured.

    `torch.cuda.graph` is avoided: it synchronises the whole device, which other runs are using.
    """
    try:
        with _CAPTURING:
            if _broken:
                raise DeviceError("An earlier one broke off, and none is safe until this program is restarted.")
            torch.cuda.empty_cache()  # a graph's pool cannot borrow what the warm-up and earlier graphs left cached
            graph = torch.cuda.CUDAGraph()
            _broken.append(graph)
            try:
                graph.capture_begin(capture_error_mode="thread_local")
                update()
            finally:
                graph.capture_end()  # even when it raises, the stream has stopped recording and runs work again
                _broken.remove(graph)
    except RuntimeError as error:  # lack of memory too: plain steps need no pool of their own
        cause = explain(error.__context__ or error)  # ending a spoilt capture fails too, and says less
        warnings.warn(f"CUDA graph capture failed, so this run is slower. {cause}", stacklevel=2)
        return None
    return graph


def _drop_gradients(parameters: list[Tensor]) -> None:
    for parameter in parameters:
        parameter.grad = None


def _release(graph: torch.cuda.CUDAGraph, parameters: list[Tensor]) -> None:
    """Give a finished graph's pool back to the device, or, during another capture, leave that to the next."""
    _drop_gradients(parameters)  # they lie in the pool
    graph.reset()
    if _CAPTURING.acquire(blocking=False):
        try:
            if not _broken:  # or the allocator may still count a capture, and fail an assertion
                torch.cuda.empty_cache()
        finally:
            _CAPTURING.release()
