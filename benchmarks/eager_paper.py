"""The paper's MFVI step as one would first write it: eager modules, each sampling its own weights.

It is the baseline for the step's speed, and the tests' independent statement of the architecture.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


class BayesianConvolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, side: int, stride: int = 1) -> None:
        super().__init__()
        shapes = (outputs, inputs, side, side), (outputs,)
        self.means = nn.ParameterList(0.1 * torch.randn(shape) for shape in shapes)
        self.rhos = nn.ParameterList(0.1 * torch.randn(shape) - 3 for shape in shapes)
        self.stride, self.pad = stride, nn.ReflectionPad2d(side // 2) if side > 1 else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        drawn = (
            mean + functional.softplus(rho) * torch.randn_like(rho)
            for mean, rho in zip(self.means, self.rhos, strict=True)
        )
        return functional.conv2d(self.pad(maps), *drawn, self.stride)

    def divergence(self, prior: torch.distributions.Normal) -> Tensor:
        posteriors = (
            torch.distributions.Normal(mean, functional.softplus(rho))
            for mean, rho in zip(self.means, self.rhos, strict=True)
        )
        return sum(torch.distributions.kl_divergence(prior, posterior).sum() for posterior in posteriors)


def _layer(inputs: int, outputs: int, side: int, stride: int = 1) -> list[nn.Module]:
    return [
        BayesianConvolution(inputs, outputs, side, stride),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.2, inplace=True),
    ]


class Scale(nn.Module):
    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        width, *deeper = widths
        joined = 4 + (deeper[0] if deeper else width)
        self.skip = nn.Sequential(*_layer(inputs, 4, 1))
        self.down = nn.Sequential(
            *_layer(inputs, width, 3, stride=2),
            *_layer(width, width, 3),
            Scale(width, tuple(deeper)) if deeper else nn.Identity(),
            nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True),
        )
        self.up = nn.Sequential(nn.BatchNorm2d(joined), *_layer(joined, width, 3), *_layer(width, width, 1))

    def forward(self, maps: Tensor) -> Tensor:
        return self.up(torch.cat([self.skip(maps), self.down(maps)], 1))


def network() -> nn.Module:
    return nn.Sequential(Scale(16, (16, 32, 64, 128, 128)), BayesianConvolution(16, 2, 1))


def stepper(target: Tensor) -> Callable[[], None]:
    model = network().to(target.device)
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    code, average = 0.1 * torch.rand(1, 16, *target.shape, device=target.device), torch.zeros_like(target)
    prior = torch.distributions.Normal(target.new_zeros(()), target.new_tensor(1.5e-2).sqrt())
    convolutions = [module for module in model.modules() if isinstance(module, BayesianConvolution)]

    def step() -> None:
        optimiser.zero_grad()
        mean, log_precision = model(code + 0.1 * torch.randn_like(code))[0]
        log_precision = log_precision.clamp(-20, 20)
        nll = (log_precision.exp() * (mean - target) ** 2 - log_precision).mean()
        (nll + 6e-7 * sum(layer.divergence(prior) for layer in convolutions)).backward()
        optimiser.step()
        average.lerp_(mean.detach(), 0.01)

    return step
