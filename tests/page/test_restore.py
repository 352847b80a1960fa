"""Holes, enlargement and CT in a page: what is chosen is what runs, and what comes back."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from skimage.transform import radon

from coldpost.fitting.problem import Problem
from coldpost.fitting.scores import HELD_OUT_DATA
from coldpost.images.image import as_image
from coldpost.images.series.series import SeriesFile
from coldpost.jobs.work import Denoising
from coldpost.notices import Notice
from coldpost.operators import Radon
from coldpost_app import text
from coldpost_app.cli import stored
from coldpost_app.state import actions
from coldpost_app.state.fields import describe
from coldpost_app.state.run_list import list_runs
from coldpost_app.state.session import Session
from coldpost_app.state.task import Stroke
from coldpost_app.views.denoise import DenoiseView
from coldpost_app.views.tune import TuneView
from tests.page import user as fakes
from tests.page.user import User, npy, scene, stack
from tests.support import with_noise

ANGLES = np.arange(0, 180, 9.0)
SINOGRAM = with_noise(radon(np.pad(np.ones((10, 14)), ((8, 22), (16, 10))), ANGLES).T).astype(np.float32)


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def paint(user, row, erases=False):
    """Three rows of a `scene`, from its column 10 to 30."""
    stroke = Stroke(tuple((column / 48, (row + 0.5) / 48) for column in (10.5, 30.5)), 3 / 48, erases)
    user.do(actions.change_task, lambda task: task.painted(stroke))


def missing_rows(user):
    operator = user.session.setup.problem.operator
    return np.flatnonzero(operator.missing[:, 20]).tolist() if operator.restores else []


def upload_mask(user, shape=(48, 40)):
    mask = np.zeros(shape, np.uint8)
    mask[shape[0] // 2 : shape[0] * 7 // 12] = 255
    user.do(actions.upload_mask, [SeriesFile("mask.npy", data=npy(mask))])


def refusal(user):
    user.do(Session.start, "denoise")
    assert (user.session.message.is_error, user.session.history.jobs) == (True, [])
    return user.message


def test_holes_are_painted_over_a_mask_and_every_step_can_be_undone(user):
    user.enter(task="inpaint")
    assert "Paint the missing pixels" in refusal(user)
    upload_mask(user, (30, 30))
    assert "30 × 30 pixels, but the image has 48 × 40." in user.message
    upload_mask(user)
    paint(user, 5)
    paint(user, 23, erases=True)
    user.press(DenoiseView, "Clear")
    for rows in [], [4, 5, 6, 25, 26, 27], [4, 5, 6, 24, 25, 26, 27]:
        assert missing_rows(user) == rows
        user.press(DenoiseView, "Undo")
    assert missing_rows(user) == [24, 25, 26, 27]


def test_an_uploaded_mask_joins_what_was_painted_and_can_be_undone(user):
    user.enter(task="inpaint")
    paint(user, 5)
    paint(user, 25, erases=True)
    upload_mask(user)
    user = user.reopened(user.run())
    assert missing_rows(user) == [4, 5, 6, 24, 25, 26, 27]
    user.press(DenoiseView, "Paint holes")
    user.press(DenoiseView, "Undo")
    assert missing_rows(user) == [4, 5, 6]


def test_what_a_hole_holds_does_not_leak_into_a_smaller_working_size(user):
    image = scene(0, shape=(96, 80))
    image[48:56] = 1e5
    user.upload(npy(image))
    user.enter(task="inpaint", size=64)
    upload_mask(user, image.shape)
    assert np.nanmax(user.session.setup.problem.image.pixels) < 600


def test_an_image_with_nan_holes_needs_no_painting(user):
    image = scene(0)
    image[30:33] = np.nan
    user.upload(npy(image))
    user.enter(task="inpaint")
    user.run()
    user.enter(seed=1)
    assert (missing_rows(user), user.session.drawing) == ([30, 31, 32], None)


def test_a_result_shows_only_beside_its_own_task_and_operator(user):
    denoised = user.run()
    user.enter(task="inpaint")
    assert user.result is None
    user.enter(task="denoise")
    assert user.result is denoised
    user.enter(task="inpaint")
    paint(user, 5)
    filled = user.run()
    paint(user, 9)
    assert user.result is None
    user.press(DenoiseView, "Paint holes")
    user.press(DenoiseView, "Undo")
    assert user.result is filled
    user.enter(task="enlarge")
    user.session.service.gate.clear()
    user.do(Session.start, "denoise")
    user.enter(blur=1)  # half way
    user.session.service.gate.set()
    user.session.history.jobs[-1].done.wait()
    assert user.result is None
    user.enter(blur="")
    assert user.result.outcome.mean.shape == (96, 80)


def test_a_sinogram_that_does_not_fit_its_angles_says_how(user):
    user.enter(task="ct")
    user.upload(npy(SINOGRAM))
    assert "0:180:9 spreads its 20 views" in refusal(user)
    user.do(actions.upload_angles, [SeriesFile("angles.npy", data=npy(ANGLES[1:]))])
    assert "20 views (rows), which does not match its 19 angles" in refusal(user)
    user.upload(npz(sinogram=SINOGRAM.T, angles=ANGLES, centre=20.5), "scan.npz")
    assert refusal(user).endswith("there are 20 angles. Set “Views are” to “Columns”.")
    assert "transposed" in user.message
    user.enter(views="columns")
    (problem,) = user.run().work.problems
    assert problem.operator == Radon(ANGLES, 20.5)
    np.testing.assert_array_equal(problem.image.pixels, SINOGRAM)


def test_what_the_fit_finds_is_said_beside_its_result(user, monkeypatch):
    found = replace(fakes._some_result(), notices=(Notice("beam-hardening", "The beam hardens."),))
    monkeypatch.setattr(fakes, "_some_result", lambda: found)
    user.enter(task="ct")
    user.upload(npz(sinogram=SINOGRAM, angles=ANGLES), "scan.npz")
    user.run()
    assert "The beam hardens." in user.reads(DenoiseView)


def test_a_preset_that_only_denoises_says_so(user):
    user.enter(task="enlarge", preset="mini")
    assert "The mini preset only denoises" in refusal(user)


@pytest.mark.parametrize(
    ("fields", "task", "classical"),
    [
        ({"task": "inpaint"}, "Inpainting", "Smooth filling"),
        ({"task": "enlarge", "factor": 3, "blur": 0.5}, "Super-resolution", "Bicubic"),
        ({"task": "ct", "mode": "simulated", "angles": "0:120:6", "centre": 25}, "CT reconstruction", "FBP"),
    ],
)
def test_a_run_has_its_classical_level_is_listed_by_task_and_reopens_whole(user, capsys, fields, task, classical):
    user.enter(**fields)
    upload_mask(user)
    paint(user, 5)
    run = user.run()
    other = user.reopened(run)
    assert (other.result, other.message) == (run, "")
    assert describe(other.session.setup) == describe(user.session.setup)
    assert other.session.setup.source.task.strokes == user.session.setup.source.task.strokes
    view = DenoiseView(other.session, lambda _: None)
    view.refresh()
    assert view._curves._lines.data["label"][-1].startswith(f"{classical}: ")
    canvas = run.work.problems[0].canvas
    np.testing.assert_allclose(view._input.source.data["image"][0], canvas.pixels + canvas.intercept, atol=1e-3)
    assert list_runs(user.session.service, "", 0).rows.body[0][1] == task
    stored.show(user.session.service.store)
    assert task.split()[0] in capsys.readouterr().out


def test_a_commands_run_reopens_with_its_operator(user):
    problem = Problem.simulated(as_image(scene(0)), 0.01, operator=Radon(ANGLES))
    job = user.session.service.submit(Denoising(problem, replace(user.session.setup.settings, iterations=2)), "")
    job.done.wait()
    other = user.reopened(job.run)
    assert (other.result, other.message, other.session.text("angles")) == (job.run, "", "0:180:9")


def test_an_enlargement_downloads_at_its_own_size_and_spacing(user):
    file = io.BytesIO()
    tifffile.imwrite(file, scene(0), resolution=(10, 10), resolutionunit="centimeter")
    user.upload(file.getvalue(), "scan.tif")
    user.enter(task="enlarge", factor=4)
    user.run()
    assert "was filled in" in user.reads(DenoiseView)
    for label in "Result", "Expected error", "Settings":
        user.press(DenoiseView, f"↓ {label}")
    *pictures, settings = (content for _, content in user.session.deliveries)
    pages = [tifffile.TiffFile(io.BytesIO(each)).pages[0] for each in pictures]
    assert [(page.shape, page.resolution) for page in pages] == [((192, 160), (40, 40))] * 2
    assert "filled in" in pages[0].software
    assert "filled in" in json.loads(settings)["operator"]["caution"]


def test_a_search_without_a_reference_explains_its_score(user):
    user.enter(task="enlarge", steps=0)
    user.run("tune")
    assert text.SCORE_HELP[HELD_OUT_DATA] in user.reads(TuneView)


@pytest.mark.parametrize("as_stack", [True, False])
def test_projections_are_read_alike_whether_ct_is_chosen_before_or_after(service, as_stack):
    frames = np.repeat(SINOGRAM[:, None], 24, 1) * np.linspace(1, 2, 24, dtype=np.float32)[:, None]
    files = [SeriesFile(f"view_{index}.tif", data=stack(frame)) for index, frame in enumerate(frames)]
    files = [SeriesFile("views.tif", data=stack(frames))] if as_stack else files
    before, after = User(service), User(service)
    before.enter(task="ct")
    for user in before, after:
        user.do(actions.upload, files)
        user.enter(task="ct", row=3)
        for away, back in ({"mode": "simulated"}, {"mode": "own"}), ({"task": "denoise"}, {"task": "ct"}):
            np.testing.assert_array_equal(user.session.setup.source.image.pixels, frames[:, 3])
            user.enter(**away)
            assert len(user.session.setup.source.file.series) == len(frames)
            user.enter(**back)
