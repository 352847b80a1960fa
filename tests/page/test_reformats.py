"""The cuts through a series, against the same rows and columns taken with NumPy."""

import numpy as np
import pydicom
import pytest

from coldpost.images.series.series import SeriesFile
from coldpost_app.state import actions
from coldpost_app.views.denoise import DenoiseView
from tests.page.user import dicom_bytes, scene, stack, stopping_after
from tests.test_series import NOISY, write_series

PITCH = 0.661468  # mm between the pixels of CT_small.dcm


def upload_scan(user, folder, **tags):
    files = []
    for path in write_series(folder).iterdir():
        dataset = pydicom.dcmread(path)
        z = dataset.ImagePositionPatient[2]
        dataset.update({keyword: value(z) for keyword, value in tags.items()})
        files.append(SeriesFile(path.name, data=dicom_bytes(dataset)))
    user.do(actions.upload, files)


def shown(user):
    """The input's, the result's and the map's pixels, and the height over the width at which they are drawn."""
    data = [each.source.data for each in user.settled(DenoiseView)._reformats._pictures]
    return *(each["image"][0] if each["image"] else None for each in data), data[0]["dh"][0] / data[0]["dw"][0]


def test_a_cut_has_the_head_at_the_top_and_each_slices_own_units_in_true_proportions(user, tmp_path):
    upload_scan(user, tmp_path / "in", PixelSpacing=lambda _: [2, 0.5], RescaleSlope=lambda z: 2 + z / 5)
    slopes = np.array([3, 2, 1])[:, None]
    user.press(DenoiseView, "Reformat", "0")
    user.press(DenoiseView, "Row", "7")
    noisy, mean, _, aspect = shown(user)
    np.testing.assert_array_equal(noisy, slopes * NOISY[::-1, 7] - 1024)
    assert (mean, aspect) == (None, pytest.approx(15 / 24))

    result = user.run("series").outcome
    user.press(DenoiseView, "Reformat", "1")
    user.press(DenoiseView, "Column", "30")
    _, mean, std, aspect = shown(user)
    np.testing.assert_allclose(mean, slopes * result.mean[::-1, :, 30] - 1024, atol=1e-3)
    np.testing.assert_allclose(std, slopes * result.std[::-1, :, 30], 1e-6)
    assert aspect == pytest.approx(15 / 96)

    user.press(DenoiseView, "Strength", "0.25")
    user.press(DenoiseView, "Map", "Residual")
    np.testing.assert_allclose(shown(user)[2], 0.25 * slopes * (NOISY - result.mean)[::-1, :, 30], atol=1e-3)


def test_a_shrunk_coronal_scan_names_its_planes_and_keeps_its_proportions(user, tmp_path):
    tags = {"ImageOrientationPatient": lambda _: [1, 0, 0, 0, 0, -1], "ImagePositionPatient": lambda z: [0, z, 0]}
    upload_scan(user, tmp_path / "in", **tags)
    (choice,) = (each for each in user.controls(DenoiseView) if each.label == "Reformat")
    assert list(choice.options.values()) == ["No reformat", "Axial", "Sagittal"]
    user.press(DenoiseView, "Reformat", "0")
    user.enter(size=32)
    noisy, *_, aspect = shown(user)
    assert (noisy.shape, aspect) == ((3, 32), pytest.approx(15 / (48 * PITCH)))


def test_a_cut_shows_the_latest_series_as_far_as_it_has_come_at_the_typed_spacing(user, service):
    user.upload(stack([scene(seed) + 50 * seed for seed in range(12)]), "stack.tif")
    user.run("series")
    assert shown(user)[3] == 12 / 40
    assert "do not say how far apart" in user.reads(DenoiseView)
    user.press(DenoiseView, "Slice spacing (px)", "2.5")

    user.enter(region="10, 5, 32, 32")
    with stopping_after(service, slices=2):
        result = user.run("series").outcome
    done = list(filter(result.has, range(12)))
    wanted = np.full((12, 40), np.nan)
    wanted[done, 5:37] = [result[index].mean[24 - 10] for index in done]
    _, mean, _, aspect = shown(user)
    np.testing.assert_allclose(mean, wanted, 1e-5)
    assert (len(done) < 12, aspect) == (True, 30 / 40)
    user.press(DenoiseView, "Row", "9")
    assert np.isnan(shown(user)[1]).all()
