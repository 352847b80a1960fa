import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from coldpost.evaluation import metrics
from coldpost.fitting.scores import psnr


@given(st.integers(0, 999), st.floats(0.01, 0.5), st.sampled_from([1, 255, 4095]))
def test_psnr_and_ssim_equal_scikit_image(seed, deviation, scale):
    rng = np.random.default_rng(seed)
    clean = scale * rng.random((24, 31))
    estimate = clean + scale * rng.normal(0, deviation, clean.shape)
    assert psnr(estimate, clean, scale) == pytest.approx(peak_signal_noise_ratio(clean, estimate, data_range=scale))
    expected = structural_similarity(
        clean, estimate, data_range=scale, gaussian_weights=True, use_sample_covariance=False
    )
    assert metrics.ssim(estimate, clean, scale) == pytest.approx(expected)


def test_psnr_does_not_wrap_unsigned_pixels():
    assert psnr(np.uint8([0]), np.uint8([255]), 255) == 0


def test_uce_of_a_case_worked_by_hand():
    # Bins [1, 3) and [3, 5]: variances 4/3 and 5, squared errors 14/3 and 1, shares 3/4 and 1/4.
    found = metrics.calibration(np.array([1.0, 1, 2, 5]), np.array([1.0, -2, 3, 1]), bins=2)
    assert found.uce == pytest.approx(3 / 4 * 10 / 3 + 1 / 4 * 4)


def test_a_constant_map_can_have_a_perfect_uce_but_ranks_nothing():
    error = np.array([1.0, -1, 3, -3])
    assert metrics.calibration(np.full(4, 5.0), error).uce == 0
    assert metrics.error_ranking(np.full(4, 5.0), error) == 0
    assert metrics.error_ranking(np.array([1, 1, 2, 2]), error) == pytest.approx(1)


def test_true_deviations_cover_ninety_percent():
    rng = np.random.default_rng(0)
    std = rng.uniform(1, 5, 200_000)
    assert metrics.coverage(std, rng.normal(0, std)) == pytest.approx(0.9, abs=0.003)
