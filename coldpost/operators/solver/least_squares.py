"""Linear maps between tensors: their adjoints, and least squares through them."""

from __future__ import annotations

from collections.abc import Callable

from coldpost.deferred import Tensor, enable_grad, torch

Map = Callable[[Tensor], Tensor]

_TOLERANCE = 1e-3


def adjoint_of(forward: Map, shape: tuple[int, ...], device: torch.device) -> Map:
    """The exact transpose of `forward`, which takes tensors of `shape`, by automatic differentiation."""
    with enable_grad():
        image = torch.zeros(shape, device=device, requires_grad=True)
        data = forward(image)
    return lambda residual: torch.autograd.grad(data, image, residual, retain_graph=True)[0]


def conjugate_gradients(normal: Map, target: Tensor, steps: int, rough_inverse: Map = lambda x: x.clone()) -> Tensor:
    """x with normal(x) ≈ target. Both maps are positive semi-definite, and the second gives a new tensor."""
    solution, residual = torch.zeros_like(target), target.clone()
    direction = rough_inverse(residual)
    size = first = (residual * direction).sum()
    for _ in range(steps):
        if size <= _TOLERANCE**2 * first:
            break
        response = normal(direction)
        length = size / (direction * response).sum()
        solution.addcmul_(direction, length)
        scaled = rough_inverse(residual.addcmul_(response, -length))
        size, before = (residual * scaled).sum(), size
        direction = scaled.addcmul_(direction, size / before)
    return solution
