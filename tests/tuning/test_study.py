import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from botorch.acquisition.analytic import LogExpectedImprovement, UpperConfidenceBound
from botorch.models import SingleTaskGP

from coldpost.tuning.acquisition import ACQUISITIONS
from coldpost.tuning.candidates import GRID
from coldpost.tuning.study import Axis, Study, Trial
from coldpost.tuning.surrogate import Surrogate
from coldpost.tuning.warp import Warp

AXES = Axis("temperature", 1e-8, 1e-4), Axis("prior_scale", 1e-4, 1)


@pytest.mark.parametrize("out_of_reach", [0, 5, 100, 1e4])
def test_log_ei_its_gradient_and_ucb_equal_botorch(out_of_reach):
    generator = torch.Generator().manual_seed(0)
    points, at = torch.rand(8, 2, generator=generator).double(), torch.rand(50, 1, 2, generator=generator).double()
    scores = torch.sin(5 * points).sum(1, keepdim=True)
    model, best = SingleTaskGP(points, scores), float(scores.max()) + out_of_reach
    at.requires_grad_()
    posterior = model.posterior(at)
    moments = posterior.mean.flatten(), posterior.variance.sqrt().flatten()
    ours = ACQUISITIONS["ei"](*moments, best)
    theirs = LogExpectedImprovement(model, torch.tensor(best, dtype=torch.float64))(at)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sum(), at, retain_graph=True) for each in (ours, theirs)), rtol=1e-5, atol=1e-6
    )
    torch.testing.assert_close(ACQUISITIONS["ucb"](*moments, best), UpperConfidenceBound(model, beta=2.0)(at))


@pytest.mark.parametrize("published", [False, True])
def test_the_surrogate_is_sure_at_its_points_and_unsure_far_away(published):
    points = torch.tensor([[0.1, 0.1], [0.3, 0.1], [0.1, 0.3], [0.3, 0.3], [0.2, 0.2]]).double()
    scores = torch.tensor([20.0, 25, 22, 29, 25]).double()
    mean, deviation = Surrogate(points, scores, published)(torch.cat([points, torch.ones(1, 2)]))
    torch.testing.assert_close(mean[:5], scores, atol=1e-3, rtol=0)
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
    for seed in range(2):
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
        random += [next(count for count in range(1, 9999) if hills(*rng.random(2)) > 0.97) for _ in range(50)]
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
    assert np.isnan(study.surfaces[0].mean).all() == (diverged == 4)


def test_the_warp_is_undone_exactly_and_keeps_the_order():
    scores = np.array([21.0, 25.58, 27.6, 27.68, 27.69, 27.7, 27.72])
    warp = Warp.fitted(scores)
    np.testing.assert_allclose(warp.undo(warp.apply(scores)), scores)
    assert np.ptp(warp.apply(scores)) < 0.3
    assert (np.diff(warp.undo(np.linspace(0, 40, 999))) > 0).all()


@pytest.mark.parametrize("published", [False, True])
def test_the_surface_agrees_with_the_table_at_every_trial_even_beside_a_cliff(published):
    rng = np.random.default_rng(0)
    points = np.array([(x, y) for x in (0.03, 0.31, 0.36, 0.72, 0.99) for y in (0.11, 0.54, 0.59)])
    scores = 27.7 + rng.normal(0, 0.02, 15) - np.where(points[:, 0] > 0.33, 9 * (points[:, 1] > 0.56), 0)
    study = Study(AXES, "ei", "PSNR (dB)", published)
    study = study.with_points([(AXES[0].from_unit(x), AXES[1].from_unit(y)) for x, y in points])
    for number, score in enumerate(scores):
        study = study.tell(number, score)
    (surface,) = study.ask(more=False).surfaces
    columns, rows = np.rint(points.T * (GRID - 1)).astype(int)
    np.testing.assert_allclose(surface.mean[rows, columns], scores, atol=0.005)
    assert surface.deviation[rows, columns].max() < 0.02 < np.median(surface.deviation)


@pytest.mark.parametrize(
    ("best", "at", "repeats", "words"),
    [
        (
            30.15,
            1e-8,
            (29.9, 30.1),
            [
                "The best trial is no better than the defaults: it gains 0.15 dB; "
                "under those, seeds alone differ by ±0.10 dB."
            ],
        ),
        (
            30.5,
            1e-6,
            (29.9, 30.1),
            ["The best trial gains 0.50 dB over the defaults; under those, seeds alone differ by ±0.10 dB."],
        ),
        (30.5, 1e-6, (30.001,), ["The best trial gains 0.50 dB over the defaults."]),
        (29.0, 1e-6, (), ["The best trial is no better than the defaults: it gains 0.00 dB."]),
        (
            31.0,
            1e-8,
            (),
            [
                "The best trial gains 1.00 dB over the defaults.",
                "The best lies on the edge of the box, at the lowest Temperature T; a wider box may do better.",
            ],
        ),
    ],
)
def test_the_verdict_weighs_the_gain_against_the_seeds(best, at, repeats, words):
    current = Trial(0, 0, {"temperature": 1e-5, "prior_scale": 0.01}, role="current").scored(30.0)
    again = tuple(replace(current, role="repeat").scored(score) for score in repeats)
    study = Study(AXES, "ei", "PSNR (dB)", trials=(current,), repeats=again, from_defaults=True)
    assert list(study.with_points([(at, 0.01)]).tell(1, best).verdict()) == words


def with_short_trials(*scores, name="PSNR (dB)"):
    """The current settings as a short trial, a shared full fit, and further short trials, with these scores."""
    values = [{"temperature": 10.0 ** (number - 8), "prior_scale": 0.01} for number in range(4)]
    first = Trial(0, 0, values[0], role="current", is_short=True), Trial(1, 0, values[1], is_shared=True)
    study = Study(AXES, "ei", name, trials=first).with_points([tuple(each.values()) for each in values[2:]])
    for number, score in enumerate(scores):
        study = study if score is None else study.tell(number, score)
    return study


def test_until_a_search_ends_its_best_is_the_highest_score_and_never_a_loss():
    assert not with_short_trials(None, 22).has_winner
    assert with_short_trials(30, 22).best.role == "current"
    study = with_short_trials(30, 22, 31, 30.5).ask()
    assert (study.best.number, study.has_winner, study.gain) == (2, True, None)
    assert study.landscape().marks["best"] == [(1e-6, 0.01)]
    confirming = with_short_trials(30, 22, 31, 30.5)
    for number in 0, 2:
        confirming = confirming.with_trial(confirming.trials[number].in_full())
    assert (confirming.best.number, confirming.best.is_estimate, confirming.has_winner) == (2, True, True)
    for score, winner, gain in (30.25, 2, 0.25), (29, 0, 0), (math.nan, 0, 0):
        ended = confirming.tell(0, 30).tell(2, score).ask(more=False)
        assert (ended.best.number, ended.gain) == (winner, gain)


def test_no_gain_is_claimed_among_scores_below_zero():
    study = Study(
        AXES,
        "ei",
        "Held-out noise removed (%)",
        trials=(Trial(0, 0, {"temperature": 1e-5, "prior_scale": 0.01}, role="current"),),
    )
    study = study.with_points([(1e-6, 0.1)]).tell(0, -80).tell(1, -5)
    assert (study.gain, study.has_winner) == (None, False)
    assert "none has improved on the input" in study.verdict()[0]


def test_the_surfaces_claim_nothing_of_untried_corners_and_draw_no_ring_around_a_poor_trial():
    points = [(0.3, 0.45), (0.35, 0.55), (0.4, 0.4), (0.45, 0.5), (0.35, 0.35), (0.6, 0.5)]
    study = Study(AXES, "ei", "PSNR (dB)").with_points(
        [(AXES[0].from_unit(x), AXES[1].from_unit(y)) for x, y in points]
    )
    for number, score in enumerate([30, 30.1, 30.2, 30.15, 29.9, 21]):
        study = study.tell(number, score)
    layers = study.ask().landscape().layers
    mean, deviation, acquisition = (layer.values for layer in layers.values())
    corners = np.ix_([0, -1], [0, -1])
    assert np.isnan(mean[corners]).all()
    assert (acquisition[corners] == acquisition.min()).all()
    assert (np.diff(deviation[GRID // 2, round(0.6 * (GRID - 1)) :]) > 0).all()
    assert len({layer.quantity for layer in layers.values()}) == 3
