"""Learn the prior mean of the pyramid network from phantoms: `python -m prior.train OUT.npz`."""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from coldpost.inference.muon import orthogonalised
from coldpost.networks.pyramid import Pyramid
from prior.examples import Examples

NETWORK = Pyramid()
BATCH = 5


def _batch(examples: Examples) -> list[Tensor]:
    """The fields of `Example`, each (BATCH, 1, height, width)."""
    fields = zip(*(examples.draw() for _ in range(BATCH)), strict=True)
    return [torch.from_numpy(np.array(field, np.float32))[:, None] for field in fields]


def _curvature(weights: Tensor, examples: Examples, draws: int) -> Tensor:
    """Diagonal Gauss-Newton curvature of the mean NLL, from random projections of the output."""
    total = torch.zeros_like(weights)
    for _ in range(draws):
        estimate, _ = NETWORK.forward(weights, *_batch(examples)[1:])
        (gradient,) = torch.autograd.grad((estimate * torch.randn_like(estimate)).sum(), weights)
        total += gradient**2 / estimate.numel()
    return total / draws


def _first_tensors(start: Path | None) -> list[Tensor]:
    """Kernels as matrices (outputs, the rest), each followed by its bias."""
    blocks = NETWORK.layout.blocks
    shapes = [
        (block.shape[0], block.size // block.shape[0]) if block.role == "kernel" else block.shape for block in blocks
    ]
    if start is not None:
        pieces = torch.from_numpy(np.load(start)["mean"]).float().split([block.size for block in blocks])
        return [piece.view(shape).clone() for piece, shape in zip(pieces, shapes, strict=True)]
    tensors = [
        0.7 * torch.randn(shape) / shape[1] ** 0.5 if len(shape) == 2 else torch.zeros(shape) for shape in shapes
    ]
    for index in (2, -2):  # the gains and the outputs start near zero
        tensors[index] *= 0.05
    return tensors


def train(target: Path, steps: int, start: Path | None, rate: float) -> None:
    torch.manual_seed(0)
    examples = Examples(np.random.default_rng(steps))  # a continuation sees new pictures
    tensors = [tensor.requires_grad_() for tensor in _first_tensors(start)]
    hidden = tensors[6:-2:2]
    velocities = [torch.zeros_like(kernel) for kernel in hidden]
    adam = torch.optim.Adam([*tensors[:6:2], tensors[-2], *tensors[1::2]], betas=(0.9, 0.99), fused=True)

    for step in range(steps):
        schedule = rate * min((step + 1) / 100, 1.0, (1 - step / steps) / 0.7)
        clean, noisy, deviation, spectrum = _batch(examples)
        weights = torch.cat([tensor.flatten() for tensor in tensors])
        noise, log_variance = NETWORK.forward(weights, noisy, deviation, spectrum)
        squared = (noise - (noisy - clean) / deviation) ** 2
        calibration = (squared.detach() * torch.exp(-log_variance) + log_variance).mean()
        (squared.mean((1, 2, 3)).sqrt().mean() + 0.02 * calibration).backward()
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
            curvature = _curvature(mean, examples, draws=200 if step + 1 == steps else 8)
            np.savez_compressed(
                target, mean=mean.detach().half().numpy(), log_curvature=(curvature + 1e-8).log().half().numpy()
            )
            print(f"step {step + 1} of {steps}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path)
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--start", type=Path, help="weights to continue from, in place of random ones")
    parser.add_argument("--rate", type=float, default=1, help="a factor on the learning rates")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    train(arguments.target, arguments.steps, arguments.start, arguments.rate)
