"""AdamW through torch's function. Its optimiser classes import its compiler, which takes over a second."""

from typing import Any

from coldpost.deferred import Tensor, no_grad, torch

_USUAL: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}


def zero_moments(parameter: Tensor) -> dict[str, Tensor]:
    first, second = torch.zeros_like(parameter), torch.zeros_like(parameter)
    return {"step": parameter.new_zeros((), dtype=torch.float32), "exp_avg": first, "exp_avg_sq": second}


@no_grad()
def adamw_step(parameter: Tensor, moments: dict[str, Tensor], rate: Tensor | float, decay: float = 0.0) -> None:
    """Move `parameter` against its gradient, and update its `moments`, both in place."""
    from torch.optim.adamw import adamw

    assert parameter.grad is not None
    steps, first, second = ([each] for each in moments.values())
    adamw([parameter], [parameter.grad], first, second, [], steps, lr=rate, weight_decay=decay, **_USUAL)
