import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from benchmarks import devices
from coldpost import ColdpostError, read_image
from coldpost.images.image import Region, as_image
from coldpost.noise.estimation import estimate_noise
from coldpost.noise.hints import Hints
from coldpost.noise.spectrum import ACROSS, DOWN, FREQUENCY
from tests.support import rms, with_noise


def estimated(pixels, **hints):
    image = as_image(pixels)
    noise = estimate_noise(image, Hints(**hints))
    return noise, noise.typical(image)


def lag_one(field, axis):
    return np.mean(field * np.roll(field, 1, axis)) / field.var()


@settings(max_examples=12)
@given(deviation=st.floats(0.02, 0.2), scale=st.floats(1e-6, 1e8), offset=st.floats(-1e3, 1e3), seed=st.integers(0, 99))
def test_white_noise_in_any_units(chest, deviation, scale, offset, seed):
    noise, level = estimated(scale * (with_noise(chest, deviation, seed) + offset))
    assert level == pytest.approx(scale * deviation, rel=0.06)
    assert noise.correlation < 0.05
    assert noise.floor is noise.ceiling is None
    assert (noise.stripes, noise.doubts) == ((0, 0), ())


def test_clipping_is_found_and_does_not_lower_the_estimate(chest):
    noise, level = estimated(with_noise(chest, 0.15).clip(0, 1))
    assert (noise.floor, noise.ceiling) == (0, 1)
    assert level == pytest.approx(0.15, rel=0.04)


@pytest.mark.parametrize(
    ("draw", "deviation"),
    [
        (lambda x, rng: with_noise(rng.poisson(200 * x) / 200, 0.02), lambda x: np.sqrt(x / 200 + 0.02**2)),
        (lambda x, rng: rng.poisson(2 * x) / 2, lambda x: np.sqrt(x / 2)),
        (lambda x, rng: x * rng.gamma(16, 1 / 16, x.shape), lambda x: x / 4),
    ],
    ids=["Poisson-Gaussian", "few counts", "speckle"],
)
def test_a_level_that_varies_with_brightness(chest, draw, deviation):
    noise, _ = estimated(draw(chest, np.random.default_rng(1)))
    bright = chest > 0.25
    assert rms(noise.deviation_map(chest)[bright] / deviation(chest[bright]) - 1) < 0.08
    assert noise.floor is None


@pytest.mark.parametrize(("seed", "gain", "sign"), [(0, 1, 1), (1, 4, 1), (2, 4, -1)])
def test_photon_noise_is_followed_into_small_bright_things(seed, gain, sign):
    rng = np.random.default_rng(seed)
    cells = devices.blurred((256, 256), 6, rng) > 1.6
    clean = 8 * np.exp(0.3 * devices.blurred(cells.shape, 30, rng))
    clean += ndimage.gaussian_filter(cells * 90 * np.exp(0.4 * devices.blurred(cells.shape, 2, rng)), 1)
    noise, _ = estimated(sign * (gain * rng.poisson(clean / gain) + rng.normal(0, 1, clean.shape)))
    for part in clean < 15, (clean > 30) & (clean < 90), clean > 120:
        assert rms(noise.deviation_map(sign * clean)[part] / np.sqrt(gain * clean[part] + 1) - 1) < 0.1


def test_a_level_that_varies_with_position(chest):
    true = 0.03 + 0.05 * np.exp(-np.square(np.linspace(-2, 1, chest.shape[1])))
    noise, _ = estimated(chest + true * np.random.default_rng(1).standard_normal(chest.shape))
    assert rms(noise.deviation_map(chest) / true - 1) < 0.1


@pytest.mark.parametrize("widths", [0.45, 0.6, 1, (0, 1)])
def test_blurred_and_directional_noise(chest, widths):
    field = devices.blurred(chest.shape, widths, np.random.default_rng(2))
    noise, level = estimated(chest + 0.05 * field)
    assert level == pytest.approx(0.05, rel=0.12)
    for axis, frequency in enumerate([DOWN, ACROSS]):
        assert np.mean(noise.power * np.cos(2 * np.pi * frequency)) == pytest.approx(lag_one(field, axis), abs=0.12)


@pytest.mark.parametrize("peak", [0.1, 0.2])
def test_band_pass_noise_has_little_power_at_low_frequencies(peak):
    noise, level = estimated(4 * devices.band_pass((256, 256), peak, np.random.default_rng(3)))
    true = FREQUENCY * np.exp(-((FREQUENCY / peak) ** 2) / 2)
    assert level == pytest.approx(4, rel=0.05)
    assert np.mean(abs(noise.power - true / true.mean())) < 0.15


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic"])
def test_noise_that_was_enlarged(chest, method):
    clean, noisy = (devices.enlarged(each, 2, method) for each in (chest[::2, ::2], with_noise(chest[::2, ::2])))
    assert estimated(noisy)[1] == pytest.approx(rms(noisy - clean), rel=0.2)


def test_row_and_column_offsets_are_told_apart(chest):
    striped = with_noise(chest, 0.03) + np.random.default_rng(4).normal(0, 0.02, (len(chest), 1))
    assert estimated(striped)[0].stripes == pytest.approx((0.02, 0), rel=0.25)
    assert estimated(striped.T)[0].stripes == pytest.approx((0, 0.02), rel=0.25)


@pytest.mark.parametrize(("seed", "share", "strength"), [(0, 0.5, 0.05), (1, 0.7, 0.04), (2, 0.6, 0.1)])
def test_texture_that_part_of_the_image_lacks_is_not_noise(chest, seed, share, strength):
    rng = np.random.default_rng(seed)
    field = devices.blurred(chest.shape, 30, rng)
    texture = devices.band_pass(chest.shape, 0.12, rng) if seed % 2 else devices.blurred(chest.shape, 1, rng)
    textured = ndimage.gaussian_filter(chest, 2) + strength * texture * (field < np.quantile(field, share))
    noise, level = estimated(with_noise(textured, 0.01, seed))
    assert level == pytest.approx(0.01, rel=0.2)
    assert (noise.correlation, noise.doubts) == (0, ())


@pytest.mark.parametrize(("seed", "peak"), [(0, 0.1), (1, 0.12), (2, 0.15)])
def test_a_patch_of_fine_texture_does_not_raise_the_level_of_white_noise(seed, peak):
    patch = ndimage.gaussian_filter(np.pad(np.ones((80, 80)), 56), 2)
    texture = 0.05 * patch * devices.band_pass(patch.shape, peak, np.random.default_rng([seed, 1]))
    assert estimated(with_noise(texture, 0.01, seed))[1] == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_shadow_with_read_out_noise_alone_does_not_refute_blurred_photon_noise(seed):
    rng = np.random.default_rng(seed)
    field = devices.blurred((192, 192), 25, rng)
    clean = ndimage.gaussian_filter(1.0 * (field > np.quantile(field, 0.3)), 4)
    noisy = (
        clean
        + 0.04 * np.sqrt(clean + 0.01) * devices.blurred(clean.shape, 0.8, rng)
        + rng.normal(0, 0.003, clean.shape)
    )
    noise, level = estimated(noisy)
    assert level == pytest.approx(rms(noisy - clean), rel=0.12)
    assert noise.doubts == ()


def test_even_texture_over_white_noise_is_doubted(chest):
    texture = 0.03 * devices.blurred(chest.shape, 1, np.random.default_rng(0))
    noise, _ = estimated(with_noise(ndimage.gaussian_filter(chest, 2) + texture, 0.01, seed=1))
    assert "may be texture" in noise.doubts[0]
    assert noise.unexplained == pytest.approx(0.03, rel=0.15)


@pytest.mark.parametrize("side", [56, 64, 80])
def test_sharp_edges_are_not_noise(side):
    down, across = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    discs = (0, 0, 0.75), (0.1, 0.35, 0.25), (-0.2, -0.3, 0.2)
    phantom = sum(np.hypot(down - row, across - column) < radius for row, column, radius in discs)
    assert 0.6 < estimated(with_noise(phantom, 0.02))[1] / 0.02 < 1.15


def test_quiet_air_does_not_refute_the_noise_of_the_body():
    body = np.hypot(*np.mgrid[-96:96, -96:96]) < 80
    noise, _ = estimated(
        with_noise(body * (1000 + 20 * devices.band_pass(body.shape, 0.15, np.random.default_rng(1))), 2)
    )
    assert noise.correlation > 0.4


def test_a_bar_pattern_is_not_noise():
    noise, level = estimated(with_noise(np.tile(np.arange(128) // 3 % 2, (128, 1))))
    assert level == pytest.approx(0.05, rel=0.15)
    assert noise.stripes == (0, 0)


def test_constant_borders_and_outliers_are_ignored(chest):
    noisy = with_noise(chest)
    noisy[np.random.default_rng(0).random(chest.shape) < 0.01] = 4e9
    assert estimated(np.pad(noisy, 100))[1] == pytest.approx(0.05, rel=0.05)


def test_a_flat_region_or_a_repeat_measures_noise_that_passes_for_anatomy(chest):
    rng, clean = np.random.default_rng(5), chest.copy()
    clean[:110, :110] = 0.5
    noisy, repeat = (clean + 0.02 * devices.blurred(clean.shape, 1.8, rng) for _ in range(2))
    for hints in {"flat": Region(0, 0, 110, 110)}, {"repeat": as_image(repeat)}:
        noise, level = estimated(noisy, **hints)
        assert level == pytest.approx(0.02, rel=0.15)
        assert noise.correlation == pytest.approx(np.exp(-1 / (4 * 1.8**2)), abs=0.03)
        assert noise.doubts == ()


def test_a_source_without_noise_is_refused(chest):
    noisy = with_noise(chest)
    with pytest.raises(ColdpostError, match="repeat exposure holds no noise"):
        estimated(noisy, repeat=as_image(noisy))
    noisy[:40, :40] = 0
    with pytest.raises(ColdpostError, match="flat region holds no noise"):
        estimated(noisy, flat=Region(0, 0, 32, 32))


def test_real_noise_of_ct_phantoms(external):
    image = read_image(external / "ct-phantom" / "atcm_phantom_noisy.dcm")
    inside = np.load(external / "ct-phantom" / "atcm_phantom_mask.npy")
    assert rms(estimate_noise(image).total_map(image.pixels)[inside]) == pytest.approx(14.4, rel=0.1)
    water = read_image(external / "ct-series" / "Br38_001.dcm")
    assert estimate_noise(water).typical(water) == pytest.approx(4.2, rel=0.15)


def test_missing_pixels_that_are_strewn_all_over(chest):
    noisy = np.where(np.random.default_rng(1).random(chest.shape) < 0.3, np.nan, with_noise(chest))
    assert estimated(noisy)[1] == pytest.approx(0.05, rel=0.15)


def test_a_repeat_that_shares_its_noise_is_doubted(chest):
    noisy = with_noise(chest)
    noise, _ = estimated(noisy, repeat=as_image(with_noise(noisy, 0.02, seed=1)))
    assert "share noise" in noise.doubts[0]
    assert noise.unexplained == pytest.approx(0.048, rel=0.1)


def test_hardly_any_pixels_give_a_doubt_and_no_nan(chest):
    noisy = np.where(np.random.default_rng(1).random((64, 64)) < 0.98, np.nan, with_noise(chest[:64, :64]))
    noise, level = estimated(noisy)
    assert np.isfinite(level)
    assert noise.doubts
