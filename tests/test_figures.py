"""What a figure shows, read back from Matplotlib's own objects."""

import base64
import io
import re
import sys
from dataclasses import replace

import numpy as np
import PIL.Image
import pydicom
import pytest
import torch
from matplotlib import pyplot

import coldpost
from coldpost.figures.sheet import colour_bar
from coldpost.tuning.study import Axis, Study, Trial
from tests.support import ct_slice, dicom_path, with_noise

AXES = Axis("temperature", 1e-8, 1e-4), Axis("prior_scale", 1e-2, 1)


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def result():
    return coldpost.denoise(coldpost.read_image(dicom_path("CT_small.dcm")), iterations=1)


@pytest.fixture(scope="module")
def study():
    """Its best trial lies outside the box, and its last step has been stopped half way."""
    current = Trial(0, 0, {"temperature": 1e-10, "prior_scale": 0.1}, role="current")
    study = Study(AXES, "ei", "PSNR (dB)", trials=(current,)).with_points([(1e-7, 0.03), (1e-5, 0.03), (1e-6, 0.5)])
    for number, score in enumerate([31, 29, 27, 30]):
        study = study.tell(number, score)
    return study.ask().tell(4, 28)


def panels(figure):
    return {axes.get_title(): axes for axes in figure.axes if axes.get_title()}


def test_a_results_panels_are_in_its_files_units_and_its_scale_bar_is_true(result):
    dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
    given, figure = dataset.pixel_array - 1024.0, result.plot(window=(-160, 240), inset=(10, 20, 30, 40))
    shown = panels(figure)
    expected = {
        "Input": given,
        "Denoised": result.mean - 1024.0,
        "Residual": given + 1024 - result.mean,
        "Expected error": result.std,
    }
    assert list(shown) == list(expected)
    for title, values in expected.items():
        (image,), (inset,) = shown[title].images, shown[title].child_axes
        np.testing.assert_allclose(image.get_array(), values, atol=1e-3)
        np.testing.assert_allclose(inset.images[0].get_array(), values[10:40, 20:60], atol=1e-3)
        assert image.colorbar.ax.get_xlabel() == "HU"
    assert shown["Input"].images[0].get_clim() == shown["Denoised"].images[0].get_clim() == (-160, 240)
    figure.canvas.draw()
    (bar,) = shown["Input"].artists
    share = bar.size_bar.get_window_extent().width / shown["Input"].get_window_extent().width
    assert bar.txt_label.get_text() == "20 mm"
    assert share * dataset.Columns * dataset.PixelSpacing[1] == pytest.approx(20, rel=0.01)


def test_a_reconstruction_shows_its_data_and_their_residual():
    operator = coldpost.operators.Radon(np.arange(0, 180, 9), centre=16, mend=False)
    sinogram = with_noise(operator(torch.tensor(ct_slice(32))).numpy(), 0.2)
    shown = panels(coldpost.restore(sinogram, operator, iterations=1).plot(inset=False))
    assert list(shown) == ["Data", "FBP", "Restored", "Residual", "Expected error"]
    assert shown["Residual"].images[0].get_array().std() == pytest.approx(0.2, rel=0.5)
    assert not shown["Restored"].child_axes


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"window": (3, 1)}, "lowest and a highest"),
        ({"window": "lung"}, "lowest and a highest"),
        ({"inset": (100, 100, 40, 40)}, "does not lie inside"),
        ({"inset": (1, 2)}, "four whole numbers"),
    ],
)
def test_a_bad_window_or_inset_is_refused(result, arguments, cause):
    with pytest.raises(coldpost.ColdpostError, match=cause):
        result.plot(**arguments)
    assert not pyplot.get_fignums()


def test_a_studys_surfaces_and_marks_agree_with_its_trials(study):
    shown = panels(study.plot())
    assert len(shown) == 3
    np.testing.assert_array_equal(
        shown["Predicted score"].collections[0].get_array().filled(np.nan), study.surfaces[0].mean
    )
    marks = {line.get_label(): line.get_xydata().tolist() for line in shown["Predicted score"].lines}
    assert marks["Best"] == [[1e-10, 0.1]]
    assert shown["Predicted score"].get_xlim()[0] < 1e-10
    assert marks["Proposed"] == [list(trial.values.values()) for trial in study.trials[5:]]
    assert len(marks["Trial"]) == 4
    with pytest.raises(coldpost.ColdpostError, match="no step 1"):
        study.plot(1)


def test_a_notebook_shows_a_picture_and_the_warnings_as_text(result, study):
    for subject in replace(result, warnings=("A <doubt>.",)), replace(study, doubts=("A <doubt>.",)):
        html = subject._repr_html_()
        assert "A &lt;doubt&gt;." in html
        picture = PIL.Image.open(io.BytesIO(base64.b64decode(re.search('base64,(.*?)"', html)[1])))
        assert np.asarray(picture).std() > 20
    assert not pyplot.get_fignums()


def test_without_matplotlib_it_says_what_to_install(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "coldpost[plot]" in result._repr_html_()
    with pytest.raises(ImportError, match=r"coldpost\[plot\]"):
        result.plot()


def test_a_colour_bar_gives_a_scale_whatever_its_range():
    axes = pyplot.gca()
    for high in np.geomspace(1e-3, 1e5, 33):
        colour_bar(shown := axes.imshow([[-high, high]]), "HU", room=1.44)
        assert 2 <= len(shown.colorbar.get_ticks()) <= 5
        shown.colorbar.remove()
