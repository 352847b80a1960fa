"""Noise and defects as devices make them, through the public functions."""

import numpy as np
import pytest
from scipy import ndimage

import coldpost
from benchmarks import devices, faint
from benchmarks.real_noise import blur_error, hard_cases, real_cases
from coldpost.evaluation import metrics
from coldpost.fitting.problem import Problem
from coldpost.fitting.recipes.base import Prediction
from coldpost.fitting.report import report
from coldpost.images.image import Region, as_image
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise
from coldpost.noise.screening import screen
from tests.support import ct_slice, rms, textured, with_noise


@pytest.fixture(scope="module")
def lung(chest):
    return chest[40:168, 20:148]


@pytest.fixture(scope="module")
def plain(lung):
    """Noisy pixels without a defect, and their result."""
    return (noisy := with_noise(lung, 0.03)), coldpost.denoise(noisy, iterations=1)


KINDS = {
    "soft kernel": lambda x, rng: x + 0.04 * devices.band_pass(x.shape, 0.12, rng),
    "directional": lambda x, rng: x + 0.04 * devices.blurred(x.shape, (0, 1), rng),
    "rows": lambda x, rng: with_noise(x, 0.03) + rng.normal(0, 0.03, (len(x), 1)),
    "uneven": lambda x, rng: x + np.linspace(0.01, 0.08, x.shape[1]) * rng.standard_normal(x.shape),
    "few counts": lambda x, rng: rng.poisson(2 * x) / 2,
    "speckle": lambda x, rng: x * rng.gamma(10, 0.1, x.shape),
    "JPEG": lambda x, rng: devices.compressed(with_noise(x, 0.04), 50),
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_beats_a_tuned_blur_keeps_the_mean_and_its_intervals_cover(chest, kind):
    noisy = KINDS[kind](chest, np.random.default_rng(0))
    result = coldpost.denoise(noisy)
    assert rms(result.mean - chest) < blur_error(noisy, chest, np.ones(chest.shape, bool))
    assert result.mean.mean() == pytest.approx(noisy.mean(), rel=0.003)
    assert 0.84 < metrics.coverage(result.std, result.mean - chest) < 0.96
    assert result.warnings == ()


def test_the_real_cases_are_as_good_as_their_peers(external):
    for kind in "real-noise", "photons":
        ratios = {
            case.name: rms((coldpost.denoise(case.noisy).mean - case.clean)[case.mask])
            / min(case.bm3d_error, case.blur_error)
            for case in real_cases(kind)
        }
        assert np.mean(list(ratios.values())) < 1
        assert max(ratios.values()) < 1.02, ratios


def test_faint_discs_in_a_real_liver_survive_without_false_spots(external):
    rows = []
    for liver in faint.livers():
        result, without = coldpost.denoise(liver.noisy), coldpost.denoise(liver.without)
        rows.append(faint.measure(liver, result.mean, without.mean, result.std))
        rival = faint.measure(liver, liver.bm3d, liver.bm3d_without)
        assert all(rows[-1][name] <= rival[name] for name in ("error", "false_spots"))
    for name, least in ("kept", 0.7), ("least_kept", 0.45), ("coverage_in_discs", 0.8):
        assert np.mean([row[name] for row in rows]) > least, name


def test_faint_discs_on_a_uniform_ground_keep_most_of_their_contrast():
    head, rng = devices.enlarged(1000 * ct_slice(256), 0.625, "box"), np.random.default_rng(0)
    noisy, places = head + 40 * devices.band_pass(head.shape, 0.25, rng), [(60, 72), (76, 92), (92, 68), (104, 88)]
    discs = sum(45.0 * (np.hypot(*(np.indices(head.shape) - np.reshape(each, (2, 1, 1)))) <= 3) for each in places)
    added = np.subtract(*(coldpost.denoise(each, iterations=1).mean for each in (noisy + discs, noisy)))
    kept = [faint.contrasts(added, 3)[each] / 45 for each in places]
    assert np.mean(kept) > 0.7
    assert min(kept) > 0.45


def test_a_fifth_of_a_count_a_pixel_grows_no_spots(chest):
    clean = 0.2 * chest / chest.mean()
    noisy = np.random.default_rng(0).poisson(clean)
    result = coldpost.denoise(noisy, iterations=1)
    assert rms(result.mean - clean) < 1.05 * blur_error(noisy, clean, np.ones(clean.shape, bool))
    assert result.mean.max() < 2 * clean.max()


def test_the_fit_does_no_harm_under_the_noise_that_compression_leaves(lung):
    clean = ndimage.gaussian_filter(lung, 2)
    noisy = devices.compressed(with_noise(clean, 0.03), 50)
    first, fitted = (coldpost.denoise(noisy, iterations=steps).mean for steps in (1, None))
    assert rms(fitted - clean) < 1.01 * rms(first - clean)


@pytest.mark.parametrize(("preset", "deviation", "most"), [("fast", 0.02, 1), ("best", 0.02, 1), ("best", 0.08, 0.995)])
def test_the_fit_improves_on_the_same_run_without_learning(lung, preset, deviation, most):
    noisy = with_noise(lung, deviation)
    first, fitted = (coldpost.denoise(noisy, preset=preset, iterations=steps).mean for steps in (1, None))
    held = coldpost.denoise(noisy, preset=preset, temperature=1e-12, prior_scale=1e-5).mean
    assert rms(fitted - lung) < most * min(rms(first - lung), rms(held - lung))


@pytest.mark.parametrize("settings", [{}, {"method": "dip"}, {"temperature": 1e-10, "prior_scale": 100}])
def test_too_high_a_level_inverts_nothing_and_is_named(settings):
    noise, snapshots = devices.band_pass((96, 96), 0.15, np.random.default_rng(0)), []
    result = coldpost.denoise(noise, noise_level=1.5, progress=snapshots.append, **settings)
    assert rms(result.mean) < 1.02 * rms(snapshots[0].mean)
    assert np.corrcoef(result.mean.ravel(), noise.ravel())[0, 1] > -0.05
    shown = rms(coldpost.denoise(noise, iterations=1).aleatoric)
    assert shown == pytest.approx(1, rel=0.05)
    assert f"{1.5 / shown:.2g} times what the image shows" in result.warnings[0]


def test_noise_that_was_missed_never_gets_small_error_bars(lung):
    lung = ndimage.gaussian_filter(lung, 1)
    coarse = lung + 0.02 * devices.blurred(lung.shape, 5, np.random.default_rng(0))
    for noisy, told, cause in (coarse, {}, "No noise"), (with_noise(lung), {"noise_level": 1e-30}, "noise may remain"):
        result = coldpost.denoise(noisy, iterations=1, **told)
        assert cause in result.warnings[0]
        assert metrics.coverage(result.std, result.mean - lung) > 0.75
        assert (result.blended(0).std >= result.std).all()


@pytest.mark.parametrize(
    ("size", "deviation", "mesh"), [(64, 0.002, 0), (96, 0.001, 0), (160, 0.001, 0), (96, 0.005, 0.02)]
)
def test_a_nearly_clean_image_comes_out_no_worse_under_one_warning(chest, size, deviation, mesh):
    clean = devices.enlarged(chest, size / len(chest), "lanczos")
    clean = clean + mesh * np.sin(1.3 * np.indices(clean.shape)).sum(0)
    noisy = with_noise(clean, deviation)
    result = coldpost.denoise(noisy, iterations=1)
    assert rms(result.mean - clean) < 1.05 * rms(noisy - clean)
    assert metrics.coverage(result.std, result.mean - clean) > 0.8
    assert len(result.warnings) <= 1


@pytest.mark.parametrize("seed", range(12))
def test_texture_in_part_of_an_image_comes_out_no_worse(lung, seed):
    clean, deviation = textured(lung, seed)
    noisy = with_noise(clean, deviation, seed)
    result = coldpost.denoise(noisy, iterations=1)
    assert rms(result.mean - clean) < 1.05 * rms(noisy - clean)
    assert metrics.coverage(result.std, result.mean - clean) > 0.8


def test_the_hard_images_come_out_no_worse_unless_a_warning_and_the_intervals_allow_for_it(external):
    for case in hard_cases():
        result = coldpost.denoise(case.noisy, iterations=1)
        error = (result.mean - case.clean)[case.mask]
        if any("may be texture" in warning for warning in result.warnings):
            assert metrics.coverage(result.std[case.mask], error) > 0.8, case.name
        else:
            assert rms(error) < 1.05 * rms((case.noisy - case.clean)[case.mask]), case.name


def test_corners_are_no_defects_and_a_mild_spot_is_not_worth_a_warning(plain):
    down, across = np.mgrid[:96, :96]
    tiles = with_noise((down + across // 3) // 11 % 2 * (across // 13 % 2), 0.01)
    assert not screen(as_image(tiles)).defects[1:-1].any()  # the border cuts off tips, which are spots
    noisy = plain[0].copy()
    noisy[100, 100] += 0.33
    result = coldpost.denoise(noisy, iterations=1)
    assert (result.mean[100, 100], result.warnings) == (noisy[100, 100], ())
    assert result.std[100, 100] > 0.2


def test_saturated_areas_have_error_bars_and_a_surround_has_none(lung):
    clean = lung + 1.5 * np.exp(-np.square(np.mgrid[-64:64, -64:64] / 25).sum(0))
    result = coldpost.denoise(np.pad(with_noise(clean, 0.03).clip(None, 1.4), 16, constant_values=-1), iterations=1)
    inner, saturated = (slice(16, -16),) * 2, clean > 1.5
    assert metrics.coverage(result.std[inner][saturated], (result.mean[inner] - clean)[saturated]) > 0.8
    assert not result.std[:16].any()


@pytest.mark.parametrize(("width", "is_saturated"), [(2, False), (30, True)], ids=["blurred step", "slope"])
def test_a_constant_border_is_saturated_only_if_the_picture_slopes_down_to_it(width, is_saturated):
    """A CT's field of view ends in a step of a few pixels, after an undershoot that is clipped."""
    profile = np.interp(np.arange(96), [20, 21, 23, 23 + width], [0, 0.03, 0.05, 1])
    pixels = (profile > 0) * with_noise(np.tile(profile, (64, 1)), 0.005)
    error = Problem.of(as_image(pixels), hints=Hints(0.005)).measurement.saturation_error
    assert (error[:, :20] > 0).mean() == is_saturated


def test_anatomy_in_the_residual_is_named(lung):
    measurement = Problem.of(as_image(with_noise(lung, 0.005)), hints=Hints(0.005)).measurement
    blurred = ndimage.gaussian_filter(measurement.values, 4)
    ones = np.ones_like(blurred)
    result = report(measurement, False, Prediction(blurred, ones, ones, ones), std=ones)
    assert any("detail was removed" in warning for warning in result.warnings)
    assert any("shows structure" in warning for warning in result.warnings)


def test_a_held_out_score_above_the_clean_images_is_named(lung):
    """Told of too much noise, the score rewards turning the image's own noise upside down."""
    noisy = with_noise(lung)
    right, wrong = (Problem(as_image(noisy), Noise((0,), (level,))).split(seed=0) for level in (0.05, 0.1))
    assert right.score.warnings(right.score(lung)) == ()
    inverted = lung - 1.5 * (wrong.image.pixels - lung)
    assert "above the 100%" in wrong.score.warnings(wrong.score(inverted))[0]


@pytest.mark.parametrize("value", [0, 16, 2.0**32 - 1])
@pytest.mark.parametrize("share", [0.0001, 0.01])
def test_defects_spoil_nothing_and_are_replaced_only_when_asked(lung, plain, value, share):
    noisy, unspoilt = plain
    bad = (np.random.default_rng(1).random(lung.shape) < share) & (lung > 0.35)
    bad[np.unravel_index(lung.argmax(), lung.shape)] = True
    kept, filled = (
        coldpost.denoise(np.where(bad, value, noisy), iterations=1, defects=how) for how in ("keep", "fill")
    )
    assert rms((kept.mean - lung)[~bad]) < 1.03 * rms((unspoilt.mean - lung)[~bad])
    np.testing.assert_array_equal(kept.mean[bad], value)
    assert (kept.std[bad] > 0.75 * abs(value - lung[bad])).all()
    assert rms((filled.mean - lung)[bad]) < 0.03
    assert (filled.std[bad] > 2 * unspoilt.std[bad]).all()
    for blend in kept.blended(0), filled.blended(0.8):
        assert (blend.std[bad] > 0.6 * abs(blend.mean - lung)[bad]).all()
    assert "defect" in kept.warnings[0]
    assert "filled" in filled.warnings[0]


@pytest.mark.parametrize(("size", "share"), [(96, 0.001), (72, 0.01), (200, 0.003)])
def test_defects_are_found_before_a_working_size_smears_them(chest, size, share):
    noisy, bad = with_noise(chest, 0.03), np.random.default_rng(1).random(chest.shape) < share
    spoilt, sound = (as_image(each).shrunk(size) for each in (np.where(bad, 12, noisy), noisy))
    clean, part = as_image(chest).shrunk(size).pixels, Region(8, 4, 48, 56)
    kept, filled = (coldpost.denoise(spoilt, iterations=1, defects=how) for how in ("keep", "fill"))
    unspoilt = coldpost.denoise(sound, iterations=1).mean
    assert rms(filled.mean - clean) < 1.05 * rms(unspoilt - clean)
    assert "filled" in filled.warnings[-1]
    hit = spoilt.pixels - sound.pixels > 0.2
    assert rms((kept.mean - spoilt.pixels)[hit]) < 0.03
    assert (kept.std[hit] > 0.8 * abs(kept.mean - clean)[hit]).all()
    assert "unchanged" in kept.warnings[-1]
    cropped = coldpost.denoise(spoilt.cropped(part), iterations=1, defects="fill").mean
    assert rms(cropped - clean[part.slices]) < 2 * rms((unspoilt - clean)[part.slices])


@pytest.mark.parametrize(("sample", "size"), [("chest", 128), ("head", 256)])
def test_a_sound_image_at_a_working_size_gets_no_word_of_defects(sample, size):
    result = coldpost.denoise(coldpost.read_sample(sample).shrunk(size), iterations=1)
    assert not any("defect" in warning for warning in result.warnings)


def test_every_snapshot_is_checked_as_a_run_can_be_stopped_at_any(lung):
    snapshots = []
    coldpost.denoise(with_noise(lung, 0.02), noise_level=0.08, iterations=4, progress=snapshots.append)
    assert len(snapshots) > 2
    assert all(any("What was removed is only" in warning for warning in each.warnings) for each in snapshots)


@pytest.mark.parametrize("preset", ["fast", "untrained", "mini"])
def test_nan_stays_nan_and_a_mask_hides_what_is_under_it(lung, plain, preset):
    noisy, unspoilt = plain
    missing = np.hypot(*np.mgrid[-64:64, -64:64]) > 60
    holed, masked = (
        coldpost.denoise(image, iterations=1, preset=preset, defects="fill")
        for image in (np.where(missing, np.nan, noisy), np.ma.array(np.where(missing, 1e9, noisy), mask=missing))
    )
    for each in holed.mean, holed.std, holed.blended(0.5).mean, holed.samples(1)[0]:
        np.testing.assert_array_equal(np.isnan(each), missing)
    np.testing.assert_array_equal(masked.mean, holed.mean)
    if preset == "fast":
        rim = ndimage.binary_dilation(missing, iterations=3) & ~missing
        assert rms((holed.mean - lung)[rim]) < 2**0.5 * rms((unspoilt.mean - lung)[rim])  # half the neighbours are gone


def test_strength_runs_from_the_input_to_the_estimate_with_true_error_bars(lung, plain):
    noisy, result = plain
    blends = [result.blended(strength) for strength in (0, 0.3, 0.7, 1)]
    np.testing.assert_array_equal(blends[0].mean, noisy)
    np.testing.assert_array_equal(blends[-1].mean, result.mean)
    errors = [rms(each.mean - lung) for each in blends]
    assert errors == sorted(errors, reverse=True)
    assert [rms(each.std) for each in blends] == pytest.approx(errors, rel=0.12)
    with pytest.raises(coldpost.ColdpostError, match="strength must be"):
        result.blended(1.5)


@pytest.mark.parametrize("settings", [{"iterations": 1}, {"preset": "untrained", "iterations": 150}])
def test_the_interval_of_a_regions_mean_covers(chest, settings):
    result = coldpost.denoise(with_noise(chest), **settings)

    def region_means(images):
        return images[..., :240].reshape(-1, 16, 16, 15, 16).mean((2, 4))

    low, high = np.quantile(region_means(result.samples(100)), [0.05, 0.95], axis=0)
    assert 0.8 < np.mean((low < region_means(chest)) & (region_means(chest) < high)) < 0.97
    np.testing.assert_array_equal(result.samples(2, seed=4), result.samples(3, seed=4)[:2])


def test_noise_from_takes_a_region_or_a_repeat(lung, plain):
    noisy, _ = plain
    repeat = with_noise(lung, 0.03, seed=1)
    for source in repeat, as_image(repeat), (90, 100, 32, 24):
        assert rms(coldpost.denoise(noisy, noise_from=source, iterations=1).aleatoric) == pytest.approx(0.03, rel=0.15)
    for source, cause in (
        ((0, 0, 500, 20), "inside"),
        ((1, 2, 3), "four whole numbers"),
        (lung[:64], "repeat exposure has"),
    ):
        with pytest.raises(coldpost.ColdpostError, match=cause):
            coldpost.denoise(noisy, noise_from=source)
