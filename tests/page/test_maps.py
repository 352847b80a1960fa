import io
import json
from dataclasses import replace

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

from coldpost.fitting.result import Progress
from coldpost.images.files import read_sample
from coldpost.images.image import as_image
from coldpost.images.series.series import SeriesFile
from coldpost_app.plots.curves import Curve, CurvePlot
from coldpost_app.plots.maps import Wanted, draw, grey_scale, map_scale, window_limits
from coldpost_app.state import actions
from coldpost_app.views.denoise import DenoiseView
from tests.page.user import npy, scene


def test_missing_and_extreme_pixels_set_no_scale():
    pixels = scene(0)
    pixels.flat[::101], pixels[:5] = 4e9, np.nan
    image = as_image(pixels)
    _, low, high = grey_scale(image)
    assert 80 < low < 150 < 290 < high < 400
    assert window_limits(image)[1] < 1500
    assert map_scale([pixels])[2] < 500


def test_an_even_map_lies_midway_on_its_scale():
    assert map_scale([np.full((20, 20), 3.0)])[1:] == (0, 6)


def test_the_chest_is_not_washed_out_and_a_narrow_window_is_the_files():
    image = read_sample("chest").shrunk(256)
    palette, low, high = grey_scale(image)
    median = palette[int(255 * (np.median(image.pixels) - low) / (high - low))]
    assert 0.4 < int(median[1:3], 16) / 255 < 0.7
    assert grey_scale(replace(image, window=(5000, 6000)))[1:] == (5000, 6000)


def test_the_pictures_follow_the_strength(user):
    user.upload(npy(scene(1)))
    run = user.run()
    drawn = draw(Wanted(run.outcome, run.work.problem, None, 0.25, "Residual"))
    assert drawn.picture == pytest.approx(0.75 * scene(1) + 0.25 * scene(1).mean(), rel=1e-5)
    assert drawn.map == pytest.approx(0.25 * (scene(1) - scene(1).mean()), abs=1e-3)


@pytest.mark.parametrize("has_reference", [True, False])
def test_the_score_on_the_curve_and_in_the_json_is_that_of_the_download(user, has_reference):
    clean = scene(0, deviation=0)
    if has_reference:
        user.do(actions.upload_reference, [SeriesFile("clean.npy", data=npy(clean))])
    run = user.run()
    user.press(DenoiseView, "Strength", "0.25")
    for label in "↓ Denoised image", "↓ Settings":
        user.press(DenoiseView, label)
    (_, picture), (_, described) = user.session.deliveries
    saved = np.load(io.BytesIO(picture))
    exact = (
        peak_signal_noise_ratio(clean, saved, data_range=np.ptp(clean))
        if has_reference
        else run.work.problem.score(saved)
    )
    assert json.loads(described)["score"]["value"] == pytest.approx(exact, rel=1e-5)
    assert f"{exact:.2f} at strength 0.25" in user.settled(DenoiseView)._curves.figure.title.text
    assert np.isnan(run.outcome.blended(0.25).score) == has_reference


def test_a_marks_label_points_into_the_plot_and_clear_of_its_neighbours():
    progress = Progress(100, (0, 2, 98, 99, 100), (10.0, 10.0, 30.0, 30.0, 30.0))
    plot = CurvePlot()
    plot.show("", "PSNR", [Curve("run", [progress], 0, [(2, "T=1"), (98, "T=2"), (99, "T=3")])])
    marks = plot._marks.data
    assert (marks["align"], marks["drop"]) == (["left", "right", "right"], [-14, 14, 28])
