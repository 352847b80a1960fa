import numpy as np
import pytest
from scipy import ndimage

from coldpost.fitting.problem import Problem
from coldpost.images.image import as_image
from coldpost.noise.model import Noise


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_the_held_out_score_follows_the_true_error_and_does_not_reward_overfitting(chest, correlation):
    noise = Noise((0,), (0.05,), correlation)
    split = Problem(as_image(chest + noise.draw(chest, np.random.default_rng(0))), noise).split(seed=0)
    noisy = split.image.pixels
    estimates = [ndimage.gaussian_filter(noisy, width) for width in (0, 0.5, 1.5, 8)]
    truths = [100 * (1 - np.mean((estimate - chest) ** 2) / np.mean((noisy - chest) ** 2)) for estimate in estimates]
    scores = [split.score(estimate) for estimate in estimates]
    np.testing.assert_allclose(scores, truths, atol=7)
    assert np.argsort(scores).tolist() == np.argsort(truths).tolist()
