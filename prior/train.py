"""Train a shipped network from random weights: `python -m prior.train NAME PICTURES OUT.npz`.

OUT.npz always holds the best weights so far. The same command goes on after an interruption, from OUT.pt.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from coldpost.atomic import replacing
from coldpost.inference.muon import orthogonalised
from coldpost.networks.bfloat16 import in_bfloat16
from coldpost.networks.priors import Network
from prior.lessons import LESSONS, Lesson
from prior.pictures import Pictures

_SAVE_EVERY = 1000
_AVERAGED = 300  # steps, in the running mean of the weights that is shipped


def _curvature(weights: Tensor, lesson: Lesson, draws: int) -> Tensor:
    """Diagonal Gauss-Newton curvature of the mean NLL, from random projections of the output."""
    total, weights = torch.zeros_like(weights), weights.clone().requires_grad_()
    for _ in range(draws):
        estimate, _ = lesson.attempt(weights)
        (gradient,) = torch.autograd.grad((estimate * torch.randn_like(estimate)).sum(), weights)
        total += gradient**2 / estimate.numel()
    return total / draws


def _first_tensors(network: Network) -> list[Tensor]:
    """Kernels as matrices (outputs, the rest), each followed by its bias."""
    tensors = [
        0.7 * torch.randn(block.shape).flatten(1) / (block.size / block.shape[0]) ** 0.5
        if block.role == "kernel"
        else torch.zeros(block.shape)
        for block in network.layout.blocks
    ]
    for index in (2, -2):  # the gains and the outputs start near zero
        tensors[index] *= 0.05
    return tensors


def train(name: str, folder: Path, target: Path, steps: int | None) -> None:
    """Muon on the hidden kernels and Adam on the rest, at rates that fall linearly over the last 80% of the steps."""
    torch.manual_seed(0)
    rng, checkpoint = np.random.default_rng(0), target.with_suffix(".pt")
    lesson = LESSONS[name](Pictures(folder, rng), rng)
    steps, first, tensors = steps or lesson.steps, 0, _first_tensors(lesson.network)
    velocities = [torch.zeros_like(kernel) for kernel in tensors[6:-2:2]]
    mean, moments = torch.zeros(lesson.network.layout.size), None
    if checkpoint.exists():
        first, tensors, velocities, mean, moments, rng.bit_generator.state = torch.load(checkpoint)
    hidden = [tensor.requires_grad_() for tensor in tensors][6:-2:2]
    adam = torch.optim.Adam([*tensors[:6:2], tensors[-2], *tensors[1::2]], betas=(0.9, 0.99), fused=True)
    adam.load_state_dict(moments or adam.state_dict())

    losses = []
    for step in range(first + 1, steps + 1):
        schedule = min(step / 100, 1.0, (1.01 - step / steps) / 0.8)
        weights = torch.cat([tensor.flatten() for tensor in tensors])
        _, loss = lesson.attempt(weights)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(tensors, 0.5, error_if_nonfinite=True)
        with torch.no_grad():
            mean.lerp_(weights, 1 / min(1 + step / 20, _AVERAGED))
            with in_bfloat16():
                for kernel, velocity in zip(hidden, velocities, strict=True):
                    assert kernel.grad is not None
                    direction = orthogonalised(kernel.grad.lerp(velocity.lerp_(kernel.grad, 0.05), 0.95))
                    kernel.mul_(1 - 1e-4 * schedule).sub_(direction, alpha=4e-3 * schedule)
                    kernel.grad = None
        adam.param_groups[0]["lr"] = 8e-4 * schedule
        adam.step()
        adam.zero_grad()
        losses.append(loss.item())
        if step % _SAVE_EVERY == 0 or step == steps:
            curvature = _curvature(mean, lesson, draws=100 if step == steps else 3)
            with replacing(target) as file:
                # Whole logarithms are exact enough for the spreads, and compress to a fifth.
                log_curvature = (curvature + 1e-8).log().round().to(torch.int8)
                np.savez_compressed(file, mean=mean.half().numpy(), log_curvature=log_curvature.numpy())
            with replacing(checkpoint) as file:
                torch.save((step, tensors, velocities, mean, adam.state_dict(), rng.bit_generator.state), file)
            print(f"Step {step} of {steps}: loss {np.mean(losses[-_SAVE_EVERY:]):.4f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=LESSONS)
    parser.add_argument("pictures", type=Path, help="a folder of KIND/SOURCE_NUMBER.png")
    parser.add_argument("target", type=Path)
    parser.add_argument("--steps", type=int, help="in place of as many as the shipped network took")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    train(arguments.name, arguments.pictures, arguments.target, arguments.steps)
