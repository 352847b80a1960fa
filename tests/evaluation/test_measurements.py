"""Each measurement against its closed form."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scipy import ndimage, special

import coldpost
from coldpost.evaluation.edges import Line, edge_across
from coldpost.evaluation.lesion import Lesion, lesion_test
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Progress, Result
from coldpost.fitting.runner import Fit
from coldpost.images.image import Region, as_image
from coldpost.images.spacing import Spacing, spacing_of
from coldpost.noise.model import Noise
from tests.support import dicom_path

WHITE = np.random.default_rng(0).normal(size=(512, 512))
WHOLE = (0, 0, 512, 512)


def result_of(noisy, mean=None, noise=None):
    """As of a denoiser that changes nothing, unless it gives `mean`."""
    noise = noise or Noise((0.0,), (1.0,))
    std = np.full(noisy.shape, noise.deviations[0], np.float32)
    mean = (noisy if mean is None else mean).copy()
    finished = Progress(1, (1,), (1.0,))
    return Result(mean, std, 0 * std, std, coldpost.Settings(), noise, "", finished, "cpu", noisy=noisy)


def gaussian_edge(blur, angle, radius=np.inf):
    rows, columns = np.mgrid[-48:49, -48:49]
    along = columns * np.cos(angle) + rows * np.sin(angle)
    distance = along if np.isinf(radius) else np.hypot(rows, columns + radius) - radius
    return 100 * special.ndtr(distance / blur)


def test_regions_in_the_images_units():
    noisy = 3 * WHITE + 10 * (np.arange(512) < 256)
    image = replace(as_image(noisy), slope=-2.0, intercept=5.0, units="HU")
    result = result_of(noisy, noise=Noise((0.0,), (3.0,)))
    found = coldpost.measure(image, result, region=(0, 200, 50, 50), background=(0, 260, 100, 100))
    assert found["mean"].unit == "HU"
    assert found["mean"].input == pytest.approx(-15, abs=0.3)
    assert (found["std"].input, found["std"].assumed) == pytest.approx((6, 6), rel=0.03)
    assert found["mean_interval"].input == pytest.approx(1.96 * 6 / 50)
    assert found["mean_interval"].result == pytest.approx(1.96 * 6 / 50, rel=0.15)
    assert found["contrast"].input == pytest.approx(-20, abs=0.4)
    assert found["contrast_interval"].input == pytest.approx(1.96 * 6 * np.hypot(1 / 50, 1 / 100))
    assert found["cnr"].result == pytest.approx(10 / 3, rel=0.03)


def test_correlation_and_stripes_widen_a_means_interval():
    blur, side = 1.0, 40
    noise = Noise((0.0,), (1.0,), float(np.exp(-1 / (4 * blur**2))))
    lags = np.subtract.outer(range(side), range(side))
    exact = 1.96 * np.exp(-(lags**2) / (4 * blur**2)).mean()
    found = coldpost.measure(WHITE, result_of(WHITE, noise=noise), region=(9, 9, side, side))["mean_interval"]
    assert (found.input, found.result) == (pytest.approx(exact, rel=0.01), pytest.approx(exact, rel=0.15))
    striped = result_of(WHITE, noise=Noise((0.0,), (1.0,), stripes=(2.0, 0.0)))
    found = coldpost.measure(WHITE, striped, region=(0, 0, 10, 40))["mean_interval"]
    assert found.input == pytest.approx(1.96 * np.sqrt(1 / 400 + 4 / 10))


def test_the_spectra_of_white_and_filtered_noise():
    noisy = 4 * WHITE + np.linspace(-9, 9, 512) ** 2
    band = ndimage.gaussian_filter(WHITE, 1) - ndimage.gaussian_filter(WHITE, 2)
    found = coldpost.measure(noisy, result_of(noisy, band, Noise((0.0,), (4.0,))), region=WHOLE, pixel_size=0.5)
    curve = found.curves["nps"]
    assert (curve.x_label, curve.x[-1]) == ("cycles/mm", pytest.approx(1, rel=0.01))
    np.testing.assert_allclose(curve.y["assumed"], 16 * 0.25)
    np.testing.assert_allclose(curve.y["input"], 16 * 0.25, rtol=0.12)
    exact = 0.25 * np.subtract(*(np.exp(-2 * (np.pi * blur * curve.x) ** 2) for blur in (0.5, 1))) ** 2
    np.testing.assert_allclose(curve.y["result"], exact, atol=0.08 * exact.max())
    assert found["nps_peak"].result == pytest.approx(np.sqrt(np.log(4) / (2 * np.pi**2 * 0.75)), abs=1 / 50)
    assert found["nps_peak"].assumed is None
    assert found["nps_mean"].input == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize(("angle", "radius"), [(0, np.inf), (0.07, np.inf), (0.6, np.inf), (np.pi, np.inf), (0, 25)])
def test_a_gaussian_edge_at_any_slant(angle, radius):
    noisy, smooth = gaussian_edge(1.5, angle, radius) + WHITE[:97, :97] / 2, gaussian_edge(3, angle, radius)
    found = coldpost.measure(noisy, result_of(noisy, smooth), line=(48, 25, 48, 75), pixel_size=0.2)
    for picture, blur in ("input", 0.3), ("result", 0.6):
        assert getattr(found["edge_width"], picture) == pytest.approx(2.563 * blur, rel=0.04)
        assert getattr(found["mtf50"], picture) == pytest.approx(np.sqrt(np.log(2) / 2) / (np.pi * blur), rel=0.04)
        curve = found.curves["mtf"]
        np.testing.assert_allclose(curve.y[picture], np.exp(-2 * (np.pi * blur * curve.x) ** 2), atol=0.04)
    profile = found.curves["profile"]
    np.testing.assert_allclose(profile.x, 0.2 * np.arange(51))
    np.testing.assert_allclose(profile.y["result"], smooth[48, 25:76])
    np.testing.assert_allclose(profile.band, 1.96, rtol=0.2)


@pytest.mark.parametrize("phase", np.arange(8) / 8)
@pytest.mark.parametrize("angle", [0, 0.02, np.pi / 4])
def test_a_sharp_edge_along_the_grid_has_one_mtf_wherever_it_falls_between_pixels(angle, phase):
    rows, columns = np.mgrid[-20:21, -20:21]
    distance = columns * np.cos(angle) + rows * np.sin(angle) - phase
    over_a_pixel = np.mean([special.ndtr((distance + step) / 0.35) for step in np.arange(-15.5, 16) / 32], axis=0)
    for picture, exact, tolerance in (special.ndtr(distance / 0.45), 0.416, 0.01), (over_a_pixel, 0.409, 0.04):
        edge = edge_across(picture, Line(20, 6, 20, 34), Spacing())
        assert edge.frequency_at(0.5) == pytest.approx(exact, rel=tolerance)
        assert edge.is_undersampled


@pytest.mark.parametrize("left", range(0, 400, 80))
def test_the_peak_of_a_spectrum_is_that_of_its_curve(left):
    band = ndimage.gaussian_filter(WHITE, 0.7) - ndimage.gaussian_filter(WHITE, 3)
    found = coldpost.measure(band, result_of(band), region=(0, left, 80, 80))
    curve = found.curves["nps"]
    assert found["nps_peak"].input == curve.x[curve.y["input"].argmax()]


def test_places_are_given_in_the_pixels_of_the_file():
    part = as_image(WHITE).shrunk(256).cropped(Region(100, 50, 64, 64))
    written = coldpost.measure(part, lambda same: same, region=(2, 3, 10, 20), lesion=(30, 40, 5, 1)).to_csv()
    assert "Region: top 204, left 106, 20x40 px." in written
    assert "at row 260, column 180." in written
    assert "its part at top 200, left 100, 128x128 px, shrunk to 64x64 px" in written


def test_a_files_unit_is_no_formula_in_the_csv(tmp_path):
    metadata = {"cf": 0, "c0": 0, "c1": 2, "vunit": "=cmd"}
    tifffile.imwrite(tmp_path / "a.tif", WHITE[:32, :32].astype("f4"), imagej=True, metadata=metadata)
    image = coldpost.read_image(tmp_path / "a.tif")
    found = coldpost.measure(image, result_of(image.pixels), region=(0, 0, 32, 32), line=(0, 0, 0, 20))
    assert {cell[:5] for row in csv.reader(found.to_csv().splitlines()) for cell in row if "cmd" in cell} == {"'=cmd"}


@pytest.mark.parametrize("radius", [6, 10])
def test_the_edge_of_a_small_round_insert(radius):
    disc = gaussian_edge(1, 0, radius)
    found = coldpost.measure(disc, result_of(disc), line=(48, 48 - radius, 48, 58))
    assert found["edge_width"].input == pytest.approx(2.563, rel=0.03)


def test_a_sharpened_edge_still_gets_its_mtf():
    sharpened = 2 * gaussian_edge(1, 0.1) - gaussian_edge(2, 0.1) + WHITE[:97, :97] / 2
    curve = coldpost.measure(sharpened, result_of(sharpened), line=(48, 34, 48, 62)).curves["mtf"]
    narrow, wide = (np.exp(-2 * (np.pi * blur * curve.x) ** 2) for blur in (1, 2))
    np.testing.assert_allclose(curve.y["input"], 2 * narrow - wide, atol=0.08)


def test_a_results_interval_reaches_a_lesion_that_was_smoothed_away():
    noisy = WHITE[:64, :64] + 1.5 * np.pad(np.ones((4, 4)), 30)
    found = coldpost.measure(noisy, result_of(noisy, ndimage.gaussian_filter(noisy, 3)), region=(30, 30, 4, 4))
    assert 0.9 < 1.5 - found["mean"].result < found["mean_interval"].result


def test_the_csv_names_its_subject():
    noisy = np.rint(100 + 5 * WHITE[:64, :64]).astype(np.int16)
    result = result_of(noisy, 100 + 0.5 * WHITE[:64, :64], Noise((0.0,), (5.0,)))
    assert "strength 0.5" in coldpost.measure(noisy, result.blended(0.5), region=(0, 0, 9, 9)).to_csv()


NO_EDGES = {
    "flat": 0,
    "ramp": np.arange(97.0),
    "bar": 50 * (abs(np.arange(97) - 48) < 8),
    "two steps": 50 * np.digitize(np.arange(97), [43, 55]),
    "a step on a slope": gaussian_edge(1, 0) + np.arange(97) / 2,
    "grazed": gaussian_edge(1, 1.3),
}


@pytest.mark.parametrize("clean", NO_EDGES.values(), ids=NO_EDGES)
def test_what_is_no_edge_gets_no_width(clean):
    noisy = clean + WHITE[:97, :97]
    found = coldpost.measure(noisy, result_of(noisy), line=(48, 25, 48, 75))
    assert not found.quantities
    assert "no single clear edge" in found.notes[-1]


def test_missing_pixels_are_left_out():
    noisy = np.where(np.arange(512) < 8, np.nan, WHITE + 7)
    found = coldpost.measure(noisy, result_of(noisy), region=(0, 0, 32, 32), reference=noisy)
    assert found["mean"].reference == pytest.approx(noisy[:32, 8:32].mean())
    assert np.isfinite(found["mean_interval"][1:3]).all()
    assert not found.curves


class Blurring:
    """A runner whose denoiser is a Gaussian filter."""

    def submit(self, fit):
        pixels = fit.problem.image.pixels
        return type("Done", (), {"result": lambda _: result_of(pixels, ndimage.gaussian_filter(pixels, 2))})()


@pytest.mark.parametrize("strength", [1, 0.5])
def test_a_blur_keeps_of_a_disc_what_theory_says(strength):
    problem, spacing = Problem(as_image(WHITE[:96, :96]), Noise((0.0,), (1.0,))), Spacing(0.5, 0.5, "mm")
    survival = lesion_test(Fit(problem, coldpost.Settings()), strength, Lesion(48, 48, 6, -3), spacing, Blurring())

    def blurred_disc(inner, outer):
        radii = np.linspace(inner, outer, 999)
        return np.average(special.chndtr(6**2 / 4, 2, radii**2 / 4), weights=radii)

    exact = blurred_disc(0, 6) - blurred_disc(8, 11)
    assert survival.kept == pytest.approx(1 - strength + strength * exact, abs=0.025)


def test_a_plain_lesion_survives_and_a_faint_one_does_not():
    noisy = WHITE[:48, :48]
    result = coldpost.denoise(noisy, iterations=1)
    plain, faint = (coldpost.measure(noisy, result, lesion=(24, 24, *disc)) for disc in ((10, 8), (3, 0.3)))
    assert 90 < plain["lesion_kept"].result < 105
    assert faint["lesion_kept"].result < 40


def test_pixel_sizes(tmp_path):
    ct = coldpost.read_image(dicom_path("CT_small.dcm"))
    assert spacing_of(ct.shrunk(64))[:3] == (pytest.approx(2 * 0.661468), pytest.approx(2 * 0.661468), "mm")
    assert spacing_of(coldpost.read_image(dicom_path("eCT_Supplemental.dcm"), 1)).down == pytest.approx(0.388672)
    pixels = WHITE[:32, :32].astype("f4")
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, resolution=(2, 4), metadata={"unit": "um"})
    assert spacing_of(coldpost.read_image(tmp_path / "a.tif"))[:2] == pytest.approx((0.00025, 0.0005))
    tifffile.imwrite(tmp_path / "a.tif", pixels, resolution=(72, 72), resolutionunit="inch")
    assert spacing_of(coldpost.read_image(tmp_path / "a.tif")).unit == "px"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "Give a region"),
        ({"region": (500, 0, 20, 20)}, "region does not lie inside"),
        ({"background": (0, 0, 1, 1)}, "background needs at least two"),
        ({"region": WHOLE, "background": WHOLE}, "same pixels"),
        ({"line": (0, 0, 3)}, "four numbers"),
        ({"line": (0, 0, 3, np.nan)}, "does not lie inside"),
        ({"line": (0, 0, 3, 3)}, "too short"),
        ({"lesion": (3, 3, 5, 1)}, "inside the image"),
        ({"lesion": (99, 99, 0.5, 1)}, "smaller than a pixel"),
        ({"lesion": (99, 99, 5, 0)}, "other than 0"),
        ({"region": WHOLE, "pixel_size": 0}, "pixel_size must be"),
        ({"region": WHOLE, "result": "bm3d"}, "an array or a function, not a str"),
        ({"region": WHOLE, "result": WHITE[1:]}, "array has the shape"),
        ({"region": WHOLE, "image": -WHITE}, "not of this image"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(coldpost.ColdpostError, match=cause):
        coldpost.measure(**{"image": WHITE, "result": result_of(WHITE)} | arguments)


def test_a_lesion_test_of_an_unfinished_run_is_refused():
    snapshots = []
    coldpost.denoise(WHITE[:48, :48], iterations=2, progress=snapshots.append)
    with pytest.raises(coldpost.ColdpostError, match="run that has finished"):
        coldpost.measure(WHITE[:48, :48], snapshots[1], lesion=(24, 24, 6, 3))
