"""A series from upload to download, and the Measure view."""

import csv
import zipfile

import pydicom
import pytest
from pydicom.pixels import apply_modality_lut

from tests.test_series import NOISY, write_series

_HIDDEN = "plot.renderers[1].data_source.data.image[0]?.filter(Number.isNaN).length"
_ON_SCREEN = """(({dw, dh}, {x_range: x, y_range: y}) =>
    (dh[0] * plot.inner_height / (y.start - y.end)) / (dw[0] * plot.inner_width / (x.end - x.start))
)(plot.renderers[0].data_source.data, plot)"""  # a picture's height over its width


def test_a_series_is_denoised_wiped_measured_and_downloaded(dashboard, tmp_path):
    page = dashboard
    page.upload(sorted(write_series(write_series(tmp_path, "b", NOISY[:2])).iterdir()))
    page.shows("a2.dcm, 48 × 48")
    page.set(Iterations=2)
    page.click("Denoise all 3")
    page.state("Series finished")
    with zipfile.ZipFile(page.download("Series").path()) as archive:
        slices = [pydicom.dcmread(archive.open(name)) for name in archive.namelist() if name.endswith(".dcm")]
    assert (len(slices), len({each.SeriesInstanceUID for each in slices})) == (3, 1)

    page.choose("CT", "Lung")
    page.field("Slice").fill("2")
    mean = slices[2].pixel_array.mean() - 1024
    page.until(lambda: (shown := page.picture("denoised")) and abs(shown[1] / 48**2 - mean) < 0.5)
    assert page.figure("input", "plot.renderers[0].glyph.color_mapper.low") == -1350

    page.choose("Reformat", "Sagittal")
    page.until(lambda: page.figure("input reformat", "plot.title.text") == "Sagittal, at column 24")
    box = page.tab.locator(".bk-Figure").filter(visible=True).first.bounding_box()
    middle, height = box["x"] + 5 + page.figure("input", "plot.inner_width") / 2, box["y"] + box["height"] / 2
    pixel = page.figure("input", "plot.inner_height") / 48
    page.drag((middle + 0.5 * pixel, height), (middle + 6.5 * pixel, height))
    page.until(lambda: page.field("Column").input_value() == "30")
    column = sum(pydicom.pixels.apply_rescale(each.pixel_array, each)[:, 30].sum() for each in slices)
    page.until(lambda: page.figure("input reformat", "plot.title.text") == "Sagittal, at column 30")
    assert page.picture("denoised reformat")[1] == pytest.approx(column, abs=20)
    assert page.figure("map reformat", _ON_SCREEN) == pytest.approx(3 * 5 / (48 * 0.661468), rel=0.02)

    page.click("Wipe")
    page.until(lambda: page.figure("input", _HIDDEN) == 48 * 24)
    page.until(lambda: page.figure("input", "plot.inner_width") > 900)
    box = page.tab.locator(".bk-Figure").filter(visible=True).first.bounding_box()
    middle, height = box["x"] + 5 + page.figure("input", "plot.inner_width") / 2, box["y"] + box["height"] / 2
    page.drag((middle, height), (middle + 100, height))
    page.until(lambda: page.figure("input", _HIDDEN) > 48 * 28)

    page.view("Measure")
    page.type("At", "2, 2, 40, 18")
    page.shows("NPS peak")
    page.upload(sorted(tmp_path.glob("a?.dcm")), "Upload another method")
    page.choose("Show", "Other")
    page.until(lambda: page.picture("measured denoised") == page.picture("measured input"))
    page.choose("Tool", "Line")
    page.type("At", "24, 10, 24, 38")
    page.shows("Edge 10–90% (mm)")
    page.choose("Tool", "Lesion")
    page.type("At", "24, 36")
    page.type("Contrast (HU)", 200)
    page.click("Plant and denoise")
    page.shows("Lesion kept")
    with page.download("CSV").path().open(encoding="utf-8") as file:
        rows = {row["quantity"]: row for row in csv.DictReader(file)}
    assert float(rows["mean"]["input"]) == pytest.approx(NOISY[2, 2:42, 2:20].mean() - 1024)
    assert float(rows["std"]["result"]) < float(rows["std"]["input"]) / 2
    saved = apply_modality_lut(slices[2].pixel_array, slices[2])[2:42, 2:20]
    assert float(rows["std"]["result"]) == pytest.approx(saved.std(ddof=1))
    assert rows["std"]["other"] == rows["std"]["input"]
    assert float(rows["lesion_kept"]["result"]) == pytest.approx(100, abs=15)
    assert "Lesion kept" in page.download("Report").path().read_text("utf-8")
