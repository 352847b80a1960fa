"""Learn the prior mean of the pyramid network from phantoms: `python -m prior.train OUT.npz`."""

import argparse
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor

from coldpost.networks import pyramid
from prior.phantoms import SIDE, Field, log_uniform, phantom

PHANTOMS, BATCH, CROP = 2500, 5, 80


def _noise(rng: Generator) -> tuple[Field, float]:
    """Noise whose level and correlation are only roughly what the network is told."""
    noise = rng.standard_normal((CROP, CROP), dtype=np.float32)
    correlation = 0.0
    if rng.random() < 0.45:
        widths = rng.uniform(0.3, 0.95) * rng.uniform(0.93, 1.07, 2)
        noise = ndimage.gaussian_filter(noise, widths, mode="wrap")
        noise /= noise.std()
        correlation = float((noise[1:] * noise[:-1]).mean() + (noise[:, 1:] * noise[:, :-1]).mean()) / 2
    return noise * rng.uniform(0.97, 1.03), correlation


def _batch(rng: Generator, phantoms: list[Field]) -> tuple[Tensor, Tensor, Tensor]:
    """Clean crops, noisy crops and the noise's correlations, in units of the noise."""
    cleans, noisies, correlations = [], [], []
    for _ in range(BATCH):
        top, left = rng.integers(SIDE - CROP + 1, size=2)
        crop = phantoms[rng.integers(len(phantoms))][top : top + CROP, left : left + CROP]
        crop = np.rot90(crop.T if rng.random() < 0.5 else crop, int(rng.integers(4)))
        level = log_uniform(rng, 0.02, 0.15) if rng.random() < 0.8 else log_uniform(rng, 0.001, 0.4)
        clean = (crop - crop.mean()) / level * rng.choice([-1, 1])
        noise, correlation = _noise(rng)
        cleans.append(clean)
        noisies.append(clean + noise)
        correlations.append([[correlation]])
    clean_crops, noisy_crops, told = (
        torch.from_numpy(np.array(part, np.float32))[:, None] for part in (cleans, noisies, correlations)
    )
    return clean_crops, noisy_crops, told


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Muon's Newton-Schulz iteration (Jordan et al. 2024), in float32: bfloat16 is slow on CPUs."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (-4.7750 * gram + 2.0315 * gram @ gram) @ matrix
    return matrix


def _curvature(weights: Tensor, rng: Generator, phantoms: list[Field], draws: int = 300) -> Tensor:
    """Diagonal Gauss-Newton curvature of the mean NLL, from random projections of the output."""
    total = torch.zeros_like(weights)
    for _ in range(draws):
        _, noisy, correlation = _batch(rng, phantoms)
        estimate, _ = pyramid.forward(weights, noisy, correlation)
        (gradient,) = torch.autograd.grad((estimate * torch.randn_like(estimate)).sum(), weights)
        total += gradient**2 / estimate.numel()
    return total / draws


def train(target: Path, steps: int) -> None:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    phantoms = [phantom(rng) for _ in range(PHANTOMS)]
    blocks = pyramid.LAYOUT.blocks
    tensors = [
        torch.randn(block.shape[0], block.size // block.shape[0]) * 0.7 * (block.shape[0] / block.size) ** 0.5
        if block.role == "kernel"
        else torch.zeros(block.shape)
        for block in blocks
    ]
    tensors[-2] *= 0.05
    for tensor in tensors:
        tensor.requires_grad_()
    hidden = tensors[2:-2:2]
    velocities = [torch.zeros_like(kernel) for kernel in hidden]
    adam = torch.optim.Adam([tensors[0], tensors[-2], *tensors[1::2]], betas=(0.9, 0.99), fused=True)

    for step in range(steps):
        schedule = min((step + 1) / 100, 1.0, (1 - step / steps) / 0.7)
        clean, noisy, correlation = _batch(rng, phantoms)
        weights = torch.cat([tensor.flatten() for tensor in tensors])
        estimate, log_variance = pyramid.forward(weights, noisy, correlation)
        squared = (estimate - clean) ** 2
        calibration = (squared.detach() * torch.exp(-log_variance) + log_variance).mean()
        (squared.mean((1, 2, 3)).sqrt().mean() + 0.01 * calibration).backward()
        torch.nn.utils.clip_grad_norm_(tensors, 0.5)
        adam.param_groups[0]["lr"] = 1e-3 * schedule
        adam.step()
        adam.zero_grad()
        with torch.no_grad():
            for kernel, velocity in zip(hidden, velocities, strict=True):
                assert kernel.grad is not None
                velocity.lerp_(kernel.grad, 0.05)
                direction = _orthogonalised(kernel.grad.lerp(velocity, 0.95))
                kernel.mul_(1 - 2e-4 * schedule).sub_(direction, alpha=6e-3 * schedule)
                kernel.grad = None
        if (step + 1) % 2000 == 0 or step + 1 == steps:
            mean = torch.cat([tensor.flatten() for tensor in tensors])
            curvature = _curvature(mean, rng, phantoms, draws=300 if step + 1 == steps else 20)
            np.savez_compressed(
                target, mean=mean.detach().half().numpy(), log_curvature=(curvature + 1e-8).log().half().numpy()
            )
            print(f"step {step + 1} of {steps}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path)
    parser.add_argument("--steps", type=int, default=40_000)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    train(arguments.target, arguments.steps)
