"""Holes from the brush, and a scan from its raw counts, to the download."""

import numpy as np
import tifffile

from tests.app.test_raw_scans import SLICE, as_folders, raw_counts
from tests.page.user import scene
from tests.support import rms

_HOLES = "Array.from(plot.renderers[0].data_source.data.image[0] ?? [], Number.isNaN)"


def test_holes_are_painted_where_the_pointer_went_and_filled_in(dashboard, tmp_path):
    page, pictures = dashboard, dashboard.tab.locator("[data-picture]").filter(visible=True)
    np.save(tmp_path / "scan.npy", scene(0, shape=(48, 48)))
    page.upload(tmp_path / "scan.npy")
    page.shows("scan.npy, 48 × 48")
    page.set(Iterations=2)
    assert pictures.count() == 3
    page.choose("Task", "Fill in holes")
    page.until(lambda: page.figure("data", "plot.inner_width > 400 && plot.x_range.end - plot.x_range.start < 60"))
    box = pictures.first.bounding_box()
    across, down = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.drag((across, down - 120), (across, down + 120))
    page.until(lambda: any(page.figure("data", _HOLES)))

    page.click("Fill in")
    page.state("Inpainting finished")
    page.until(lambda: pictures.count() == 4 and page.picture("denoised"))
    assert np.isfinite(np.load(page.download("Result").path())).all()
    holes = np.reshape(page.figure("data", _HOLES), (48, 48))
    assert holes[16:32, 22:26].all()
    assert holes.sum() == holes[4:44, 18:30].sum()


def test_projections_flats_and_darks_give_the_chosen_rows_slice(dashboard, tmp_path):
    page = dashboard
    as_folders(tmp_path, raw_counts())
    page.choose("Task", "Reconstruct CT")
    for folder, label, said in (
        ("views", "Upload a sinogram, projections", "row 8 of 45 projections"),
        ("flats", "Upload the flats", "with 9 flats"),
        ("darks", "Upload the darks", "and 5 darks"),
    ):
        page.upload(sorted((tmp_path / folder).iterdir()), label)
        page.shows(said)
    page.type("Angles", "0:180:4")
    page.type("Row", 5)
    page.shows("The axis was found on bin 40.")
    page.set(Iterations=1)
    page.click("Reconstruct")
    page.state("CT reconstruction finished")
    assert rms(tifffile.imread(page.download("Result").path()) - SLICE) < 0.06 * SLICE.max()
