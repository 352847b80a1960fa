from dataclasses import replace

import numpy as np
import pytest

import coldpost
from coldpost import Settings
from coldpost.errors import DivergedError
from coldpost.fitting.loop import Training
from coldpost.fitting.presets import resolve
from coldpost.fitting.problem import Problem
from coldpost.fitting.stages import continued
from coldpost.images.image import as_image
from coldpost.noise.hints import Hints
from coldpost.settings import SearchSettings
from coldpost.tuning.region import telling_region
from coldpost.tuning.search import Search
from coldpost.tuning.trials import TrialRunner
from tests.support import final, with_noise


def test_a_trial_scores_the_mean_over_the_images(chest):
    cleans = [chest[40:88, 40:88], chest[100:148, 150:198]]
    noisies = [with_noise(clean) for clean in cleans]
    study = coldpost.tune(noisies, reference=cleans, steps=1, iterations=3)
    best = {"temperature": study.best.temperature, "prior_scale": study.best.prior_scale, "iterations": 3}
    scores = [
        coldpost.denoise(noisy, reference=clean, **best).score for noisy, clean in zip(noisies, cleans, strict=True)
    ]
    assert study.best.score == pytest.approx(np.mean(scores))
    assert len(study.surfaces) == 2
    assert len(study.finished) == len(study.trials) == 8
    assert study.result.score == pytest.approx(scores[0])


def test_the_winner_is_a_full_fit_of_the_image_itself_and_an_interrupted_search_ends_the_same(small, scheduler):
    blind, settings = replace(small, reference=None), Settings("untrained", temperature=1e-3, iterations=20)
    search = Search((blind,), settings, SearchSettings(steps=1))
    *_, study = studies = list(search.run(scheduler.runner()))
    best = search.settings_at(study.best.values)
    assert sum(trial.is_short for trial in study.trials) == len(study.trials) - 4 == 5
    assert study.best.score == final(blind.split(0), best).score > study.current.score
    np.testing.assert_array_equal(study.result.mean, final(blind, best).mean)
    early = next(each for each in studies if each.surfaces)
    assert (early.gain, early.current.is_short) == (None, True)
    *_, resumed = search.run(scheduler.runner(), early)
    assert [trial.score for trial in resumed.trials] == [trial.score for trial in study.trials]


def test_a_deep_image_priors_short_trials_never_cool_a_warm_fit(small, scheduler):
    """They would stop before they had fitted the noise."""
    *_, study = Search((small,), Settings("mini", iterations=10), SearchSettings(steps=1)).run(scheduler.runner())
    usual, cold = (trial for trial in study.trials if trial.is_shared)
    assert cold.temperature < usual.temperature / 10
    assert cold.prior_scale > usual.prior_scale
    assert {trial.parent for trial in study.trials if trial.is_short} == {cold.number}
    one, other = (study.position(each.values) for each in study.trials if not (each.is_short or each.is_shared))
    assert np.hypot(*np.subtract(one, other)) > 0.3


def test_a_hopeless_short_trial_scores_what_its_whole_continuation_gives(small, scheduler):
    settings = resolve(Settings(iterations=11))
    first = next(Search((small,), settings, SearchSettings()).run(scheduler.runner()))
    runner = TrialRunner(scheduler.runner(), [small], settings, shows=False)
    *_, study = runner.share(first.with_points([(1e-8, 0.1)] * 2))
    for number in 2, 3, 4:
        study = study.tell(number, 99)
    *_, study = runner.run(study, study.pending)
    last = study.trials[-1]
    assert last.score == final(small, continued(final(small, settings), last.values)).score


def test_a_search_that_cannot_gain_says_so_and_stops(chest):
    study = coldpost.tune(with_noise(chest[40:104, 40:104]), reference=chest[40:104, 40:104], iterations=10)
    assert len(study.surfaces) == 2
    assert "stopped early" in study.verdict()[1]


def test_on_a_large_image_it_picks_the_anatomy_and_not_a_hard_edge(chest):
    pixels = np.zeros((600, 700))
    pixels[:, :130], pixels[320:576, 400:641] = 5, chest
    problem = Problem.of(as_image(with_noise(pixels, 0.02)), hints=Hints(0.02, 0))
    region = telling_region(problem)
    assert (region.height, region.width) == (256, 256)
    assert max(abs(region.top - 320), abs(region.left - 392)) <= 24
    assert telling_region(replace(problem, region=region)) is None


@pytest.mark.parametrize(
    ("method", "names"), [("sgld", {"step_noise", "weight_decay"}), ("mc-dropout", {"dropout", "weight_decay"})]
)
def test_baselines_are_searched_on_a_region_without_a_reference(chest, method, names):
    study = coldpost.tune(with_noise(chest), method=method, region=(50, 50, 48, 48), steps=0, iterations=3)
    assert study.best.values.keys() == names
    assert "PSNR" not in study.score_name
    assert len({trial.score for trial in study.trials}) == 4


def test_a_diverging_fit_does_not_end_the_search(small, scheduler, monkeypatch):
    advance = Training.advance

    def fragile(self, step):
        if self._settings.temperature > 1e-7:
            raise DivergedError("Too warm.")
        return advance(self, step)

    monkeypatch.setattr(Training, "advance", fragile)
    settings, box = Settings(temperature=1e-8, iterations=2), {"temperature": (1e-10, 1e-4)}
    *_, study = Search((small,), settings, SearchSettings(steps=1), box).run(scheduler.runner())
    assert [trial.state for trial in study.trials[:4]] == ["finished", "finished", "finished", "diverged"]
    assert len(study.surfaces) == 2


def test_the_paper_preset_searches_as_published(small, scheduler):
    study = next(Search((small,), Settings("paper"), SearchSettings()).run(scheduler.runner()))
    assert [(axis.low, axis.high) for axis in study.axes] == [(1e-8, 1e-4), (1e-4, 1)]
    assert {(trial.temperature, trial.prior_scale) for trial in study.trials[1:]} == {
        (t, s) for t in (4e-8, 4e-6) for s in (0.01, 0.1)
    }
    assert study.published
    assert not any(trial.is_short or trial.is_shared for trial in study.trials)
    assert (study.current.temperature, study.current.prior_scale, study.from_defaults) == (6e-7, 1.5e-2, True)


def test_the_current_settings_are_tried_with_two_seeds_in_a_box_that_is_set(small, scheduler):
    settings, box = Settings(temperature=3e-8, prior_scale=0.2, iterations=3), {"prior_scale": (1, 8)}
    search = Search((small,), settings, SearchSettings(steps=0), box)
    *_, study = studies = list(search.run(scheduler.runner()))
    scores = [final(small, replace(settings, seed=seed)).score for seed in range(2)]
    assert (study.current.score, study.from_defaults) == (scores[0], False)
    assert study.spread == pytest.approx(np.std(scores, ddof=1))
    assert study.gain == max(trial.score for trial in study.trials if not trial.is_short) - scores[0]
    assert [1 <= trial.prior_scale <= 8 for trial in study.trials] == [False, True, True, True, True]
    fractions = [search.fraction(each) for each in studies]
    assert fractions == sorted(fractions)
    assert max(search.fraction(each) for each in studies if each.repeats[0].state == "pending") < fractions[-1] == 1


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ({"dropout": (0.1, 0.5)}, "temperature and prior_scale, not 'dropout'"),
        ({"temperature": (1e-5, 1e-7)}, "at least 2 times"),
        ({"temperature": (0, 1e-5)}, "must be a number from"),
        ({"temperature": 1e-5}, "a lowest and a highest"),
        ([(1e-8, 1e-5)], "a lowest and a highest"),
    ],
)
def test_a_bad_box_is_refused(small, box, cause):
    with pytest.raises(coldpost.ColdpostError, match=cause):
        Search((small,), Settings(), SearchSettings(), box)
