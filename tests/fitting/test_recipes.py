"""Each recipe's likelihood against an independent form of it, with a stand-in for its network."""

from threading import Event

import numpy as np
import pytest
import torch
from scipy import stats

from coldpost.fitting.presets import PRESETS
from coldpost.fitting.recipes.decoding import Decoding
from coldpost.fitting.recipes.restraint import restrained
from coldpost.images.image import as_image
from coldpost.inference.muon import orthogonalised
from coldpost.networks.hourglass import Hourglass
from coldpost.networks.pyramid import Pyramid
from coldpost.physics.measurement import Measurement
from coldpost.physics.noise import Noise
from tests.support import rms


def begun(preset, pixels, noise):
    measurement = Measurement.of(as_image(pixels), noise)
    recipe = PRESETS[preset].design.begin(measurement, True, torch.Generator().manual_seed(0), Event())
    recipe.draw()
    return recipe, measurement


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_the_recorrupted_likelihood_is_least_at_the_wiener_gain(monkeypatch, correlation):
    """For a signal of variance 3 under noise of variance 1 + α², the best share to remove is 1.25 / 4.25."""
    rng, noise = np.random.default_rng(0), Noise((0,), (1,), correlation)
    recipe, _ = begun("fast", rng.normal(0, 3**0.5, (96, 96)) + noise.draw(np.zeros((96, 96)), rng), noise)
    monkeypatch.setattr(
        Pyramid, "forward", lambda _, share, noisy, deviation, spectrum: (share * noisy / deviation, None)
    )
    shares = np.linspace(0, 1, 101)
    losses = np.zeros_like(shares)
    for _ in range(5):
        recipe.draw()
        losses += [recipe.mean_nll(torch.tensor(share)).item() for share in shares]
    assert shares[losses.argmin()] == pytest.approx(1.25 / 4.25, abs=0.02)


def test_the_papers_likelihood_is_the_gaussians(monkeypatch):
    pixels = np.random.default_rng(0).random((32, 32))
    recipe, _ = begun("mini", pixels, Noise((0,), (0.3,)))
    monkeypatch.setattr(Hourglass, "forward", lambda _, weights, code: weights.view(1, 2, 1, 1).expand(1, 2, 32, 32))
    expected = -stats.norm.logpdf(pixels, 0.4, np.exp(-1.5 / 2)).mean() - np.log(2 * np.pi) / 2
    assert recipe.mean_nll(torch.tensor([0.4, 1.5])).item() == pytest.approx(expected, rel=1e-4)


def test_the_untrained_likelihood_is_least_at_the_level_behind_the_clipping(monkeypatch):
    pixels = np.random.default_rng(0).normal(0.3, 1, (128, 128)).clip(0)
    recipe, measurement = begun("untrained", pixels, Noise((0,), (1,), floor=0))
    monkeypatch.setattr(Decoding, "outputs", lambda _, level: level.expand(1, 128, 128))
    level, clipped = torch.tensor(measurement.working(0.5), requires_grad=True), pixels == 0

    def censored_nll(mean):
        return -np.where(clipped, stats.norm.logcdf(0, mean), stats.norm.logpdf(pixels, mean)).mean()

    (gradient,) = torch.autograd.grad(recipe.mean_nll(level), level)
    assert gradient.item() == pytest.approx((censored_nll(0.501) - censored_nll(0.499)) / 0.002, rel=0.01)


def test_a_change_along_the_residual_is_dropped_a_small_one_kept_and_a_large_one_bounded():
    residual, other = torch.randn(2, 96, 96, generator=torch.Generator().manual_seed(0))

    def kept(change):
        return rms(restrained(change, residual.clone(), torch.ones(96, 96), torch.ones(96, 96)).numpy())

    assert kept(-0.1 * residual) < 0.01
    assert kept(0.1 * other) == pytest.approx(0.1, rel=0.05)
    assert max(kept(size * other) for size in (0.3, 0.5, 1, 100)) < 0.23


def test_orthogonalising_evens_out_the_singular_values():
    matrix = torch.randn(3, 8, 40, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, -1, 8)[:, None]
    singular = torch.linalg.svdvals(orthogonalised(matrix))
    assert 0.6 < singular.min() < singular.max() < 1.25
