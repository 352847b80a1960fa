"""Learn a prior's mean from generated pictures: `python -m prior.train phantoms|refiner|fusion OUT.npz`."""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from coldpost.inference.muon import orthogonalised
from coldpost.networks.priors import PHANTOMS, Network
from prior.lessons import LESSONS, Lesson


def _curvature(weights: Tensor, lesson: Lesson, draws: int) -> Tensor:
    """Diagonal Gauss-Newton curvature of the mean NLL, from random projections of the output."""
    total = torch.zeros_like(weights)
    for _ in range(draws):
        estimate, _ = lesson.attempt(weights)
        (gradient,) = torch.autograd.grad((estimate * torch.randn_like(estimate)).sum(), weights)
        total += gradient**2 / estimate.numel()
    return total / draws


def _first_tensors(network: Network, start: Path | None) -> list[Tensor]:
    """Kernels as matrices (outputs, the rest), each followed by its bias.

    The denoiser's weights can start the refiner, which then ignores its further inputs at first.
    """
    blocks = network.layout.blocks
    shapes = [
        (block.shape[0], block.size // block.shape[0]) if block.role == "kernel" else block.shape for block in blocks
    ]
    if start is not None:
        weights = torch.from_numpy(np.load(start)["mean"]).float()
        stored = (network if len(weights) == network.layout.size else PHANTOMS.network).layout.blocks
        pieces = weights.split([block.size for block in stored])
        return [
            torch.nn.functional.pad(piece.view(old.shape), [0, new.shape[-1] - old.shape[-1]]).reshape(shape).clone()
            for piece, old, new, shape in zip(pieces, stored, blocks, shapes, strict=True)
        ]
    tensors = [
        0.7 * torch.randn(shape) / shape[1] ** 0.5 if len(shape) == 2 else torch.zeros(shape) for shape in shapes
    ]
    for index in (2, -2):  # the gains and the outputs start near zero
        tensors[index] *= 0.05
    return tensors


def train(name: str, target: Path, steps: int, start: Path | None, rate: float, bfloat16: bool) -> None:
    torch.manual_seed(0)
    lesson = LESSONS[name](np.random.default_rng(steps))  # a continuation sees new pictures
    tensors = [tensor.requires_grad_() for tensor in _first_tensors(lesson.network, start)]
    hidden = tensors[6:-2:2]
    velocities = [torch.zeros_like(kernel) for kernel in hidden]
    adam = torch.optim.Adam([*tensors[:6:2], tensors[-2], *tensors[1::2]], betas=(0.9, 0.99), fused=True)

    for step in range(steps):
        schedule = rate * min((step + 1) / 100, 1.0, (1 - step / steps) / 0.7)
        with torch.autocast("cpu", enabled=bfloat16):
            _, loss = lesson.attempt(torch.cat([tensor.flatten() for tensor in tensors]))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(tensors, 0.5)
        adam.param_groups[0]["lr"] = 1e-3 * schedule
        adam.step()
        adam.zero_grad()
        with torch.no_grad():
            for kernel, velocity in zip(hidden, velocities, strict=True):
                assert kernel.grad is not None
                velocity.lerp_(kernel.grad, 0.05)
                direction = orthogonalised(kernel.grad.lerp(velocity, 0.95))
                kernel.mul_(1 - 2e-4 * schedule).sub_(direction, alpha=5e-3 * schedule)
                kernel.grad = None
        if (step + 1) % 2000 == 0 or step + 1 == steps:
            mean = torch.cat([tensor.flatten() for tensor in tensors])
            curvature = _curvature(mean, lesson, draws=200 if step + 1 == steps else 8)
            np.savez_compressed(
                target, mean=mean.detach().half().numpy(), log_curvature=(curvature + 1e-8).log().half().numpy()
            )
            print(f"step {step + 1} of {steps}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prior", choices=LESSONS)
    parser.add_argument("target", type=Path)
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--start", type=Path, help="weights to continue from, in place of random ones")
    parser.add_argument("--rate", type=float, default=1, help="a factor on the learning rates")
    parser.add_argument("--bfloat16", action="store_true", help="about twice as fast on a CPU that has it")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    train(arguments.prior, arguments.target, arguments.steps, arguments.start, arguments.rate, arguments.bfloat16)
