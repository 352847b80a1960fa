"""An exact Gaussian process on the unit square, in float64."""

import gpytorch
import torch
from gpytorch.constraints import GreaterThan, Interval
from gpytorch.distributions import MultivariateNormal
from gpytorch.priors import GammaPrior, LogNormalPrior, NormalPrior
from torch import Tensor

_LENGTH_SCALE = 0.3
_FITTING_STEPS = 60


class _Process(gpytorch.models.ExactGP):  # type: ignore[misc]
    def __init__(self, points: Tensor, scores: Tensor, published: bool) -> None:
        noise_prior = GammaPrior(0.1, 100.0) if published else LogNormalPrior(-5.0, 1.5)
        likelihood = gpytorch.likelihoods.GaussianLikelihood(noise_prior, GreaterThan(1e-4))
        super().__init__(points, scores, likelihood)
        self.mean = gpytorch.means.ConstantMean(NormalPrior(15.0, 4.0) if published else NormalPrior(0.0, 1.0))
        self.kernel = gpytorch.kernels.ScaleKernel(
            gpytorch.kernels.RBFKernel(
                ard_num_dims=None if published else 2,
                lengthscale_prior=None if published else GammaPrior(6.0, 5 / _LENGTH_SCALE),
                lengthscale_constraint=Interval(0.05, 3.0),
            )
        )
        self.double()
        self.mean.constant = scores.mean()
        self.kernel.outputscale = scores.var(correction=0).clamp(min=1)
        self.kernel.base_kernel.lengthscale = _LENGTH_SCALE
        likelihood.noise = 1e-2

    def forward(self, points: Tensor) -> MultivariateNormal:
        return MultivariateNormal(self.mean(points), self.kernel(points))


class Surrogate:
    """A constant mean and a scaled RBF kernel, fitted to `points` (n, 2) and `scores` (n,).

    `published` takes the paper's priors, which expect a PSNR in dB. Otherwise scores are standardised.
    """

    def __init__(self, points: Tensor, scores: Tensor, published: bool) -> None:
        self._shift, self.scale = (
            (0.0, 1.0) if published else (float(scores.mean()), float(scores.std(correction=0)) or 1.0)
        )
        targets = (scores - self._shift) / self.scale
        process = _Process(points, targets, published)
        evidence = gpytorch.mlls.ExactMarginalLogLikelihood(process.likelihood, process)
        optimiser = torch.optim.Adam(process.parameters(), lr=0.1)
        for _ in range(_FITTING_STEPS):
            optimiser.zero_grad()
            (-evidence(process(points), targets)).backward()
            optimiser.step()
        self._process = process.eval().requires_grad_(False)

    def __call__(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior's mean and standard deviation, (m,), at `points` (m, 2); differentiable."""
        posterior = self._process(points[:, None])  # a batch of single points needs no joint covariance
        deviation = posterior.variance[:, 0].clamp(min=1e-10).sqrt()
        return posterior.mean[:, 0] * self.scale + self._shift, deviation * self.scale
