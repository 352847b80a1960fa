import numpy as np
import pytest

import coldpost
from benchmarks import devices
from coldpost.evaluation import metrics
from coldpost.noise.mosaic import find_mosaic
from tests.support import rms, with_noise

GAINS = {
    "Bayer": [[0.7, 1], [1, 0.55]],
    "quad Bayer": np.kron([[0.7, 1], [1, 0.55]], np.ones((2, 2))),
    "three amplifiers": [[1, 1.04, 0.97]] * 3,
    "odd and even rows": [[1, 1], [1.02, 1.02]],
}


@pytest.mark.parametrize("kind", GAINS)
def test_a_periodic_gain_stays_and_the_noise_goes_as_without_it(chest, kind):
    counts, rng = 500 + 2000 * chest[40:161, 20:151], np.random.default_rng(0)
    mosaic = counts * np.tile(GAINS[kind], (70, 70))[: len(counts), : counts.shape[1]]
    shares = []
    for expected in counts, mosaic:
        noisy = rng.poisson(expected) + 100  # a black level
        result = coldpost.denoise(noisy)
        shares.append(rms(result.mean - 100 - expected) / rms(noisy - 100 - expected))
    assert shares[1] < 1.1 * shares[0] < 0.8
    assert 0.84 < metrics.coverage(result.std, result.mean - 100 - mosaic) < 0.96
    assert result.warnings == ()


def test_the_ordinary_file(external):
    noisy = coldpost.read_image(external / "ordinary-files" / "mosaic.tif").pixels
    right = np.load(external / "ordinary-files" / "right.npz")["mosaic.tif"]
    assert rms(coldpost.denoise(noisy).mean - right) < 0.7 * rms(noisy - right)


@pytest.mark.parametrize("side", [32, 48, 100, 240])
def test_neither_noise_nor_bars_in_a_part_pass_for_one(chest, side):
    part = chest[:side, :side]
    bars = (np.arange(side) % 2) * (np.arange(side) < side / 3)
    for seed in range(5):
        noisy = with_noise(part, 0.03, seed)
        for pixels in noisy, noisy + bars, devices.compressed(noisy, 50):
            assert find_mosaic(pixels, np.isfinite(pixels)) is None
