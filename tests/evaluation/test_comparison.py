from dataclasses import replace

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

from coldpost import ColdpostError, Settings
from coldpost.evaluation.comparison import Comparison, assess, method_variants, variant_of
from coldpost.fitting.problem import Problem
from coldpost.images.image import as_image
from coldpost.noise.model import Noise
from tests.support import final


def test_a_comparison_scores_each_seed_as_a_single_run_would(small, scheduler):
    variants = method_variants(Settings(iterations=3), ["mfvi", "dip"])
    *_, table = Comparison(small, tuple(variants), seeds=2).run(scheduler.runner())
    first, second = table.by_variant()["DIP"]
    assert second.scores.psnr == pytest.approx(final(small, replace(variants[1], seed=1)).score)
    assert first.scores.psnr > table.peers["Gaussian blur"].psnr > small.score(small.image.pixels) + 3
    assert table.peers["Total variation"].psnr > small.score(small.image.pixels) + 3
    scores = [first.scores.psnr, second.scores.psnr]
    assert table.summary()["DIP"]["final_psnr"] == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    assert table.summary()["Gaussian blur"].keys() == {"final_psnr", "ssim"}


def test_an_estimate_beyond_the_references_range_is_scored_unclipped_as_its_file_is():
    clean = np.eye(32, dtype=np.float32)
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape).astype(np.float32)
    problem = Problem.of(as_image(noisy), as_image(clean), noise=Noise((0.0,), (0.1,)))
    assert assess(problem, noisy).psnr == pytest.approx(peak_signal_noise_ratio(clean, noisy, data_range=1), abs=0.01)


def test_presets_stand_side_by_side_and_each_variant_has_its_own_settings(small, scheduler):
    choices = [
        "dip",
        {"preset": "mini", "method": "dip"},
        Settings("mini", "sgld", step_noise=0.5, weight_decay=0.1, iterations=4),
    ]
    work = Comparison(small, tuple(variant_of(each, Settings(iterations=2, seed=2**31 - 1)) for each in choices), 2)
    *_, table = work.run(scheduler.runner())
    variants = table.by_variant()
    assert [label.split(" seed")[0] for label in variants] == [
        "fast: DIP",
        "mini: DIP iterations=2",
        "mini: SGLD noise=0.5 decay=0.1 iterations=4",
    ]
    assert [entry.settings.seed for entry in variants["fast: DIP"]] == [2**31 - 1, 0]
    assert table.entries[2].scores.psnr == pytest.approx(final(small, choices[2]).score)
    with pytest.raises(ColdpostError, match="different variants"):
        Comparison(small, (Settings(), Settings()), 1)
