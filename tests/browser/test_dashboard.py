import csv
import io
import json
import re
import shutil

import nibabel
import numpy as np
import PIL.Image
import pydicom
import pytest
import tifffile
from playwright.sync_api import expect
from scipy import ndimage

from coldpost.images.image import MAX_BYTES
from tests.browser.page import Page
from tests.page.user import scene
from tests.support import dicom_path, rms, with_noise


def test_upload_slide_run_zoom_stop_and_download(dashboard, chest, tmp_path):
    name = "<img src=x onerror=alert(1)>.png"
    PIL.Image.fromarray((255 * with_noise(chest).clip(0, 1)).astype(np.uint8)).save(tmp_path / name)
    dashboard.upload(tmp_path / name)
    dashboard.shows(f"{name}, 256 × 241 pixels")
    dashboard.tab.get_by_label("Temperature T slider").fill("-9")
    dashboard.set(Iterations=600)
    dashboard.button("Denoise").dblclick()
    first = dashboard.until(lambda: dashboard.picture("denoised"))
    dashboard.tab.mouse.move(480, 280)
    whole = dashboard.figure("map", "plot.x_range.end - plot.x_range.start")
    dashboard.tab.mouse.wheel(0, -400)
    dashboard.until(lambda: dashboard.figure("map", "plot.x_range.end - plot.x_range.start") < 0.9 * whole)
    zoomed, (points,) = dashboard.figure("map", "plot.x_range.end"), dashboard.curve_lengths()
    dashboard.until(lambda: dashboard.curve_lengths()[0] > points and dashboard.picture("denoised") != first)
    dashboard.click("Stop")
    dashboard.state("Denoising stopped")
    assert dashboard.figure("map", "plot.x_range.end") == zoomed
    assert "PSNR" not in dashboard.figure("curves", "plot.title.text")

    described = json.loads(dashboard.download("Settings").path().read_text())
    assert (described["settings"]["temperature"], described["finished"]) == (1e-9, False)
    assert rms(np.asarray(PIL.Image.open(dashboard.download("Denoised image").path())) / 255 - chest) < 0.02
    assert tifffile.imread(dashboard.download("Expected error").path()).shape == chest.shape

    kept = dashboard.picture("denoised")
    (tmp_path / "notes.txt").write_text("words")
    with (tmp_path / "huge.dcm").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    for bad, cause in ("notes.txt", "notes.txt is not a DICOM"), ("huge.dcm", "larger than the limit of 512 MB"):
        dashboard.upload(tmp_path / bad)
        dashboard.shows(cause)
    dashboard.click("▸ More settings")
    dashboard.field("Iterations").fill("10000000")
    dashboard.click("Denoise")  # with no Enter, and no pause
    dashboard.shows("Correct this first. Iterations must be a whole number from 1 to 200000, not “10000000”.")
    dashboard.state("Denoising stopped")
    assert dashboard.picture("denoised") == kept
    dashboard.click("Undo")
    expect(dashboard.field("Iterations")).to_have_value("600")
    dashboard.view("Runs")
    expect(dashboard.tab.get_by_role("cell", name=name)).to_have_count(1)
    assert dashboard.tab.locator("img[src=x]").count() == 0


def test_stop_shows_without_waiting_for_the_next_slow_update(dashboard):
    dashboard.set(Preset="best", Iterations=2400)
    dashboard.click("Denoise")
    dashboard.state("left")
    dashboard.tab.evaluate("""() => {
      const schedule = setTimeout
      const isSlowPoll = (act, delay) => delay > 500 && String(act).includes("poll")
      window.setTimeout = (act, delay) => isSlowPoll(act, delay) ? window.held = -1 : schedule(act, delay)
    }""")
    dashboard.until(lambda: dashboard.tab.evaluate("window.held"))
    dashboard.click("Stop")
    dashboard.state("Denoising stopped")


def test_a_search_streams_its_surfaces_and_its_best_is_shown_and_goes_on_under_a_slider(dashboard):
    dashboard.field("Working size").select_option(label="64 px")
    dashboard.set(Iterations=30, Search_steps=2)
    dashboard.click("Find best T, σ")
    first = dashboard.until(lambda: len(found := dashboard.surfaces()) == 3 and all(found) and found)
    dashboard.state("Search finished")
    dashboard.until(lambda: all(now != then for now, then in zip(dashboard.surfaces(), first, strict=True)))
    best = dashboard.tab.locator("tr.marked td").all_inner_texts()
    dashboard.click("Apply the best")
    found = dashboard.until(lambda: dashboard.picture("denoised"))
    temperature = dashboard.tab.get_by_label("Temperature T", exact=True)
    dashboard.until(lambda: float(temperature.input_value()) == float(best[2]))
    dashboard.slide("Temperature T", -3)
    dashboard.until(lambda: dashboard.picture("denoised") != found)
    dashboard.state("Denoising finished")
    dashboard.tab.reload()
    assert dashboard.until(lambda: dashboard.figure("marks", "plot.data.label")) == ["T=0.001"]
    dashboard.view("Tune")
    dashboard.shows("Click a surface")
    dashboard.until(dashboard.surfaces)
    dashboard.click_surface()
    dashboard.shows("The point you clicked")
    dashboard.until(lambda: float(temperature.input_value()) != 1e-3)


def test_a_comparison_and_its_self_contained_report(dashboard, browser, tmp_path):
    dashboard.field("Working size").select_option(label="64 px")
    dashboard.set(Preset="fast", Iterations=4)
    dashboard.view("Compare")
    dashboard.click("Compare")
    dashboard.state("Comparison finished")
    dashboard.shows("Total variation")
    assert dashboard.curve_lengths("comparison curves") == [4, 4, 4, 4, 2]
    dashboard.choose("Show", "Pictures")
    assert dashboard.until(lambda: dashboard.picture("Noisy input"))[0] == 60
    rows = list(csv.DictReader(io.StringIO(dashboard.download("CSV").path().read_text())))
    assert len(rows) == 4 * 3 + 2
    report = Page(browser)
    report.tab.goto(shutil.copy(dashboard.download("Report").path(), tmp_path / "report.html").as_uri())
    expect(report.tab.locator(".bk-Figure")).to_have_count(2 + 3 * 5)
    assert report.problems == []


def test_a_long_run_says_how_long_before_it_starts(dashboard):
    dashboard.set(Preset="paper")
    dashboard.click("Denoise")
    dashboard.shows("This will take about")
    dashboard.click("Cancel")
    dashboard.state("Ready")


def test_a_large_dicom_is_tried_on_a_region_and_shows_full_detail_on_zoom(dashboard, tmp_path):
    dataset = pydicom.dcmread(dicom_path("RG1_UNCR.dcm"))
    pixels = np.tile(dataset.pixel_array, (2, 2))
    dataset.PixelData, (dataset.Rows, dataset.Columns) = pixels.tobytes(), pixels.shape
    dataset.save_as(tmp_path / "IM0001")
    assert (tmp_path / "IM0001").stat().st_size > 20e6
    dashboard.upload(tmp_path / "IM0001")
    dashboard.shows("IM0001, 3910 × 3682 pixels")
    assert dashboard.picture("input")[0] < 1000
    dashboard.set(Iterations=4)
    dashboard.click("Draw a region")
    dashboard.shows("Now drag on the input")
    dashboard.drag((400, 200), (425, 220))
    dashboard.click("Denoise region")
    dashboard.state("Denoising finished")
    dashboard.until(
        lambda: dashboard.picture("input")[0] == dashboard.figure("input", "plot.renderers[0].data_source.data.dw[0]")
    )
    output = pydicom.dcmread(dashboard.download("Denoised image").path())
    assert output.ImageType[0] == "DERIVED"
    assert output.Columns / output.Rows == pytest.approx(25 / 20, rel=0.1)


def test_stored_runs_reopen_compare_and_delete(dashboard):
    dashboard.field("Sample").select_option("leg")
    dashboard.choose("Prior", "Pre-trained")
    for iterations in (2, 3):
        dashboard.set(Iterations=iterations)
        dashboard.click("Denoise")
        dashboard.until(lambda iterations=iterations: iterations + 1 in dashboard.curve_lengths())
        dashboard.state("Denoising finished")
    assert dashboard.curve_lengths() == [3, 4, 2]  # both runs, and the blur's level
    dashboard.open(dashboard.tab.url)  # the last picture may still be on its way
    result = dashboard.until(lambda: dashboard.picture("denoised"))
    dashboard.open(dashboard.tab.url.split("?")[0]).view("Runs")
    rows = dashboard.tab.get_by_role("row").filter(has_text="leg.dcm")
    rows.first.click()
    dashboard.click("Open")
    dashboard.until(lambda: dashboard.picture("denoised") == result)
    dashboard.view("Runs")
    rows.last.click()
    dashboard.click("Compare curves")
    dashboard.until(lambda: dashboard.curve_lengths("run curves") == [4, 3])
    dashboard.button("Delete").dblclick()
    dashboard.click("Cancel")
    expect(rows).to_have_count(2)
    dashboard.click("Delete")
    dashboard.click("Delete 2 runs")
    expect(rows).to_have_count(0)
    dashboard.view("Denoise")
    dashboard.until(lambda: dashboard.picture("denoised") is None)


def test_reload_and_back_restore_the_page_of_a_run(dashboard):
    dashboard.choose("Working size", "64 px")
    dashboard.choose("Prior", "Pre-trained")
    dashboard.click("▸ Noise level and defects")
    for iterations, level in (2, 2000), (3, 3000):
        dashboard.set(Iterations=iterations)
        dashboard.type("Noise level", level)
        dashboard.click("Denoise")
        dashboard.until(lambda iterations=iterations: iterations + 1 in dashboard.curve_lengths())
        dashboard.state("Denoising finished")
    dashboard.tab.go_back()
    expect(dashboard.field("Noise level")).to_have_value("2000")
    dashboard.until(lambda: dashboard.curve_lengths() == [3, 2])
    dashboard.tab.go_forward()
    dashboard.tab.reload()
    dashboard.shows("As you set it: 3000")
    expect(dashboard.field("Working size")).to_have_value("64")
    dashboard.until(lambda: dashboard.curve_lengths() == [3, 4, 2])


def test_the_keyboard_runs_weakens_zooms_and_downloads(dashboard):
    def tab_to(target):
        for _ in range(80):
            if target.evaluate("(element) => element.getRootNode().activeElement === element"):
                return
            keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {target}")

    keyboard, width = dashboard.tab.keyboard, "plot.x_range.end - plot.x_range.start"
    dashboard.set(Iterations=2)
    tab_to(dashboard.button("Denoise"))
    keyboard.press("Enter")
    dashboard.state("Denoising finished")
    tab_to(dashboard.tab.locator("[data-picture]").filter(visible=True).first)
    whole = dashboard.figure("map", width)
    keyboard.press("+")
    assert dashboard.figure("map", width) == pytest.approx(0.8 * whole)
    tab_to(dashboard.field("Strength"))
    keyboard.press("Home")
    dashboard.until(lambda: dashboard.picture("denoised") == pytest.approx(dashboard.picture("input")))
    tab_to(dashboard.button("↓ Settings"))
    with dashboard.tab.expect_download() as download:
        keyboard.press("Enter")
    assert json.loads(download.value.path().read_text())["strength"] == 0


def test_no_view_asks_the_internet_for_anything(dashboard):
    """The fixture fails on any request that leaves the machine."""
    dashboard.shows("coldpost removes the noise")
    texts = {
        "Measure": "measure here",
        "Tune": "to search for",
        "Compare": "Or press",
        "Runs": re.compile(r"No runs|Runs 1"),
    }
    for view, text in texts.items():
        dashboard.view(view)
        dashboard.shows(text)


def test_a_nifti_slice_has_its_front_at_the_top_and_a_reload_keeps_the_strength_and_the_marks(dashboard, tmp_path):
    nibabel.Nifti1Image(scene(0).T[..., None], np.diag([1, 2, 1, 1])).to_filename(tmp_path / "a.nii")
    dashboard.upload(tmp_path / "a.nii")
    spans = "[plot.x_range.span / plot.inner_width, plot.y_range.span / plot.inner_height]"
    dashboard.until(lambda: np.divide(*dashboard.figure("input", spans)) == pytest.approx(2))
    assert dashboard.figure("input", "plot.x_range.is_reversed && !plot.y_range.is_reversed")
    dashboard.set(Iterations=2)
    dashboard.click("Denoise")
    dashboard.state("Denoising finished")
    dashboard.field("Strength").fill("0.5")
    dashboard.view("Measure")
    dashboard.type("At", "2, 3, 10, 12")
    dashboard.until(lambda: "region=" in dashboard.tab.url)
    dashboard.tab.reload()
    expect(dashboard.field("Strength")).to_have_value("0.5")
    dashboard.view("Measure")
    expect(dashboard.field("At")).to_have_value("2, 3, 10, 12")


def lines_under(page, name):
    """How many lines are drawn under a picture. A whole colour bar has three: its units, colours and numbers."""
    identifier, bottom = page.figure(name, "[plot.id, Bokeh.index.get_one(plot).frame.bbox.bottom]")
    shot = PIL.Image.open(io.BytesIO(page.tab.locator(f"[data-picture='{identifier}']").screenshot()))
    return ndimage.label(np.ptp(np.array(shot.convert("L"))[round(bottom) + 3 :], axis=1) > 20)[1]


def test_a_result_that_arrives_while_its_view_is_being_built_gets_its_whole_colour_bar(dashboard, tmp_path):
    np.save(tmp_path / "a.npy", scene(0))
    dashboard.upload(tmp_path / "a.npy")
    dashboard.shows("a.npy")
    dashboard.until(lambda: [lines_under(dashboard, name) for name in ("input", "denoised")] == [3, 0])
    dashboard.tab.evaluate(  # Measure's pictures will be built, but not laid out until its table's code has loaded
        """() => {
            const load = importShim, held = new Promise((resolve) => { window.release = resolve })
            window.importShim = Object.assign((url) => held.then(() => load(url)), load)
        }"""
    )
    dashboard.view("Measure")
    dashboard.until(lambda: dashboard.figure("measured denoised", "plot.id"))
    dashboard.click("Denoise")
    dashboard.state("Denoising finished")
    dashboard.view("Measure")
    dashboard.until(lambda: dashboard.picture("measured denoised"))
    expect(dashboard.field("At")).to_have_count(0)
    dashboard.tab.evaluate("release()")
    expect(dashboard.field("At")).to_be_visible()
    dashboard.until(lambda: lines_under(dashboard, "measured denoised") == 3)
