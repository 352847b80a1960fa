import numpy as np
import pytest
from scipy import ndimage

import coldpost
from benchmarks import devices
from coldpost.evaluation import metrics
from coldpost.noise.mosaic import find_mosaic
from tests.support import rms, with_noise

DOWN, ACROSS = np.mgrid[:121, :131]
BAYER = np.array([[0.7, 1], [1, 0.55]])[DOWN % 2, ACROSS % 2]
DISC = np.hypot(DOWN - 60, ACROSS - 60) < 14
GAINS = {
    "Bayer": BAYER,
    "quad Bayer": BAYER[DOWN // 2, ACROSS // 2],
    "three amplifiers": np.array([1, 1.04, 0.97])[ACROSS % 3],
    "a coloured object": BAYER * (1 + 0.3 * DISC * (1 - DOWN % 2 - ACROSS % 2)),
    "stripes that spare a disc": 1 + 0.2 * (ACROSS % 2) * ~DISC,
    "dark bars": 0.02 + (ACROSS % 4 < 2),
}


@pytest.mark.parametrize("kind", GAINS)
def test_a_periodic_gain_stays_and_the_noise_goes(chest, kind):
    expected = (500 + 2000 * ndimage.zoom(chest[40:101, 20:86], 2)[:121, :131]) * GAINS[kind] + 100  # a black level
    noisy = np.random.default_rng(0).poisson(expected - 100) + 100
    result = coldpost.denoise(noisy)
    error = result.mean - expected
    assert rms(error) < 0.85 * rms(noisy - expected)
    assert 0.84 < metrics.coverage(result.std, error) < 0.97
    assert metrics.coverage(result.std[DISC], error[DISC]) > 0.75
    assert [each.code for each in result.notices] == ["mosaic"]


@pytest.mark.parametrize(("side", "missing", "hints"), [(32, 0, {}), (96, 0.15, {}), (96, 0, {"noise_level": 0.02})])
def test_a_small_or_holed_one_comes_out_better(chest, side, missing, hints):
    clean = (chest[40:161, 20:151] * BAYER)[:side, :side]
    known = np.random.default_rng(1).random(clean.shape) >= missing
    result = coldpost.denoise(np.where(known, with_noise(clean, 0.02), np.nan), **hints)
    assert rms((result.mean - clean)[known]) < 0.018
    assert np.isnan(result.mean[~known]).all()


def test_the_ordinary_file(external):
    noisy = coldpost.read_image(external / "ordinary-files" / "mosaic.tif").pixels
    right = np.load(external / "ordinary-files" / "right.npz")["mosaic.tif"]
    assert rms(coldpost.denoise(noisy).mean - right) < 0.8 * rms(noisy - right)


@pytest.mark.parametrize("side", [32, 48, 100, 240])
def test_neither_noise_nor_bars_in_a_part_pass_for_one(chest, side):
    part = chest[:side, :side]
    bars = (np.arange(side) % 2) * (np.arange(side) < side / 3)
    for seed in range(5):
        noisy = with_noise(part, 0.03, seed)
        for pixels in noisy, noisy + bars, devices.compressed(noisy, 50):
            assert find_mosaic(pixels) is None
