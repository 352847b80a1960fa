from dataclasses import replace

import numpy as np
import pytest

import coldpost
from coldpost import Settings
from coldpost.errors import DivergedError
from coldpost.evaluation.comparison import Comparison, method_variants
from coldpost.fitting.loop import Training
from coldpost.settings import SearchSettings
from coldpost.tuning.search import Search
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
    assert 5 <= len(study.finished) == len(study.trials) <= 8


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
    *_, study = Search((small,), Settings(iterations=2), SearchSettings(steps=1)).run(scheduler.runner())
    assert [trial.state for trial in study.trials[:4]] == ["finished", "finished", "diverged", "diverged"]
    assert len(study.surfaces) == 2


def test_the_paper_preset_searches_as_published(small, scheduler):
    study = next(Search((small,), Settings("paper"), SearchSettings()).run(scheduler.runner()))
    assert [(axis.low, axis.high) for axis in study.axes] == [(1e-8, 1e-4), (1e-4, 1)]
    assert {(trial.temperature, trial.prior_scale) for trial in study.trials} == {
        (t, s) for t in (4e-8, 4e-6) for s in (0.01, 0.1)
    }
    assert study.published


def test_a_comparison_scores_each_seed_as_a_single_run_would(small, scheduler):
    variants = method_variants(Settings(iterations=3), ["mfvi", "dip"])
    *_, table = Comparison(small, tuple(variants), seeds=2).run(scheduler.runner())
    first, second = table.by_variant()["DIP"]
    assert second.scores.psnr == pytest.approx(final(small, replace(variants[1], seed=1)).score)
    assert first.scores.psnr > table.peers["Gaussian blur"].psnr > small.score(small.image.pixels) + 3
    assert table.peers["Total variation"].psnr > small.score(small.image.pixels) + 3
