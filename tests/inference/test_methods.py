import math

import posteriors
import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn import functional

from coldpost import Settings
from coldpost.inference import method_named
from coldpost.inference.base import Start
from coldpost.layout import Block, Layout

PIXELS, FEATURES = 128, 6


def method_for(layout=None, learning_rate=0.01, curvature=None, **settings):
    layout = layout or Layout([Block("bias", (FEATURES,))])
    zeros = torch.zeros(layout.size, dtype=torch.float64)
    start = Start(layout, zeros, zeros + 0.3, PIXELS, learning_rate, curvature=curvature)
    return method_named(settings.get("method", "mfvi"))(start, Settings(**settings), torch.Generator().manual_seed(0))


@pytest.fixture
def linear():
    """Orthogonal features of different strengths, and observations with unit noise."""
    generator = torch.Generator().manual_seed(1)
    design = torch.linalg.qr(torch.randn(PIXELS, FEATURES, generator=generator).double())[0] * torch.arange(
        2, 2 + FEATURES
    )
    return design, design.sum(1) + torch.randn(PIXELS, generator=generator)


@pytest.mark.parametrize("coldness", [1, 0.05])
def test_full_converges_to_the_exact_mean_with_n_t_times_the_exact_variance(linear, coldness):
    design, observed = linear
    precision = design.square().sum(0) + 1 / 0.5**2
    method = method_for(objective="full", temperature=coldness / PIXELS, prior_scale=0.5)
    optimiser = torch.optim.Adam([{"params": each.parameter, "lr": float(each.rate)} for each in method.groups])
    steps, means, spreads = 5000, [], []
    for step in range(steps):
        optimiser.zero_grad()
        nll = sum((design @ weights - observed).square().mean() / 4 for weights in method.ensemble())
        method.loss(lambda _, nll=nll: nll).backward()
        optimiser.step()
        if step > steps // 3:
            means.append(method.offset.detach().clone())
            spreads.append(functional.softplus(method.rho.detach()))
    torch.testing.assert_close(torch.stack(means).mean(0), design.T @ observed / precision, atol=1e-3, rtol=0)
    torch.testing.assert_close(torch.stack(spreads).square().mean(0), coldness / precision, atol=0, rtol=0.1)


def test_a_known_curvature_starts_the_spread_at_that_optimum(linear):
    curvature = linear[0].square().mean(0)
    method = method_for(curvature=curvature, objective="full", temperature=1e-7, prior_scale=0.5)
    variance = functional.softplus(method.rho) ** 2
    stiffened = curvature + 800 * variance
    torch.testing.assert_close(variance, PIXELS * 1e-7 / (PIXELS * stiffened + 1 / 0.5**2), rtol=1e-6, atol=0)


def test_full_has_the_gradients_of_the_posteriors_library(linear, monkeypatch):
    design, observed = linear
    temperature, scale = 3e-4, 0.7

    def mean_nll(weights):
        return (torch.tanh(design @ weights) - observed).square().mean() / 2

    method = method_for(objective="full", temperature=temperature, prior_scale=scale)
    method.draw()
    ours = torch.autograd.grad(method.loss(mean_nll), [method.offset, method.rho])

    mean, rho = (parameter.detach().requires_grad_() for parameter in (method.offset, method.rho))
    noise = ((method.weights() - mean) / functional.softplus(rho)).detach()
    monkeypatch.setattr(torch, "randn", lambda *_, **__: noise[None])
    loss, _ = posteriors.vi.diag.nelbo(
        mean,
        functional.softplus(rho),
        None,
        lambda weights, _: (Normal(0, scale).log_prob(weights).sum() / PIXELS - mean_nll(weights), torch.tensor([])),
        temperature=temperature,
        stl=False,
    )
    theirs = torch.autograd.grad(loss, [mean, rho])
    # The library samples the prior's term; coldpost takes its expectation. This is the difference.
    spread = functional.softplus(rho)
    sampling = ((mean + spread * noise).square() - mean.square() - spread.square()).sum() / (2 * PIXELS * scale**2)
    for our, their, extra in zip(ours, theirs, torch.autograd.grad(sampling, [mean, rho]), strict=True):
        torch.testing.assert_close(our, their - extra)


@pytest.mark.parametrize("objective", ["full", "partial", "published"])
def test_each_objective_against_torch_distributions(objective):
    temperature, scale, nll = 2e-3, 0.3, torch.tensor(1.7)
    method = method_for(objective=objective, temperature=temperature, prior_scale=scale)
    posterior = Normal(method.offset, functional.softplus(method.rho))
    expected = {
        "full": nll + temperature * kl_divergence(posterior, Normal(0, math.sqrt(PIXELS * temperature) * scale)).sum(),
        "partial": nll + temperature * kl_divergence(posterior, Normal(0, scale)).sum(),
        "published": 2 * nll + temperature * kl_divergence(Normal(0, math.sqrt(scale)), posterior).sum(),
    }
    torch.testing.assert_close(method.loss(lambda _: nll), expected[objective])


@pytest.fixture
def layers():
    layout = Layout()
    layout.add_convolution(3, 2000, 3, droppable=True)
    layout.add_norm(2000)
    layout.add_convolution(2, 500, 1, droppable=True)
    layout.add_convolution(5, 2, 1)
    return layout


def test_dropout_drops_whole_channels_and_nothing_else(layers):
    method = method_for(layers, method="mc-dropout", dropout=0.2)
    kernel, bias, gain, shift, _, later_bias, *last = layers.unpack(method.ensemble()[0])
    assert (kernel == bias[:, None, None, None]).all()
    assert sorted(bias.unique().tolist()) == pytest.approx([0, 0.3 / 0.8])
    assert (bias == 0).float().mean() == pytest.approx(0.2, abs=0.03)
    assert not torch.equal(later_bias, bias[:500])
    assert all((tensor == 0.3).all() for tensor in (gain, shift, *last))


def test_sgld_shakes_the_kernels_alone_by_two_learning_rates(layers):
    method = method_for(layers, method="sgld", step_noise=2)
    method.draw()
    with torch.no_grad():
        method.finish_step()
    kernel, bias, gain, *_ = layers.unpack(method.weights().detach() - 0.3)
    assert kernel.std() == pytest.approx(0.02, rel=0.02)
    assert not bias.any()
    assert not gain.any()


def test_batch_norm_stays_a_point_estimate(layers):
    method = method_for(layers, objective="full", temperature=1e-6, prior_scale=1)
    kernel, bias, gain, shift, *_ = layers.unpack(method.ensemble()[0] - 0.3)
    assert [bool(tensor.any()) for tensor in (kernel, bias, gain, shift)] == [True, True, False, False]
