"""Measure against its downloads, and another method's result in Measure and Compare."""

import csv
import io
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio

from coldpost.evaluation.lesion import Survival
from coldpost.images.image import Region
from coldpost.images.series.series import SeriesFile
from coldpost_app.reports import files_of
from coldpost_app.state import actions, measuring
from coldpost_app.state.address import Address
from coldpost_app.state.session import Session
from coldpost_app.views.compare import CompareView
from coldpost_app.views.measure import MeasureView
from tests.page.user import User, npy, scene, stack
from tests.test_series import NOISY, write_series

BLURRED = ndimage.gaussian_filter(scene(0), 1)


def upload_other(user, data, name="theirs.npy"):
    user.do(actions.upload_other, [SeriesFile(name, data=data)])


def measured(user, at="2, 3, 10, 12"):
    """The rows of Measure's CSV, by quantity."""
    user.settled(MeasureView)
    user.press(MeasureView, "At", at)
    user.settled(MeasureView)
    user.press(MeasureView, "↓ CSV")
    return {row["quantity"]: row for row in csv.DictReader(io.StringIO(user.session.deliveries[-1][1].decode()))}


def test_what_is_measured_is_what_is_downloaded(user):
    file = io.BytesIO()
    PIL.Image.fromarray((scene(0) / 2).round().astype(np.uint8)).save(file, "png")
    user.upload(file.getvalue(), "scan.png")
    run = user.run()
    user.session.strength = 0.9
    rows = measured(user)
    blended = replace(run, outcome=run.outcome.blended(0.9))
    saved = np.array(PIL.Image.open(io.BytesIO(files_of(blended)["scan.denoised.png"]())), float)[2:12, 3:15]
    assert float(rows["mean"]["result"]) == pytest.approx(saved.mean())
    assert float(rows["std"]["result"]) == pytest.approx(saved.std(ddof=1))


def test_the_other_result_is_measured_in_the_same_place_and_comes_back_with_its_run(user):
    upload_other(user, npy(BLURRED))
    user.enter(region="8, 4, 32, 32")
    rows = measured(user.reopened(user.run()))
    assert float(rows["std"]["other"]) == pytest.approx(BLURRED[10:20, 7:19].std(ddof=1))
    user.upload(npy(scene(1)))
    assert "Other result → none" in user.message


def test_a_single_picture_stays_with_its_frame_and_a_stack_follows(user):
    frames = [scene(0), scene(1), scene(2)]
    user.upload(stack(frames), "scan.tif")
    upload_other(user, npy(BLURRED))
    user.enter(frame=1)
    assert "theirs.npy is of frame 0 alone." in user.reads(MeasureView)
    assert user.session.setup.others == ()
    upload_other(user, stack(frames[:2]), "short.tif")
    assert user.message == "The other result has 2 slices, but the input has 3."
    upload_other(user, stack(frames), "theirs.tif")
    user.enter(frame=2)
    np.testing.assert_array_equal(user.session.setup.others[0].pixels, frames[2])


@pytest.mark.parametrize(
    ("fields", "advice"), [({"mode": "simulated"}, "not made from the simulated noise"), ({"size": 40}, "to “Full”")]
)
def test_a_result_of_another_input_is_set_aside_or_refused(user, fields, advice):
    upload_other(user, npy(BLURRED))
    user.enter(**fields)
    assert user.session.setup.others == ()
    assert advice in user.reads(CompareView)
    user.press(CompareView, "Remove it")
    upload_other(user, npy(BLURRED))
    assert advice in user.message
    assert user.session.setup.source.other is None


def test_a_neighbouring_slice_is_told_by_its_header(user, tmp_path):
    first, second = sorted(write_series(tmp_path, slices=NOISY[[0, 0]]).glob("*.dcm"))
    user.upload(first.read_bytes(), first.name)
    upload_other(user, second.read_bytes(), second.name)
    assert "a1.dcm is of another slice, 5 mm from the input." in user.reads(MeasureView)


def test_a_comparison_scores_a_new_result_without_fitting_again(user, service):
    clean = scene(0, deviation=0)
    user.do(actions.upload_reference, [SeriesFile("clean.npy", data=npy(clean))])
    user.enter(methods="mfvi", seeds=1)
    user.run("compare")
    service.gate.clear()  # a fit would never end
    for theirs in BLURRED, ndimage.median_filter(scene(0), 3):
        upload_other(user, npy(theirs))
        assert "The fits need not run again." in user.reads(CompareView)
        user.do(Session.start, "compare")
        assert user.session.history.jobs[-1].done.wait(30)
        run = user.session.history.jobs[-1].run
        exact = peak_signal_noise_ratio(clean, theirs, data_range=np.ptp(clean))
        assert run.outcome.peers["theirs.npy"].psnr == pytest.approx(exact)
        assert "has changed" not in user.reopened(run).reads(CompareView)
    user.enter(seeds=2)
    upload_other(user, npy(BLURRED))
    assert "need not" not in user.reads(CompareView)


@pytest.mark.parametrize(
    ("change", "stays"),
    [
        (lambda user: upload_other(user, npy(BLURRED)), True),
        (lambda user: user.upload(npy(scene(1))), False),
        (lambda user: user.enter(task="enlarge"), False),
        (lambda user: user.enter(mode="simulated"), False),
        (lambda user: setattr(user.session, "strength", 0.5), False),
        (lambda user: user.run(), False),
        (lambda user: (user.session.service.delete(user.result.record.id), user.wait()), False),
    ],
)
def test_a_lesion_test_shows_for_just_as_long_as_its_picture(user, monkeypatch, change, stays):
    def says_kept():
        return any("Lesion kept" in row[0] for row in user.settled(MeasureView)._table.rows["body"])

    disc = np.zeros((4, 4), np.float32)
    monkeypatch.setattr(
        measuring, "lesion_test", lambda _, __, lesion, *___: Survival(lesion, 1, Region(0, 0, 4, 4), disc, disc)
    )
    user.run()
    user.settled(MeasureView)
    user.press(MeasureView, "Tool", "lesion")
    user.press(MeasureView, "At", "24, 20")
    user.press(MeasureView, "Plant and denoise")
    assert says_kept()
    change(user)
    assert says_kept() == stays


def test_the_address_brings_back_the_strength_and_the_marks(user):
    user.run()
    user.session.strength = 0.35
    user.settled(MeasureView)
    for tool, at in ("background", "30, 3, 10, 12"), ("line", "15, 2, 15, 17"), ("lesion", "24, 20"):
        user.press(MeasureView, "Tool", tool)
        user.press(MeasureView, "At", at)
    user.press(MeasureView, "Diameter (px)", "2.5")
    user.press(MeasureView, "Tool", "region")
    before, query, again = measured(user), user.session.address.query, User(user.session.service)
    again.do(Session.open, *Address.of(query))
    assert measured(again) == before
    assert again.session.address == user.session.address
    again.do(Session.open, *Address.of(query.replace("0.35", "7").replace("=30,", "=300,") + "&lesion=nan,x"))
    again.settled(MeasureView)
    assert (again.session.strength, again.session.marks) == (1, {})
    assert "background does not lie inside" in again.message
