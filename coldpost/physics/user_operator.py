"""The user's own operator, and data of any shape as the two-dimensional table that the rest of coldpost handles."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import index
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from coldpost.errors import ImageError, SettingsError
from coldpost.images.image import MIN_SIDE, Array, as_array, check_size
from coldpost.physics.linear import Map, adjoint_of, conjugate_gradients
from coldpost.physics.operators import Operator, Shape

NOT_STORED = "A run with your own function cannot be stored, as the function cannot. Keep the script that made it."

_STEPS = 20  # stopping early is the only regulariser of the classical answer


@dataclass(frozen=True, eq=False)
class Linear(Operator):
    """`forward` takes a float32 tensor of `shape` and gives the noise-free data: real or complex, of any shape.

    It must be linear and differentiable. `shape` is (rows, columns), after any number of ones. So a
    deepinv physics is `Linear(physics.A, (1, 1, rows, columns))`.
    """

    forward: Callable[[Tensor], Tensor]
    shape: Shape
    _data_shape: Shape = field(init=False, repr=False)

    task: ClassVar[str] = "Restoration"
    classical_name: ClassVar[str] = "Least squares"

    def __init__(self, forward: Callable[[Tensor], Tensor], shape: Sequence[int]) -> None:
        if not callable(forward):
            raise SettingsError("forward must be a function from a torch tensor to a torch tensor.")
        try:
            sides = tuple(map(index, shape))
        except TypeError:
            sides = ()
        if len(sides) < 2 or math.prod(sides[:-2]) != 1:
            raise SettingsError(f"shape must be (rows, columns), after any number of ones, not {shape!r}.")
        check_size(sides[-2:], "The operator's image")
        object.__setattr__(self, "forward", forward)
        object.__setattr__(self, "shape", sides)

    def __call__(self, image: Tensor) -> Tensor:
        return self.forward(image.float().reshape(self.shape))

    def adjoint(self, data: Tensor) -> Tensor:
        return adjoint_of(self, self.shape[-2:], data.device)(data)

    def table_of(self, data: Any) -> Array:
        """`data` as `on` gives them, with NaN after their end."""
        values = as_array(data, "measurement")
        if values.dtype.kind not in "buifc":
            raise ImageError(f"The measurement holds values of type {values.dtype}, not numbers.")
        return _table(torch.tensor(values.astype(np.result_type(values, np.float32))), math.nan).numpy()

    def image_shape(self, data: Shape) -> Shape:
        return self.shape[-2:]

    def on(self, shape: Shape, device: torch.device) -> Map:
        return lambda image: _table(self(image.to(self.home)), 0).float().to(device)

    @property
    def home(self) -> torch.device:
        return torch.device("cpu")

    def classical(self, data: Array, known: Array) -> Array:
        shape, device = self.shape[-2:], torch.device("cpu")
        forward, mask = self.on(shape, device), torch.tensor(known)
        back = adjoint_of(forward, shape, device)
        with torch.no_grad():
            target = back(torch.tensor(np.where(known, data, 0), dtype=torch.float32))
            return conjugate_gradients(lambda image: back(mask * forward(image)), target, _STEPS).numpy()

    def summary(self) -> dict[str, Any]:
        return {"shape": self.shape, "note": NOT_STORED}


def _table(data: Tensor, fill: float) -> Tensor:
    """Two-dimensional data as they are, and further axes stacked. Anything else is wrapped into a square."""
    data = (torch.stack([data.real, data.imag]) if data.is_complex() else data).squeeze()
    if data.ndim >= 2 and min((table := data.flatten(0, -2)).shape) >= MIN_SIDE:
        return table
    side = max(math.isqrt(data.numel() - 1) + 1, MIN_SIDE)
    return functional.pad(data.flatten(), [0, side**2 - data.numel()], value=fill).view(side, side)
