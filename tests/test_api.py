import json

import numpy as np
import pydicom
import pytest
import tifffile
from scipy import ndimage

import coldpost
from coldpost.evaluation import metrics
from coldpost.evaluation.comparison import example
from tests.support import dicom_bytes, dicom_path, rms, with_noise


def best_blur_error(noisy, clean):
    return min(rms(ndimage.gaussian_filter(noisy, width) - clean) for width in np.arange(0.4, 3, 0.1))


@pytest.mark.parametrize("condition", ["clipped", "poisson", "correlated"])
def test_with_nothing_told_it_beats_the_best_blur_and_its_intervals_cover(chest, condition):
    rng = np.random.default_rng(5)
    noisy = {
        "clipped": with_noise(chest, 0.1).clip(0, 1),
        "poisson": rng.poisson(200 * chest) / 200,
        "correlated": chest + 0.1 * ndimage.gaussian_filter(rng.standard_normal(chest.shape), 0.6),
    }[condition]
    result = coldpost.denoise(noisy, iterations=8)
    error = result.mean - chest
    assert rms(error) < 0.85 * best_blur_error(noisy, chest)
    assert 0.85 < metrics.coverage(result.std, error) < 0.95
    assert metrics.error_ranking(result.std, error) > 0.1
    assert rms(result.total) == pytest.approx(rms(noisy - chest), rel=0.12)


def test_warmer_widens_the_posterior_and_a_small_prior_scale_holds_the_weights(chest):
    noisy = with_noise(chest[60:124, 30:94])
    cold, cool, warm = (
        rms(coldpost.denoise(noisy, temperature=t, prior_scale=1, iterations=60).epistemic) for t in (1e-10, 3e-7, 1e-4)
    )
    assert cold < cool / 1.1 < warm / 1.5
    held, free = (
        coldpost.denoise(noisy, temperature=1e-12, prior_scale=scale, iterations=40).mean for scale in (1e-5, 10)
    )
    prior = coldpost.denoise(noisy, temperature=1e-12, prior_scale=1e-5, iterations=41, seed=1).mean
    assert rms(held - prior) < rms(free - prior) / 3


def test_ordinary_bayes_still_denoises(chest):
    clean = chest[:64, :64]
    result = coldpost.denoise(with_noise(clean, 0.1), temperature=1 / clean.size, iterations=20)
    assert rms(result.mean - clean) < 0.05


def test_settings_act_alike_on_a_region_and_on_the_whole(chest):
    """Here the prior alone bounds the posterior's spread, so a prior that followed the size would show most."""
    noisy, part = with_noise(np.pad(chest[64:128, 32:96], (0, 192), "symmetric")), np.s_[:64, :64]
    settings = {"temperature": 1e-4, "prior_scale": 5e-3, "noise_level": 0.05, "iterations": 8}
    region, whole = (coldpost.denoise(image, **settings).epistemic for image in (noisy[part], noisy))
    assert rms(region) == pytest.approx(rms(whole[part]), rel=0.15)


def test_a_result_that_fits_the_noise_has_error_bars_that_hold_it(chest):
    clean = chest[60:108, 30:78]
    noisy = with_noise(clean, 0.1)
    result = coldpost.denoise(noisy, preset="mini", method="dip")
    assert rms(result.mean - clean) > 1.5 * rms(coldpost.denoise(noisy, iterations=2).mean - clean)
    assert rms(result.std) > 0.7 * rms(result.mean - clean)


def test_the_papers_experiment_shows_the_cold_posterior_effect():
    problem, variants = example().problem, [each for each in example().variants if each.method in ("mfvi", "dip")]
    table = coldpost.compare(problem.image, reference=problem.reference, variants=variants, seeds=1)
    cold, plain, bayes = (entry.measures for entry in table.entries)
    assert variants[2].temperature == pytest.approx(1 / problem.image.pixels.size, rel=0.05)
    assert plain["best_psnr"] > plain["final_psnr"] + 2
    assert cold["final_psnr"] > max(plain["final_psnr"] + 2.5, bayes["final_psnr"] + 1)
    assert cold["final_psnr"] > table.peers["Gaussian blur"].psnr
    assert cold["final_psnr"] > cold["best_psnr"] - 0.1
    assert cold["uce"] < plain["uce"]
    assert 0.85 < cold["coverage"] < 0.95
    assert plain["coverage"] > 0.8  # its error bars allow for the noise that it has fitted


def test_the_result_follows_the_inputs_units(chest, in_float32):
    noisy = with_noise(chest[:64, :80])
    unit, scaled = (coldpost.denoise(image, iterations=2) for image in (noisy, 4000 * noisy - 1024))
    np.testing.assert_allclose(scaled.mean, 4000 * unit.mean - 1024, atol=0.5)
    np.testing.assert_allclose(scaled.std, 4000 * unit.std, rtol=0.01)


def test_an_image_without_noise_comes_back_next_to_unchanged(chest):
    assert rms(coldpost.denoise(chest, iterations=4).mean - chest) < 0.003
    blocks = np.kron(np.eye(4), np.ones((8, 8)))
    np.testing.assert_allclose(coldpost.denoise(blocks, iterations=2).mean, blocks, atol=1e-3)


@pytest.mark.parametrize("shape", [(16, 16), (17, 131), (75, 19)])
@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_any_shape(shape, preset):
    image = np.random.default_rng(0).integers(90, 110, shape, dtype=np.uint8)
    result = coldpost.denoise(image, preset=preset, iterations=2)
    assert result.mean.shape == result.std.shape == shape
    assert np.isfinite(result.std).all()


def test_a_given_noise_level_replaces_the_estimate(chest):
    result = coldpost.denoise(with_noise(chest[:48, :48]), noise_level=0.001, noise_correlation=0.2, iterations=1)
    np.testing.assert_allclose(result.aleatoric, 0.001)
    assert result.noise.correlation == 0.2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"temperature": 0}, "temperature must be a number from"),
        ({"prior_scale": float("nan")}, "prior_scale must be"),
        ({"iterations": 1.5}, "whole number"),
        ({"method": "magic"}, "one of mfvi, dip"),
        ({"temprature": 1e-6}, "not a setting"),
        ({"device": "cuda:99"}, "no device"),
        ({"noise_level": -1}, "noise_level must be"),
        ({"reference": np.eye(20)}, "reference has 20x20"),
        ({"reference": 255.0 * np.tri(32)}, "units"),
        ({"image": "chest.dcm"}, "read_image"),
        ({"image": np.ones((3, 32, 32))}, "2-D"),
        ({"image": np.tri(1100), "preset": "paper"}, "at most 1,048,576 pixels"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(coldpost.ColdpostError, match=cause):
        coldpost.denoise(**{"image": np.tri(32)} | arguments)


def test_saved_files_keep_padding_hold_no_patient_tag_and_are_not_replaced(tmp_path):
    dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
    pixels = dataset.pixel_array.copy()
    pixels[:9, :3] = -2000
    dataset.PixelData = pixels.tobytes()
    (tmp_path / "slice").write_bytes(dicom_bytes(dataset))
    image = coldpost.read_image(tmp_path / "slice")
    result = coldpost.denoise(image, iterations=2)
    denoised, std, description = coldpost.save_result(result, image, tmp_path)
    assert [path.name for path in (denoised, std, description)] == ["slice.denoised.dcm", "slice.std.tif", "slice.json"]
    output = pydicom.dcmread(denoised).pixel_array
    np.testing.assert_array_equal(output, np.rint(result.mean))
    np.testing.assert_array_equal(output == -2000, pixels == -2000)
    np.testing.assert_array_equal(tifffile.imread(std), result.std, strict=True)
    assert json.loads(description.read_text())["settings"]["iterations"] == 2
    assert "CompressedSamples" in str(dataset.PatientName)
    assert "CompressedSamples" not in description.read_text() + repr(image) + repr(result)
    with pytest.raises(coldpost.ColdpostError, match="already exists"):
        coldpost.save_result(result, image, tmp_path)


def test_the_error_in_a_real_ct_phantom_is_halved(external):
    image = coldpost.read_image(external / "ct-phantom" / "atcm_phantom_noisy.dcm")
    mask, clean = (np.load(external / "ct-phantom" / f"atcm_phantom_{name}.npy") for name in ("mask", "ref_HU"))
    before, after = (
        rms((values + image.intercept - clean)[mask]) for values in (image.pixels, coldpost.denoise(image).mean)
    )
    assert after < before / 2


def test_a_preset_that_draws_the_whole_image_refuses_a_large_one_and_untrained_takes_it():
    noisy = np.random.default_rng(0).normal(size=(1030, 1030))
    with pytest.raises(coldpost.ColdpostError, match=r"at most 1,048,576 pixels.*a region"):
        coldpost.denoise(noisy, preset="mini")
    assert rms(coldpost.denoise(noisy, preset="untrained", iterations=2).mean) < 0.7
