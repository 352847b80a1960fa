"""Fits that go on from another."""

import json

import numpy as np
import pydicom
import pytest

import coldpost
from benchmarks import devices
from coldpost.evaluation import metrics
from coldpost.jobs.saved_settings import read_settings
from coldpost.operators import Downsample
from tests.support import dicom_path, rms, with_noise


@pytest.fixture(scope="module")
def clean(chest):
    return chest[60:124, 40:104]


@pytest.fixture(scope="module")
def first(clean):
    return coldpost.denoise(with_noise(clean), iterations=20)


@pytest.mark.parametrize(("preset", "iterations"), [("fast", 30), ("untrained", 100)])
def test_a_warm_posterior_is_worse_and_less_sure_and_cooling_brings_the_picture_back(clean, preset, iterations):
    noisy = with_noise(clean)
    cold = coldpost.denoise(noisy, preset=preset, iterations=iterations)
    warm = coldpost.denoise(noisy, temperature=1e-3, start=cold)
    again = coldpost.denoise(noisy, temperature=cold.settings.temperature, start=warm)
    errors = [rms(each.mean - clean) for each in (cold, warm, again)]
    assert errors[1] > 1.1 * max(errors[0], errors[2])
    assert warm.std.mean() > 1.2 * max(cold.std.mean(), again.std.mean())
    assert metrics.coverage(warm.std, warm.mean - clean) > 0.8
    assert again.progress.steps[: len(cold.progress.steps)] == cold.progress.steps
    assert again.progress.step == 1.2 * iterations


def test_the_prior_scale_holds_the_pre_trained_network_back(clean):
    fits = [coldpost.denoise(with_noise(clean), prior_scale=scale, iterations=20) for scale in (1e-4, 3e-3, 1)]
    moved = [rms(each.weights.offset) for each in fits]
    assert 4 * moved[0] < 2 * moved[1] < moved[2]


@pytest.mark.parametrize(
    ("settings", "change"),
    [
        ({"preset": "untrained"}, {"prior_scale": 1.0}),
        ({"preset": "mini"}, {"temperature": 1e-4}),
        ({"method": "sgld"}, {"step_noise": 3.0}),
    ],
)
def test_its_settings_repeat_it_even_from_an_early_snapshot(clean, settings, change):
    noisy, snapshots = with_noise(clean), []
    coldpost.denoise(noisy, iterations=6, progress=snapshots.append, **settings)
    for start in snapshots[len(snapshots) // 2], snapshots[-1]:
        result = coldpost.denoise(noisy, start=start, **change)
        repeated = coldpost.denoise(noisy, **vars(result.settings))
        np.testing.assert_array_equal([repeated.mean, repeated.std], [result.mean, result.std])
        assert repeated.progress.scores == result.progress.scores


def test_a_curve_does_not_mix_two_kinds_of_score(clean, first):
    scores = coldpost.denoise(with_noise(clean), reference=clean, start=first).progress.scores
    assert np.isnan(scores).tolist() == [True] * len(first.progress.steps) + [False] * 3


def test_a_restoration_goes_on_too(clean):
    data = with_noise(clean[::2, ::2], 0.01)
    start = coldpost.restore(data, Downsample(2), iterations=2)
    assert (
        coldpost.restore(data, Downsample(2), start=start, temperature=1e-5).epistemic.mean() > start.epistemic.mean()
    )
    with pytest.raises(coldpost.ColdpostError, match="operator"):
        coldpost.restore(data, Downsample(3), start=start)


def test_its_files_say_how_it_was_made(tmp_path):
    image = coldpost.read_image(dicom_path("CT_small.dcm"))
    result = coldpost.denoise(image, temperature=1e-6, start=coldpost.denoise(image, iterations=4))
    picture, _, described = coldpost.save_result(result, image, tmp_path)
    said = "4 steps with temperature 1e-08 and prior_scale 0.03, then 1 with temperature 1e-06 and prior_scale 0.03"
    assert said in pydicom.dcmread(picture).DerivationDescription
    assert json.loads(described.read_text())["settings"]["earlier"][0]["steps"] == 4
    assert read_settings(described) == result.settings


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"seed": 1}, "keeps its seed"),
        ({"preset": "untrained"}, "keeps its preset"),
        ({"noise_level": 0.2}, "another noise"),
        ({"image": np.eye(64)}, "another image"),
        ({"start": np.ones((64, 64))}, "must be a Result"),
        ({"start": None, "earlier": [3]}, "earlier lists stages"),
        ({"start": None, "earlier": [{"steps": 57, "values": {}}]}, "too long"),
    ],
)
def test_what_cannot_go_on_is_refused(clean, first, changes, cause):
    with pytest.raises(coldpost.ColdpostError, match=cause):
        coldpost.denoise(**{"image": with_noise(clean), "start": first} | changes)


def test_going_on_under_the_same_values_spoils_nothing_even_on_a_flat_image():
    noise = devices.band_pass((128, 128), 0.15, np.random.default_rng(0))
    first = coldpost.denoise(noise)
    assert rms(coldpost.denoise(noise, start=first).mean) < 1.05 * rms(first.mean)
