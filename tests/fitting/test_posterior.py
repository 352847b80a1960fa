from threading import Event

import numpy as np
import pytest

import coldpost
from coldpost.fitting.loop import Training
from coldpost.fitting.posterior import Posterior
from coldpost.fitting.presets import PRESETS
from coldpost.fitting.problem import Problem
from coldpost.images.image import as_image
from tests.support import CPU, final, rms, with_noise


@pytest.fixture(scope="module")
def fitted(small):
    return Posterior.of(final(small, coldpost.Settings("untrained", iterations=60)))


def test_its_draws_have_its_mean_and_its_spread(small, fitted):
    method = Training(small, fitted.settings, CPU, Event()).load(fitted.weights)._method
    draws = np.stack([method.ensemble()[0].detach() for _ in range(40)]) - PRESETS["untrained"].prior.mean.numpy()
    standard = (draws - fitted.weights.offset) / fitted.weights.spread
    assert (standard.mean(), standard.std()) == pytest.approx((0, 1), abs=0.01)


def test_it_predicts_another_image_without_training(chest):
    clean = chest[40:136, 20:116]
    first, second = (Problem.of(as_image(with_noise(clean, 0.03, seed))) for seed in range(2))
    posterior = Posterior.of(final(first, coldpost.Settings(iterations=8)))
    predicted = posterior.predict(second, CPU)
    assert predicted.weights is posterior.weights
    assert rms(predicted.mean - clean) < 1.02 * rms(final(second, posterior.settings).mean - clean)
    with pytest.raises(coldpost.ColdpostError, match="slice of a series"):
        coldpost.denoise(second.image, start=predicted)


def test_it_goes_on_as_a_new_fit_with_the_same_stages_does(small, fitted):
    *_, warmer = fitted.train(small, {"temperature": 1e-4}, CPU)
    np.testing.assert_array_equal(warmer.mean, final(small, warmer.settings).mean)
