"""An exact Gaussian process on the unit square, in float64."""

import gpytorch
from gpytorch.constraints import GreaterThan, Interval
from gpytorch.distributions import MultivariateNormal
from gpytorch.kernels import MaternKernel, RBFKernel, ScaleKernel
from gpytorch.priors import GammaPrior, LogNormalPrior, NormalPrior

from coldpost.deferred import Tensor, torch
from coldpost.inference.adamw import adamw_step, zero_moments

_LENGTH_SCALE = 0.3
_GRAIN = 0.015  # the length scale of the nugget: less than the distance between any two trials
_JITTER = 1e-8
_FITTING_STEPS = 40
_UNSEEN = -1.5  # the prior mean, in standard deviations: a search gathers its trials where the scores are high


class _Process(gpytorch.models.ExactGP):  # type: ignore[misc]
    def __init__(self, points: Tensor, scores: Tensor, published: bool) -> None:
        likelihood = gpytorch.likelihoods.GaussianLikelihood(noise_constraint=GreaterThan(_JITTER / 2))
        super().__init__(points, scores, likelihood)
        self.mean = gpytorch.means.ConstantMean(NormalPrior(15.0, 4.0) if published else NormalPrior(_UNSEEN, 0.3))
        lengths = Interval(0.05, 3.0)
        self.trend = ScaleKernel(
            RBFKernel(lengthscale_constraint=lengths)
            if published
            else MaternKernel(
                ard_num_dims=2, lengthscale_prior=GammaPrior(6.0, 5 / _LENGTH_SCALE), lengthscale_constraint=lengths
            )
        )
        self.nugget = ScaleKernel(
            RBFKernel(),
            outputscale_prior=GammaPrior(0.1, 100.0) if published else LogNormalPrior(-5.0, 1.5),
            outputscale_constraint=GreaterThan(1e-4),
        )
        self.double()
        self.mean.constant = scores.mean() if published else _UNSEEN
        self.trend.outputscale = scores.var(correction=0).clamp(min=1)
        self.trend.base_kernel.lengthscale = _LENGTH_SCALE
        self.nugget.outputscale, self.nugget.base_kernel.lengthscale = 1e-2, _GRAIN
        likelihood.noise = _JITTER
        for fixed in likelihood, self.nugget.base_kernel:
            fixed.requires_grad_(False)

    def forward(self, points: Tensor) -> MultivariateNormal:
        return MultivariateNormal(self.mean(points), self.trend(points) + self.nugget(points))


class Surrogate:
    """A constant mean, a smooth trend and a nugget, fitted to `points` (n, 2) and `scores` (n,).

    With its seed fixed, a trial's score is exact, but a slightly different setting trains differently.
    So the nugget is a kernel of very short reach and not noise, and the mean passes through every score.

    `published` takes the paper's kernel and priors, which expect a PSNR in dB. Otherwise scores are standardised.
    """

    def __init__(self, points: Tensor, scores: Tensor, published: bool) -> None:
        self._shift, self._scale = (
            (0.0, 1.0) if published else (float(scores.mean()), float(scores.std(correction=0)) or 1.0)
        )
        targets = (scores - self._shift) / self._scale
        process = _Process(points, targets, published)
        evidence = gpytorch.mlls.ExactMarginalLogLikelihood(process.likelihood, process)
        free = [each for each in process.parameters() if each.requires_grad]
        moments = [zero_moments(each) for each in free]
        for _ in range(_FITTING_STEPS):
            process.zero_grad()
            (-evidence(process(points), targets)).backward()
            for parameter, own in zip(free, moments, strict=True):
                adamw_step(parameter, own, rate=0.1)
        self._process = process.eval().requires_grad_(False)

    @property
    def prior_deviation(self) -> float:
        """The standard deviation far from every point."""
        return float(self._process.trend.outputscale + self._process.nugget.outputscale) ** 0.5 * self._scale

    def believe(self, point: Tensor) -> None:
        """Take the mean at `point`, (2,), as observed."""
        process = self._process
        points, targets = torch.cat([process.train_inputs[0], point[None]]), process.train_targets
        process.set_train_data(points, torch.cat([targets, process(point[None]).mean]), strict=False)

    def __call__(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior's mean and standard deviation, (m,), at `points` (m, 2); differentiable."""
        posterior = self._process(points[:, None])  # a batch of single points needs no joint covariance
        deviation = posterior.variance[:, 0].clamp(min=1e-10).sqrt()
        return posterior.mean[:, 0] * self._scale + self._shift, deviation * self._scale
