import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from benchmarks import devices
from coldpost.images.image import Region, as_image
from coldpost.noise.error_fields import error_fields
from coldpost.noise.filters import local_mean, median_of_five
from coldpost.noise.measurement import Measurement
from coldpost.noise.model import Noise
from coldpost.noise.screening import screen
from coldpost.noise.usable import measured
from tests.support import rms, with_noise


@pytest.mark.parametrize("correlation", [0, 0.4, 0.95])
def test_drawn_noise_has_the_stated_level_and_correlation(correlation):
    field = Noise((0, 10), (1, 3), correlation).draw(np.full((800, 800), 5.0), np.random.default_rng(0))
    assert field.var() == pytest.approx(5, rel=0.04)
    assert np.mean(field[:, 1:] * field[:, :-1]) / field.var() == pytest.approx(correlation, abs=0.01)


def test_a_crop_keeps_its_part_of_the_level_map():
    noise, region = (
        Noise((0,), (2,), gains=tuple(map(tuple, np.add.outer(np.arange(1, 9), np.arange(8))))),
        Region(30, 50, 40, 60),
    )
    whole = noise.deviation_map(np.zeros((100, 160)))
    np.testing.assert_allclose(
        noise.cropped(region, whole.shape).deviation_map(whole[region.slices]), whole[region.slices], rtol=0.05
    )


@given(st.integers(0, 999), st.integers(0, 1))
def test_the_quick_median_is_scipys(seed, axis):
    values = np.random.default_rng(seed).integers(0, 6, (9, 12))
    np.testing.assert_array_equal(
        median_of_five(values, axis), ndimage.median_filter(values, 5, axes=axis, mode="mirror")
    )


def test_a_local_mean_reaches_across_any_hole_and_ignores_what_is_in_it():
    values = np.full((300, 200), np.nan)
    values[:8, :8] = 3
    np.testing.assert_allclose(local_mean(values, np.isfinite(values), 1), 3, rtol=1e-3)


def test_constant_areas_do_not_count_but_runs_of_zero_counts_do(chest):
    np.testing.assert_array_equal(
        measured(as_image(np.pad(with_noise(chest), 20))), np.pad(np.ones(chest.shape, bool), 20)
    )
    assert measured(as_image(np.random.default_rng(0).poisson(0.1, (200, 200)))).all()


DEFECTS = {
    "a zinger": (np.s_[50, 60], 1.6),
    "a dead pixel": (np.s_[200, 120], -0.2),
    "a masked pixel": (np.s_[9, 9], 2.0**32 - 1),
    "a pair": (np.s_[50, 60:62], 3),
    "a cluster": (np.s_[100:103, 120:124], 1e6),
    "a dead column": (np.s_[:, 120], 0),
    "half a dead row": (np.s_[220, 60:180], 0),
    "a short hot run": (np.s_[30, 20:26], 2.0**32 - 1),
    "a dead block": (np.s_[200:207, 100:130], -0.2),
    "a dead first column": (np.s_[:, 0], -1),
    "a gap": (np.s_[100:108], -1),
}


@pytest.mark.parametrize("kind", DEFECTS)
def test_a_defect_is_found_and_nothing_else(chest, kind):
    (where, value), noisy, expected = DEFECTS[kind], with_noise(chest, 0.03), np.zeros(chest.shape, bool)
    noisy[where], expected[where] = value, True
    found = screen(as_image(noisy)).defects
    assert found[expected].all()
    assert np.count_nonzero(found & ~expected) <= (2 if "half" in kind else 0)  # a run's ends are known to a pixel


def test_a_bright_spot_with_the_devices_blur_is_no_defect(chest):
    spot = np.zeros(chest.shape)
    spot[100, 60] = 3
    assert not screen(as_image(with_noise(chest + ndimage.gaussian_filter(spot, 0.7), 0.03))).defects.any()


def test_row_offsets_are_removed_as_well_as_is_claimed(chest):
    offsets, noisy = np.random.default_rng(1).normal(0, 0.03, (len(chest), 1)), with_noise(chest, 0.03)
    measurement = Measurement.of(as_image(noisy + offsets), Noise((0,), (0.03,), stripes=(0.03, 0)))
    left = rms(measurement.stored(measurement.values) - noisy)
    assert left < 0.45 * rms(offsets)
    assert measurement.stripe_error * measurement.unit == pytest.approx(left, rel=0.35)


def test_completing_clipped_pixels_restores_the_mean():
    image = as_image(with_noise(np.full((300, 300), 0.3), 1).clip(0))
    measurement = Measurement.of(image, Noise((0,), (1,), floor=0))
    completed = measurement.completed(np.full((300, 300), measurement.working(0.3), np.float32))
    assert image.pixels.mean() > 0.55
    assert measurement.stored(completed).mean() == pytest.approx(0.3, abs=0.015)


def test_error_fields_have_the_stated_spread_and_the_noises_own_in_a_regions_mean():
    std, ones = np.tile(np.linspace(0.1, 1.5, 64), (64, 1)), np.ones((64, 64))
    fields = error_fields(std, ones, np.ones((33, 33)), np.random.default_rng(0))
    drawn = np.array([next(fields) for _ in range(300)])
    np.testing.assert_allclose(np.sqrt(np.mean(drawn**2, (0, 1))), std[0], rtol=0.08)
    assert drawn[:, :32, 8:40].mean((1, 2)).std() == pytest.approx(1 / 32, rel=0.15)


def test_the_constant_blocks_of_a_jpeg_count(chest):
    assert (
        measured(as_image(devices.compressed(with_noise(chest / 3 + 0.3, 0.01), 30))).mean() > 0.8
    )  # 0.69 are not constant
