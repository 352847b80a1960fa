"""The user's own operator, and data of any shape as the two-dimensional table that the rest of coldpost handles."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import index
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coldpost.deferred import Tensor, enable_grad, functional, torch
from coldpost.errors import ImageError, SettingsError, explain
from coldpost.images.image import MIN_SIDE, Array, Image, as_array, as_image, check_size
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise
from coldpost.noise.white_floor import hinted, noise_of_table
from coldpost.operators.base import Operator, Shape, Words
from coldpost.operators.solver.least_squares import Map, adjoint_of
from coldpost.precision import full_precision

NOT_STORED = "A run with your own function cannot be stored, as the function cannot. Keep the script that made it."
_ONE_CHANNEL = (
    "The image has one real channel. For an operator that takes a real and an imaginary one, as deepinv's MRI does, "
    "give lambda x: physics.A(torch.cat([x, 0 * x], 1)); an image with a phase cannot be restored."
)
_MOST_LEAK = 0.5


@dataclass(frozen=True, eq=False)
class Linear(Operator):
    """Your own operator. A run with it cannot be stored.

    Args:
        forward: From a float32 tensor of `shape` to the noise-free data: real or complex, of any shape. It must be
            linear and differentiable.
        shape: (rows, columns), after any number of ones.
        device: Where `forward` runs, which is where its own tensors are. The fit may run on another.

    Example:
        >>> every_other_row = Linear(lambda x: x[::2], image.pixels.shape)  # or a deepinv physics.A
        >>> result = coldpost.restore(image.pixels[::2], every_other_row, noise_level=50)
    """

    forward: Callable[[Tensor], Tensor]
    shape: Shape
    device: str | torch.device

    def __init__(
        self, forward: Callable[[Tensor], Tensor], shape: Sequence[int], device: str | torch.device = "cpu"
    ) -> None:
        if not callable(forward):
            raise SettingsError("forward must be a function from a torch tensor to a torch tensor.")
        try:
            sides = tuple(map(index, shape))
        except TypeError:
            sides = ()
        if len(sides) < 2 or math.prod(sides[:-2]) != 1:
            raise SettingsError(f"shape must be (rows, columns), after any ones, not {shape!r}. {_ONE_CHANNEL}")
        check_size(sides[-2:], "The operator's image")
        object.__setattr__(self, "forward", forward)
        object.__setattr__(self, "shape", sides)
        object.__setattr__(self, "device", device)
        self._check_linear()
        probe = self._probes()[0]
        if self(torch.ones_like(probe)).norm() < 0.01 * self(probe).norm():
            raise SettingsError(
                "forward does not measure the image's mean, so the result's level would be arbitrary. Add what you "
                "know of it, such as an empty corner, as further data."
            )

    def __call__(self, image: Tensor) -> Tensor:
        return self.forward(image.float().reshape(self.shape).to(self.device)).to(image.device)

    def adjoint(self, data: Tensor) -> Tensor:
        return adjoint_of(self, self.shape[-2:], data.device)(data)

    def as_data(self, data: Image | ArrayLike) -> Image:
        table = as_image(self._table_of(data.pixels if isinstance(data, Image) else data), "measurement")
        return replace(table, name=data.name) if isinstance(data, Image) else table

    def _table_of(self, data: Any) -> Array:
        """`data` as `on` gives them, with NaN after their end."""
        values = as_array(data, "measurement")
        if values.dtype.kind not in "buifc":
            raise ImageError(f"The measurement holds values of type {values.dtype}, not numbers.")
        expected = self(torch.zeros(self.shape))
        if values.squeeze().shape != expected.squeeze().shape or (values.dtype.kind == "c") != expected.is_complex():
            raise ImageError(
                f"The measurement is {values.dtype} of shape {values.shape}, but forward gives "
                f"{str(expected.dtype).removeprefix('torch.')} of shape {tuple(expected.shape)}."
            )
        table = _table(torch.tensor(values.astype(np.result_type(values, np.float32))), math.nan)
        is_measured = _table(self(self._probes()[0]), 0) != 0  # a mask leaves zeros, which say nothing
        return table.where(is_measured, math.nan).numpy()

    def image_shape(self, data: Shape) -> Shape:
        return self.shape[-2:]

    def on(self, shape: Shape, device: torch.device) -> Map:
        return lambda image: _table(self(image), 0).float()

    def summary(self) -> dict[str, Any]:
        return {"shape": self.shape, "note": NOT_STORED}

    @property
    def words(self) -> Words:
        caution = "It was restored through the user's own function: what that did not measure was filled in."
        return super().words._replace(caution=caution)

    def _unaided_noise(self, data: Image) -> Noise:
        """Estimate the noise, unless a noise-free picture with anatomy's spectrum, f⁻³, would pass for much of it."""
        noise, (rows, columns) = noise_of_table(data), self.shape[-2:]
        gain = (torch.fft.fftfreq(rows)[:, None] ** 2 + torch.fft.rfftfreq(columns) ** 2 + rows**-2) ** -0.75
        picture = torch.fft.irfft2(torch.fft.rfft2(self._probes()[0].view(rows, columns)) * gain, (rows, columns))
        values = np.where(np.isfinite(data.pixels), _table(self(picture), 0).detach().numpy(), np.nan)
        probe = as_image(values * np.nanstd(data.pixels) / np.nanstd(values))
        if noise_of_table(probe).typical(probe) > _MOST_LEAK * noise.typical(data):
            raise SettingsError(
                "The noise cannot be told from the signal in these data, as neighbouring values are unrelated, like "
                "those of k-space. Give noise_level."
            )
        return noise

    def noise_of(self, data: Image, hints: Hints) -> Noise:
        """A given level stands alone, as the data may be unable to judge it."""
        if hints.level is None:
            return hinted(self._unaided_noise, data, hints)
        return Noise((0.0,), (hints.level,), hints.correlation or 0.0)

    def _probes(self) -> Tensor:
        return torch.randn(2, *self.shape, generator=torch.Generator().manual_seed(0))

    @enable_grad()
    @full_precision()
    def _check_linear(self) -> None:
        try:
            one, other = self._probes().to(self.device).requires_grad_()
            self.forward(one.detach())
        except Exception as error:  # the user's code can fail in any way
            raise SettingsError(
                f"forward fails on a tensor of shape {self.shape} on {self.device}, which `device` can change. "
                f"{explain(error)} {_ONE_CHANNEL}"
            ) from error
        whole = self.forward(one - 2 * other)
        if not torch.is_tensor(whole) or not whole.requires_grad:
            raise SettingsError("forward must give a torch tensor that gradients flow through, so it cannot use NumPy.")
        if not (whole - self(one) + 2 * self(other)).abs().max() < 1e-3 * whole.abs().max():
            raise SettingsError(
                "forward must be linear, not zero, and add no noise. Of a deepinv physics, pass physics.A."
            )


def _table(data: Tensor, fill: float) -> Tensor:
    """Two-dimensional data as they are, and further axes stacked. Anything else is wrapped into a square."""
    data = (torch.stack([data.real, data.imag]) if data.is_complex() else data).squeeze()
    if data.ndim >= 2 and min((table := data.flatten(0, -2)).shape) >= MIN_SIDE:
        return table
    side = max(math.isqrt(data.numel() - 1) + 1, MIN_SIDE)
    return functional.pad(data.flatten(), [0, side**2 - data.numel()], value=fill).view(side, side)
