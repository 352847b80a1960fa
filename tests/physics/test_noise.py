import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from coldpost import read_image
from coldpost.images.image import as_image
from coldpost.physics.estimation import estimate_noise
from coldpost.physics.noise import Noise, measured
from tests.support import with_noise


@given(deviation=st.floats(0.02, 0.2), scale=st.floats(0.01, 1e4), offset=st.floats(-1e3, 1e3), seed=st.integers(0, 99))
def test_white_noise_in_any_units(chest, deviation, scale, offset, seed):
    image = as_image(scale * with_noise(chest, deviation, seed) + offset)
    noise = estimate_noise(image)
    assert noise.typical(image) == pytest.approx(scale * deviation, rel=0.06)
    assert noise.correlation < 0.05
    assert noise.floor is noise.ceiling is None


def test_clipping_is_found_and_does_not_lower_the_estimate(chest):
    image = as_image(with_noise(chest, 0.15).clip(0, 1))
    noise = estimate_noise(image)
    assert (noise.floor, noise.ceiling) == (0, 1)
    assert noise.typical(image) == pytest.approx(0.15, rel=0.04)


def test_poisson_gaussian_noise(chest):
    noisy = with_noise(np.random.default_rng(1).poisson(200 * chest) / 200, 0.02)
    levels = np.array([0.3, 0.6, 0.9])
    np.testing.assert_allclose(
        estimate_noise(as_image(noisy)).deviation(levels), np.sqrt(levels / 200 + 0.02**2), rtol=0.08
    )


@pytest.mark.parametrize("width", [0.45, 0.6, 0.8])
def test_correlated_noise(chest, width):
    field = ndimage.gaussian_filter(np.random.default_rng(2).standard_normal(chest.shape), width)
    field /= field.std()
    image = as_image(chest + 0.05 * field)
    noise = estimate_noise(image)
    assert noise.typical(image) == pytest.approx(0.05, rel=0.12)
    assert noise.correlation == pytest.approx(np.mean(field[1:] * field[:-1]), abs=0.04)


def test_constant_borders_are_ignored(chest):
    image = as_image(np.pad(with_noise(chest), 100))
    np.testing.assert_array_equal(measured(image), np.pad(np.ones(chest.shape, bool), 100))
    assert estimate_noise(image).typical(image) == pytest.approx(0.05, rel=0.05)


def test_drawn_noise_has_the_stated_level_and_correlation():
    field = Noise((0, 10), (1, 3), correlation=0.4).draw(np.full((400, 400), 5.0), np.random.default_rng(0))
    assert field.var() == pytest.approx(5, rel=0.02)
    assert np.mean(field[:, 1:] * field[:, :-1]) / field.var() == pytest.approx(0.4, abs=0.01)


def test_real_correlated_noise_of_a_ct_phantom(external):
    image = read_image(external / "ct-phantom" / "atcm_phantom_noisy.dcm")
    inside = image.pixels[np.load(external / "ct-phantom" / "atcm_phantom_mask.npy")]
    assert estimate_noise(image).deviation(inside).mean() == pytest.approx(14.4, rel=0.2)
