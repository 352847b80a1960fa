"""One training step, replayed from a CUDA graph where there is a GPU."""

import warnings
from collections.abc import Callable
from threading import Lock

import torch
from torch import Tensor

from coldpost.errors import explain
from coldpost.fitting.recipes.base import Recipe
from coldpost.inference.base import Method

_WARM_UP_STEPS = 3  # the libraries choose algorithms and allocate workspaces in these
_CAPTURING = Lock()  # torch allows one capture at a time in a process


class Step:
    def __init__(self, recipe: Recipe, method: Method) -> None:
        self._recipe, self._method = recipe, method
        on_gpu = method.offset.is_cuda
        self._parameters: list[Tensor] = [parameter for group in method.groups for parameter in group["params"]]
        self._optimiser = torch.optim.AdamW(method.groups, fused=True, capturable=on_gpu)
        for parameter in self._parameters:  # made now, so that a checkpoint can be copied into it
            self._optimiser.state[parameter] = {
                "step": parameter.new_zeros((), dtype=torch.float32),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
        self._update: Callable[[], None] = self.update
        self._until_capture = _WARM_UP_STEPS if on_gpu else -1

    def __call__(self) -> None:
        if self._until_capture == 0:
            self._update = capture(self.update)
        self._until_capture -= 1
        self._recipe.draw()
        self._method.draw()
        self._update()

    def update(self) -> None:
        """All of a step but its random numbers: the same operations on the same buffers each time."""
        self._optimiser.zero_grad()
        torch.autograd.backward(self._method.loss(self._recipe.mean_nll))
        self._optimiser.step()
        with torch.no_grad():
            self._method.finish_step()

    def state(self) -> dict[str, Tensor]:
        """The live tensors that training changes."""
        return {
            f"{name}{index}": tensor
            for index, parameter in enumerate(self._parameters)
            for name, tensor in {"parameter": parameter.detach(), **self._optimiser.state[parameter]}.items()
        }


def capture(update: Callable[[], None]) -> Callable[[], None]:
    """`update` as a graph on the current stream, or `update` itself if it cannot be captured.

    `torch.cuda.graph` is avoided: it synchronises the whole device, which other runs are using.
    """
    try:
        with _CAPTURING:
            graph = torch.cuda.CUDAGraph()
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                update()
            finally:
                graph.capture_end()
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        warnings.warn(f"CUDA graph capture failed, so this run is slower. {explain(error)}", stacklevel=2)
        return update
    return graph.replay
