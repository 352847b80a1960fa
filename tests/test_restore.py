"""Restorations of real pictures, from data that coldpost's own operators did not make."""

import json
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import tifffile
import torch
from scipy import ndimage
from skimage.restoration import inpaint_biharmonic
from skimage.transform import downscale_local_mean, iradon, radon, resize

import coldpost
from coldpost import ColdpostError, Settings
from coldpost.evaluation.metrics import coverage
from coldpost.fitting.problem import Problem
from coldpost.fitting.scores import HELD_OUT_DATA
from coldpost.images.image import as_image
from coldpost.images.spacing import spacing_of
from coldpost.operators import Downsample, Inpaint, Linear, Radon
from coldpost.settings import METHODS
from tests.support import ct_slice, dicom_path, final, rms, textured, with_noise

ANGLES = np.arange(0, 180, 7.5)
QUICK = {"fast": {"iterations": 2}, "untrained": {"preset": "untrained", "iterations": 80}}
PRIORS = pytest.mark.parametrize("settings", QUICK.values(), ids=QUICK)


@pytest.fixture(scope="module")
def lung(chest):
    return chest[40:168, 20:148]


@pytest.fixture(scope="module")
def holes():
    seeds = np.random.default_rng(0).random((128, 128)) < 0.002
    return ndimage.distance_transform_edt(~seeds) < 5


@PRIORS
def test_holes_are_filled_and_show_in_the_error_map(lung, holes, settings):
    noisy = with_noise(lung, 0.03)
    result = coldpost.restore(np.where(holes, 1e6, noisy), Inpaint(holes), **settings)
    error = result.mean - lung
    assert rms(error[holes]) < rms((inpaint_biharmonic(noisy, holes) - lung)[holes])
    assert rms(error[~holes]) < 0.6 * 0.03
    assert result.std[holes].mean() > 1.3 * result.std[~holes].mean()
    assert 0.8 < coverage(result.std[holes], error[holes]) < 0.97
    assert result.noise.deviations == pytest.approx([0.03], rel=0.15)
    assert result.warnings == ()


@PRIORS
def test_the_middle_of_a_wide_hole_is_the_least_certain(chest, settings):
    """A hole has one smooth error, so it takes several to judge the coverage."""
    missing, covered = np.hypot(*np.mgrid[-64:64, -64:64]) < 36, []
    middle = ndimage.distance_transform_edt(missing) > 20
    for top, left in (40, 20), (40, 110), (120, 20), (120, 110):
        clean = chest[top : top + 128, left : left + 128]
        result = coldpost.restore(with_noise(clean, 0.003), Inpaint(missing), **settings)
        assert result.std[middle].min() > result.std[~missing].max()
        covered.append(coverage(result.std[middle], (result.mean - clean)[middle]))
    assert np.mean(covered) > 0.75


def test_a_hole_in_a_small_sharp_picture_grows_no_blob():
    image, missing = (
        coldpost.read_sample("chest").shrunk(64).pixels,
        np.pad(np.ones((8, 8), bool), [(20, 36), (12, 40)]),
    )
    result = coldpost.restore(image, Inpaint(missing), iterations=1)
    assert rms((result.mean - image)[missing]) < 1.2 * rms((result.classical - image)[missing])


@pytest.mark.parametrize(("blur", "deviation", "most"), [(0, 0.001, 0.0015), (1, 0.003, 0.0035)])
def test_pixels_that_were_measured_with_little_noise_stay(lung, holes, blur, deviation, most):
    clean = ndimage.gaussian_filter(lung, blur)
    result = coldpost.restore(with_noise(clean, deviation), Inpaint(holes), noise_level=deviation, iterations=1)
    assert rms((result.mean - clean)[~holes]) < most
    assert result.std[~holes].max() < 1.1 * deviation
    assert result.std[holes].mean() < 4 * rms((result.mean - clean)[holes])
    assert result.warnings == ()


@pytest.mark.parametrize("seed", range(6))
def test_texture_outside_the_holes_comes_out_no_worse(lung, holes, seed):
    clean, deviation = textured(lung, seed)
    result = coldpost.restore(with_noise(clean, deviation, seed), Inpaint(holes), iterations=1)
    assert rms((result.mean - clean)[~holes]) < 1.05 * deviation
    assert coverage(result.std[~holes], (result.mean - clean)[~holes]) > 0.8


@PRIORS
def test_an_enlargement_beats_bicubic(lung, settings):
    data = with_noise(downscale_local_mean(lung, 2), 0.01)
    result = coldpost.restore(data, Downsample(2), **settings)
    assert rms(result.mean - lung) < rms(resize(data, lung.shape, order=3) - lung)
    assert 0.8 < coverage(result.std, result.mean - lung) < 0.97


@PRIORS
def test_few_views_beat_fbp_even_with_the_axis_aside(settings):
    clean = np.pad(ct_slice(88), 4)
    views = with_noise(radon(clean, ANGLES).T, 0.15)
    result = coldpost.restore(np.roll(views, 3, 1), Radon(ANGLES, centre=51), **settings)
    assert rms(result.mean - clean) < 0.7 * rms(iradon(views.T, ANGLES, filter_name="hann") - clean)
    assert 0.8 < coverage(result.std[clean > 0.05], (result.mean - clean)[clean > 0.05]) < 0.97
    assert result.noise.deviations == pytest.approx([0.15], rel=0.35)
    assert result.warnings == ()


def test_edges_that_no_view_sees_get_the_wider_error_bars():
    """Views within 50° of vertical rays never graze a disc's top and bottom."""
    rows, columns = np.mgrid[-32:32, -32:32]
    disc, angles = ndimage.gaussian_filter(1.0 * (np.hypot(rows, columns) < 20), 0.7), np.arange(-50, 51, 4)
    std = coldpost.restore(with_noise(radon(disc, angles).T, 0.1), Radon(angles), iterations=1).std
    rim = abs(np.hypot(rows, columns) - 20) < 2
    assert std[rim & (abs(columns) < 6)].mean() > 2 * std[rim & (abs(rows) < 6)].mean()


def test_a_limited_arc_is_filled_in_with_attenuation_that_is_not_negative_unless_the_data_are():
    clean, angles = np.pad(ct_slice(88), 4), np.linspace(0, 45, 16)
    views = radon(clean, angles).T
    up, down = (
        sign
        * coldpost.restore(with_noise(sign * views, 0.005 * views.max()), Radon(angles, 48, False), iterations=1).mean
        for sign in (1, -1)
    )
    assert rms(up - clean) < 0.9 * rms(down - clean) < 0.5 * rms(clean)


@pytest.mark.parametrize("arc", [15, 90, 150])
def test_under_a_limited_arc_the_intervals_cover_the_object(arc):
    rows, columns = np.mgrid[-32:32, -32:32]
    clean, angles = 1.0 * (np.hypot(rows / 26, columns / 22) < 1), np.linspace(70, 70 + arc, max(16, arc // 3))
    for row, column, value in (-10, 4, 0), (9, -8, 0), (4, 11, 2):
        clean[np.hypot((rows - row) / 4, (columns - column) / 7) < 1] = value
    clean = ndimage.gaussian_filter(clean, 0.6)
    result = coldpost.restore(with_noise(radon(clean, angles).T, 0.2), Radon(angles), iterations=1)
    assert coverage(result.std[clean > 0.1], (result.mean - clean)[clean > 0.1]) > 0.8


@PRIORS
def test_the_users_function_may_give_complex_data(settings):
    clean, rng = ct_slice(64), np.random.default_rng(0)
    lines = (rng.random(64) < 0.4) | (abs(np.fft.fftfreq(64)) < 0.08)
    data = (np.fft.fft2(clean, norm="ortho") + rng.normal(0, 0.01, (64, 64, 2)) @ [1, 1j]) * lines
    operator = Linear(lambda image: torch.fft.fft2(image, norm="ortho") * torch.tensor(lines), (1, 1, 64, 64))
    result = coldpost.restore(data, operator, noise_level=0.01, reference=clean, **settings)
    assert rms(result.mean - clean) < 0.8 * rms(result.classical - clean)
    assert rms(result.classical - clean) <= rms(np.fft.ifft2(data, norm="ortho").real - clean)


def test_what_cannot_be_made_right_of_the_users_function_is_refused_with_the_reason():
    clean = ct_slice(64)
    with pytest.raises(ColdpostError, match="does not measure the image's mean"):
        Linear(lambda image: torch.stack([image.roll(1, axis) - image for axis in (0, 1)]), (32, 32))
    with pytest.raises(ColdpostError, match=r"torch\.cat"):
        Linear(lambda image: torch.fft.fft2(torch.complex(image[:, 0], image[:, 1])), (1, 1, 64, 64))
    with pytest.raises(ColdpostError, match="Give noise_level"):
        coldpost.restore(with_noise(np.fft.fft2(clean), 0.1), Linear(torch.fft.fft2, (64, 64)))


def test_the_noise_is_found_behind_the_users_blur():
    blur = Linear(lambda image: torch.nn.functional.avg_pool2d(image, 3, 1), (1, 64, 64))
    data = with_noise(ndimage.uniform_filter(ct_slice(64), 3)[1:-1, 1:-1], 0.03)
    assert coldpost.restore(data, blur, iterations=1).noise.deviations == pytest.approx([0.03], rel=0.2)


@pytest.mark.parametrize("share", [0.5, 0.8])
def test_the_noise_is_found_under_a_dense_mask(chest, share):
    missing = np.random.default_rng(2).random(chest.shape) < share
    noise = Problem.of(as_image(with_noise(chest, 0.03)), operator=Inpaint(missing)).noise
    assert noise.deviations == pytest.approx([0.03], rel=0.2)
    assert ["invert it" in doubt for doubt in noise.doubts] == [True] * (share > 0.6)


def test_an_undershoot_beside_padding_of_zero_does_not_wrap_round(tmp_path):
    dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
    pixels = with_noise(np.pad(np.full((16, 16), 3000.0), 8, constant_values=24), 4).astype(np.uint16)
    dataset.set_pixel_data(pixels, "MONOCHROME2", 12)
    dataset.add_new("PixelPaddingValue", "US", 0)
    dataset.save_as(tmp_path / "in.dcm")
    image = coldpost.read_image(tmp_path / "in.dcm")
    result = coldpost.restore(image, Downsample(2), iterations=1)
    picture, std, _ = coldpost.save_result(replace(result, mean=result.mean - 100), image, tmp_path)
    assert (coldpost.read_image(picture).pixels[:8] == 1).all()
    assert spacing_of(coldpost.read_image(std)).down == pytest.approx(dataset.PixelSpacing[0] / 2, rel=1e-4)


def test_the_interval_of_a_regions_mean_covers_in_holes(lung, holes):
    result = coldpost.restore(with_noise(lung, 0.03), Inpaint(holes), iterations=1)

    def means(images):
        return images.reshape(-1, 32, 4, 32, 4).mean((2, 4))

    low, high = np.quantile(means(result.samples(60)), [0.05, 0.95], axis=0)
    inside = ((low < means(lung)) & (means(lung) < high))[0]
    assert 0.75 < inside[means(holes)[0] > 0.5].mean() < 0.97
    assert 0.75 < inside.mean() < 0.97


@pytest.mark.parametrize("method", METHODS)
def test_every_untrained_method_beats_fbp_without_the_reference(small_scan, method):
    result = final(replace(small_scan, reference=None), Settings("untrained", method, iterations=16))
    assert small_scan.score(result.mean) > small_scan.score(result.classical) + 1


@pytest.mark.parametrize("preset", QUICK)
def test_the_reference_never_influences_the_estimate(small_scan, preset):
    one, other = (
        final(each, Settings(preset, iterations=1)) for each in (small_scan, replace(small_scan, reference=None))
    )
    np.testing.assert_array_equal([one.mean, one.std], [other.mean, other.std])


def test_held_out_views_score_and_are_never_trained_on(small_scan):
    split = small_scan.split(0)
    held = np.isfinite(split.held_out)
    assert 0 < held.mean() < 0.2
    assert (held.all(1) == held.any(1)).all()
    spoilt = replace(split, image=replace(split.image, pixels=np.where(held, 0, split.image.pixels)))
    result = final(split, Settings(iterations=1))
    np.testing.assert_allclose(final(spoilt, Settings(iterations=1)).mean, result.mean, atol=1e-3)
    assert split.score(small_scan.reference.pixels) > result.score > split.score(result.classical)


def test_a_search_without_a_reference_scores_on_held_out_data(small_scan):
    study = coldpost.tune(small_scan.image, operator=small_scan.operator, preset="untrained", iterations=2, steps=0)
    assert study.score_name == HELD_OUT_DATA
    assert len({trial.score for trial in study.finished}) == 4


def test_the_result_follows_the_inputs_units(lung):
    data = with_noise(downscale_local_mean(lung[:64, :64], 2), 0.01)
    unit, scaled = (coldpost.restore(each, Downsample(2), iterations=1) for each in (data, 4000 * data - 1024))
    np.testing.assert_allclose(scaled.mean, 4000 * unit.mean - 1024, atol=2)
    np.testing.assert_allclose(scaled.std, 4000 * unit.std, rtol=0.03)


def test_an_enlarged_dicom_keeps_its_place_and_says_what_was_filled_in(tmp_path):
    source = pydicom.dcmread(dicom_path("CT_small.dcm"))
    image = coldpost.read_image(dicom_path("CT_small.dcm"))
    result = coldpost.restore(image, Downsample(2), preset="untrained", iterations=1)
    picture, std, description = coldpost.save_result(result, image, tmp_path)
    written, spacing = pydicom.dcmread(picture), source.PixelSpacing[0]
    assert written.pixel_array.shape == tifffile.imread(std).shape == (256, 256)
    assert list(written.PixelSpacing) == pytest.approx([spacing / 2] * 2, rel=1e-5)
    corner = np.subtract(source.ImagePositionPatient, [spacing / 4, spacing / 4, 0])
    assert list(written.ImagePositionPatient) == pytest.approx(corner, abs=1e-3)
    assert "filled in" in written.DerivationDescription
    assert "filled in" in json.loads(description.read_text())["operator"]["caution"]


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (lambda views: (views.T, Radon(ANGLES)), {}, "transposed"),
        (lambda views: (views, Radon(ANGLES[1:])), {}, r"24 views \(rows\), which does not match its 23 angles"),
        (lambda views: (views, Radon(ANGLES, 70)), {}, "outside the sinogram's 48 bins"),
        (lambda _: (radon(ct_slice(48), np.arange(48) * 3.75), Radon(np.arange(48) * 3.75)), {}, "transposed"),
        (lambda views: (views, Inpaint(np.eye(20))), {}, "mask has 20x20 pixels, but the image has 24x48"),
        (lambda views: (views, torch.neg), {}, r"operators\.Linear"),
        (lambda views: (views, Linear(torch.neg, (20, 20))), {}, r"forward gives float32 of shape \(20, 20\)"),
        (lambda _: (np.eye(1000), Downsample(8)), {}, "over the limit"),
        (lambda _: (np.eye(3000, 2000), Radon(np.arange(3000) * 0.06)), {}, "fewer views"),
        (lambda views: (views, Radon(ANGLES)), {"preset": "mini"}, "only denoises"),
        (lambda views: (views, Radon(ANGLES)), {"reference": 1000 * ct_slice(48)}, "other units"),
    ],
)
def test_data_that_do_not_fit_are_refused_with_the_cause(arguments, settings, cause):
    with pytest.raises(ColdpostError, match=cause):
        coldpost.restore(*arguments(with_noise(radon(ct_slice(48), ANGLES).T)), **settings)


def test_the_benchmarks_sinogram_beats_tuned_total_variation(external):
    file = np.load(external / "sinograms" / "chest_45_views_low_dose.npz")
    result = coldpost.restore(file["sinogram"], Radon(file["angles"]), reference=file["reference"], iterations=1)
    assert result.score > file["tv_psnr"] + 0.8
