"""Each recipe's likelihood against an independent form of it, with a stand-in for its network."""

from threading import Event

import numpy as np
import pytest
import torch
from scipy import ndimage, stats

from coldpost.fitting.presets import PRESETS
from coldpost.fitting.recipes.decoding import Decoding
from coldpost.fitting.recipes.kept_noise import kept_variance
from coldpost.images.image import as_image
from coldpost.inference.muon import orthogonalised
from coldpost.networks.hourglass import Hourglass
from coldpost.networks.pyramid import Pyramid
from coldpost.noise.model import Noise
from coldpost.noise.spectrum import blurred_spectrum
from coldpost.noise.streaks import streaked
from coldpost.operators import Identity
from tests.support import rms


def begun(preset, pixels, noise):
    inversion = Identity.inversion_type(as_image(pixels), noise, Identity())
    measurement = inversion.data
    recipe = PRESETS[preset].design.begin(inversion, True, torch.Generator().manual_seed(0), Event())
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
    recipe, _ = begun("paper", pixels, Noise((0,), (0.3,)))
    monkeypatch.setattr(Hourglass, "forward", lambda _, weights, code: weights.view(1, 2, 1, 1).expand(1, 2, 32, 32))
    expected = -stats.norm.logpdf(pixels, 0.4, np.exp(-1.5 / 2)).mean() - np.log(2 * np.pi) / 2
    assert recipe.mean_nll(torch.tensor([0.4, 1.5])).item() == pytest.approx(expected, rel=1e-4)


def test_skewed_noise_gives_a_network_no_reason_to_keep_the_long_tail(monkeypatch):
    """On a flat image all of the input is noise, so a term in its square must not lower the loss."""
    pixels = (np.random.default_rng(0).gamma(25, size=(256, 256)) - 25) / 5
    recipe, _ = begun("fast", pixels, Noise((0,), (1,)))
    mean = recipe._input.noisy.mean()

    def forward(_, share, noisy, deviation, spectrum):
        values = (noisy - mean) / deviation
        return values - share * (values**2 - 1), None

    monkeypatch.setattr(Pyramid, "forward", forward)
    shares, losses = np.linspace(-0.1, 0.1, 21), 0
    for _ in range(20):
        recipe.draw()
        losses += np.array([recipe.mean_nll(torch.tensor(share)).item() for share in shares])
    assert abs(shares[losses.argmin()]) < 0.03  # with symmetric draws, 0.1


def test_streaks_follow_the_example_from_place_to_place_and_keep_the_variance():
    rng = np.random.default_rng(0)
    noise, *halves = rng.standard_normal((3, 96, 96))
    example = np.hstack([ndimage.gaussian_filter1d(half, 2, axis)[:, :48] for axis, half in enumerate(halves)])
    drawn = streaked(noise, blurred_spectrum(0), example)
    for axis, half in enumerate((drawn[:, :32], drawn[:, 64:])):
        assert rms(np.diff(half, axis=axis)) < 0.8 * rms(np.diff(half, axis=1 - axis))
        assert rms(half) == pytest.approx(1, abs=0.1)
    assert rms(streaked(noise, blurred_spectrum(0), halves[0]) - noise) < 0.1


def test_orthogonalising_evens_out_the_singular_values():
    matrix = torch.randn(3, 8, 40, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, -1, 8)[:, None]
    singular = torch.linalg.svdvals(orthogonalised(matrix))
    assert 0.6 < singular.min() < singular.max() < 1.25


@pytest.mark.parametrize("correlation", [0, 0.15])
def test_the_likelihood_of_mini_is_the_gaussians(monkeypatch, correlation):
    """Under the true covariance C, rᵀC⁻¹r / 2N of a draw r is 1/2 for each decoder, and a slow wave costs less."""
    noise = Noise((0,), (1,), correlation)
    pixels = noise.draw(np.zeros((128, 128)), np.random.default_rng(0))
    recipe, measurement = begun("mini", pixels, noise)
    monkeypatch.setattr(Decoding, "outputs", lambda _, image: image.expand(2, 128, 128))
    assert recipe.mean_nll(torch.full((128, 128), measurement.working(0))).item() == pytest.approx(1, rel=0.03)
    wave = 2**0.5 * np.cos(2 * np.pi * 4 * np.arange(128) / 128)
    missed = recipe.mean_nll(torch.tensor(measurement.values + wave, dtype=torch.float32)).item()
    assert missed == pytest.approx(1 / noise.power[16, 17], rel=0.01)


def test_the_decoders_of_mini_are_shown_nothing_of_the_image(chest):
    """A picture and its mirror image have the same mean and contrast, which is all that scales the drawing."""
    drawings = []
    for pixels in chest, chest[::-1]:
        recipe, measurement = begun("mini", pixels, Noise((0,), (0.1,)))
        recipe.mean_nll(recipe.start.offset)
        drawings.append(measurement.stored(recipe.estimate().mean))
    np.testing.assert_allclose(*drawings, atol=1e-3)


@pytest.mark.parametrize("gain", [0, 0.5, 1])
def test_mini_counts_the_noise_that_its_estimate_has_kept(gain):
    recipe, measurement = begun("mini", np.random.default_rng(0).normal(size=(96, 96)), Noise((0,), (1,)))
    kept = gain * ndimage.gaussian_filter(measurement.values - measurement.values.mean(), 0.8, mode="wrap")
    recipe.state.mean.copy_(torch.tensor(measurement.values.mean() + kept))
    assert rms(recipe.estimate().conditional ** 0.5) == pytest.approx(rms(kept), abs=0.03)  # chance gives 0.02


def test_the_papers_network_counts_the_noise_that_its_estimate_has_kept(monkeypatch):
    noise = np.random.default_rng(0).normal(0, 0.1, (96, 96))
    recipe, measurement = begun("paper", 0.5 + noise, Noise((0,), (0.1,)))
    kept = ndimage.gaussian_filter(noise, 1, mode="wrap")
    drawn = torch.tensor(0.5 + kept, dtype=torch.float32)
    monkeypatch.setattr(Hourglass, "forward", lambda *_: drawn.expand(1, 2, 96, 96))
    recipe.mean_nll(recipe.start.offset)
    assert measurement.unit * rms(recipe.estimate().conditional ** 0.5) == pytest.approx(rms(kept), rel=0.1)


def test_noise_that_was_kept_where_it_is_weak_is_not_hidden_by_its_removal_where_it_is_strong():
    clean, noise = np.tile(np.repeat([0.0, 1.0], 64), (128, 1)), Noise((0, 1), (0.01, 0.1))
    drawn = noise.draw(clean, np.random.default_rng(0))
    inversion = Identity.inversion_type(as_image(clean + drawn), noise, Identity())
    data = inversion.data
    kept = kept_variance(inversion, (clean + drawn * (clean == 0) - data.origin) / data.unit) ** 0.5 * data.unit
    assert rms(kept[:, :48]) == pytest.approx(0.01 * (1 - 0.5**0.5), rel=0.1)  # half of the whitened power is gone


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_kept_noise_follows_the_level_and_the_spectrum_and_skips_what_is_missing(correlation):
    clean, noise = np.tile(np.linspace(0, 1, 128), (128, 1)), Noise((0, 1), (0.02, 0.1), correlation)
    drawn = noise.draw(clean, np.random.default_rng(0))
    pixels = clean + drawn
    pixels[:48] = np.nan
    inversion = Identity.inversion_type(as_image(pixels), noise, Identity())
    data = inversion.data
    kept = kept_variance(inversion, (clean + 0.4 * drawn - data.origin) / data.unit) ** 0.5 * data.unit
    for columns in np.s_[8:32], np.s_[-32:-8]:
        assert rms(kept[48:, columns]) == pytest.approx(0.4 * rms(noise.deviation(clean)[:, columns]), rel=0.08)
