import math

import numpy as np
import pytest
import torch
from botorch.acquisition.analytic import LogExpectedImprovement, UpperConfidenceBound
from botorch.models import SingleTaskGP

from coldpost.tuning.acquisition import ACQUISITIONS
from coldpost.tuning.study import Axis, Study
from coldpost.tuning.surrogate import Surrogate

AXES = Axis("temperature", 1e-8, 1e-4), Axis("prior_scale", 1e-4, 1)


def test_ei_and_ucb_equal_botorch():
    generator = torch.Generator().manual_seed(0)
    points, at = torch.rand(8, 2, generator=generator).double(), torch.rand(50, 1, 2, generator=generator).double()
    scores = torch.sin(5 * points).sum(1, keepdim=True)
    model, best = SingleTaskGP(points, scores), float(scores.max())
    posterior = model.posterior(at)
    moments = posterior.mean.flatten(), posterior.variance.sqrt().flatten()
    torch.testing.assert_close(
        ACQUISITIONS["ei"](*moments, best).log(),
        LogExpectedImprovement(model, torch.tensor(best, dtype=torch.float64))(at),
    )
    torch.testing.assert_close(ACQUISITIONS["ucb"](*moments, best), UpperConfidenceBound(model, beta=2.0)(at))


@pytest.mark.parametrize("published", [False, True])
def test_the_surrogate_is_sure_at_its_points_and_unsure_far_away(published):
    points = torch.tensor([[0.1, 0.1], [0.3, 0.1], [0.1, 0.3], [0.3, 0.3], [0.2, 0.2]]).double()
    scores = torch.tensor([20.0, 25, 22, 29, 25]).double()
    mean, deviation = Surrogate(points, scores, published)(torch.cat([points, torch.ones(1, 2)]))
    torch.testing.assert_close(mean[:5], scores, atol=0.4, rtol=0)
    assert deviation[5] > 4 * deviation[:5].max()


def hills(x, y):
    """Its maximum is just over 1, near (0.68, 0.27). There is a lower hill elsewhere."""
    return math.exp(-((x - 0.68) ** 2 + (y - 0.27) ** 2) / 0.08) + 0.6 * math.exp(
        -((x - 0.2) ** 2 + (y - 0.8) ** 2) / 0.05
    )


def started(acquisition, rng):
    return Study(AXES, acquisition, "height").with_points(
        [(AXES[0].from_unit(x), AXES[1].from_unit(y)) for x, y in rng.random((4, 2))]
    )


@pytest.mark.parametrize("acquisition", ACQUISITIONS)
def test_the_search_needs_fewer_trials_than_random_search(acquisition):
    ours, random = [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        study = started(acquisition, rng)
        while len(study.trials) < 60:
            assert 1 <= len(study.pending) <= 4
            for trial in study.pending:
                study = study.tell(trial.number, hills(*(axis.to_unit(trial.values[axis.name]) for axis in AXES)))
            if study.best.score > 0.97:
                break
            study = study.ask()
        ours.append(len(study.trials))
        random += [next(count for count in range(1, 9999) if hills(*rng.random(2)) > 0.97) for _ in range(25)]
    assert max(ours) < np.median(random) / 2


@pytest.mark.parametrize("diverged", [1, 4])
def test_diverged_trials_are_recorded_and_the_search_goes_on(diverged):
    study = started("ei", np.random.default_rng(0))
    for number in range(4):
        study = study.tell(number, math.nan if number < diverged else number)
    study = study.ask()
    assert [trial.state for trial in study.trials].count("diverged") == diverged
    assert study.pending
    assert np.isfinite(study.surfaces[0].acquisition).all()
