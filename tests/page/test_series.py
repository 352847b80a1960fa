"""A series in a page: its upload, its download, and its return after a reload."""

import io
import shutil
from pathlib import Path
from unittest.mock import Mock
from zipfile import ZipFile

import numpy as np
import pytest
import tifffile

from coldpost.images.series.series import SeriesFile
from coldpost_app.state import actions
from coldpost_app.state.session import Session
from coldpost_app.views.denoise import DenoiseView
from coldpost_app.views.header import Header
from coldpost_app.views.image_controls import ImageControls
from coldpost_app.views.measure import MeasureView
from coldpost_app.views.runs import RunsView
from tests.page.user import npy, scene, stack, stopping_after
from tests.support import dicom_path, wait_until
from tests.test_series import NOISY, write_series

STRAYS = {
    "README.txt": b"words",
    ".DS_Store": b"\0\0\0\1Bud1",
    "._a0.dcm": b"\0\5\x16\7",
    "LOCKFILE": b"",
    "DICOMDIR": dicom_path("dicomdirtests/DICOMDIR").read_bytes(),
    "report.dcm": dicom_path("test-SR.dcm").read_bytes(),
}


@pytest.fixture
def slices(tmp_path):
    return [SeriesFile(path.name, data=path.read_bytes()) for path in sorted(write_series(tmp_path / "in").iterdir())]


def test_stray_files_are_left_out_and_named_but_a_damaged_slice_is_refused(user, slices):
    user.do(actions.upload, [SeriesFile("a0.dcm", data=slices[0].data[:400]), *slices[1:]])
    assert "a0.dcm" in user.message
    assert user.session.setup.source.series is None
    user.do(actions.upload, [SeriesFile(name, data=data) for name, data in STRAYS.items()] + slices)
    file = user.session.setup.source.file
    assert ([len(each) for each in file.uploaded], file.left_out) == ([3], tuple(STRAYS))
    assert "README.txt, .DS_Store" in user.reads(ImageControls)


def test_a_zip_file_is_uploaded_as_the_series_in_it(user, slices, tmp_path):
    data = Path(shutil.make_archive(tmp_path / "study", "zip", tmp_path, "in")).read_bytes()
    user.do(actions.upload, [SeriesFile("study.zip", data=data)])
    assert len(user.session.setup.source.series) == len(slices)


def test_a_series_that_is_older_than_the_picture_is_downloaded_only_on_a_yes(user, slices):
    user.do(actions.upload, slices)
    user.run("series")
    user.press(DenoiseView, "↓ Series")
    assert (len(user.session.deliveries), user.session.question) == (1, None)
    user.enter(seed=3)
    user.run()
    user.press(DenoiseView, "↓ Series")
    assert "The series had Seed: 0" in user.session.question.text
    assert len(user.session.deliveries) == 1
    user.do(Session.answer, True)
    assert len(user.session.deliveries) == 2


@pytest.mark.parametrize("blank", [0.0, np.nan])
def test_a_blank_frame_is_shown_and_stands_in_nobodys_way(user, blank):
    user.upload(stack([scene(0), scene(1), np.full((48, 40), blank, np.float32)]), "stack.tif")
    user.enter(frame=2)
    assert (user.session.errors, user.message) == ({}, "")
    assert "Frame 2 is blank" in user.reads(DenoiseView)
    user.do(Session.start, "denoise")
    assert "Frame 2 is blank" in user.message
    run = user.run("series")
    assert (run.record.state, run.work.index) == ("finished", 1)
    other = user.reopened(run)
    for view in DenoiseView, MeasureView, ImageControls:
        other.settled(view)
    other.press(DenoiseView, "↓ Denoised image")
    assert (other.message, other.session.text("frame")) == ("", "2")
    np.testing.assert_array_equal(tifffile.imread(io.BytesIO(other.session.deliveries[0][1])), blank)


def test_a_scan_whose_upper_half_is_blank_opens_on_the_nearest_picture(user, tmp_path):
    folder = write_series(tmp_path / "in", slices=NOISY * np.array([1, 0, 0], np.int16)[:, None, None])
    user.do(actions.upload, [SeriesFile(path.name, data=path.read_bytes()) for path in folder.iterdir()])
    assert user.session.text("slice") == "0"
    assert user.session.setup.source.series


def test_a_blank_frame_of_the_reference_scores_nothing(user):
    user.upload(stack([scene(0), scene(1)]), "stack.tif")
    user.do(actions.upload_reference, [SeriesFile("clean.tif", data=stack([scene(0, 0.1), 0 * scene(1)]))])
    user.enter(frame=1)
    user.do(Session.start, "denoise")
    assert "Frame 1 of the reference is blank" in user.message
    user.enter(mode="own")
    assert user.run().record.state == "finished"


def test_each_slice_keeps_its_latest_result_and_after_a_reload_too(user):
    user.upload(stack([scene(seed) for seed in range(11)]), "stack.tif")
    user.run()
    wanted = [user.run("series").record.id]
    for frame in range(1, 11):
        user.enter(frame=frame)
        wanted.append(user.run().record.id)
    for each in user, user.reopened(user.result):
        for frame, run_id in enumerate(wanted):
            each.enter(frame=frame)
            assert each.result.record.id == run_id
            assert each.session.history.address(each.session.setup) == wanted[-1]


def test_strength_holds_through_a_series_and_ends_with_it(user, slices):
    user.do(actions.upload, slices)
    user.run()
    user.press(DenoiseView, "Strength", "0")
    user.enter(slice=0, size=32)
    assert user.session.strength == 0
    user.upload(npy(scene(1)))
    assert "Strength → 1" in user.message
    run = user.run()
    user.press(DenoiseView, "↓ Denoised image")
    np.testing.assert_array_equal(np.load(io.BytesIO(user.session.deliveries[0][1])), run.outcome.mean)


def test_an_upload_is_stored_once_and_reopens_whole_from_any_of_its_runs(user, service, tmp_path):
    folder = write_series(write_series(tmp_path / "in"), "b", NOISY[:2])
    files = [SeriesFile(path.name, data=path.read_bytes()) for path in sorted(folder.iterdir())]
    user.do(actions.upload, [*files, SeriesFile("README", data=b"words")])
    first, second, last = (user.run().record for _ in range(3))
    on_disk = {(each := path.stat()).st_ino: each.st_size for path in service.store.root.rglob("*") if path.is_file()}
    assert service.store.usage().used == pytest.approx(sum(on_disk.values()), abs=3)
    (kept,) = {path.stat().st_size for path in service.store.root.glob("runs/*/uploads/*")}
    # The first two runs would free their own bytes alone.
    room = service.store.size(last) + kept // 2
    assert service.store.prunable(keep=f"{room}B") == [first, second, last]

    for record in first, second:
        service.delete(record.id)
    other = user.reopened(user.result)
    file = other.session.setup.source.file
    assert (other.message, file.left_out, other.result.record.id) == ("", ("README",), last.id)
    np.testing.assert_array_equal([image.pixels for series in file.uploaded for image in series], [*NOISY, *NOISY[:2]])
    service.delete(last.id)
    assert not [path for path in service.store.root.rglob("*") if path.is_file()]


def test_an_upload_needs_no_hard_links(user, service, monkeypatch):
    monkeypatch.setattr("os.link", Mock(side_effect=PermissionError))
    user.upload(stack([scene(seed) for seed in range(3)]), "stack.tif")
    user.run()
    assert len(user.reopened(user.run()).session.setup.source.series) == 3
    assert len(list(service.store.root.glob("runs/*/uploads/*"))) == 1


def test_slices_that_are_not_kept_are_said_to_be_missing_or_come_back_from_their_series(user, service):
    def without_upload(run):
        for path in service.store.root.glob("runs/*/uploads/*"):
            path.write_bytes(path.read_bytes()[:-30])
        return user.reopened(run)

    user.upload(stack([scene(seed) for seed in range(3)]), "stack.tif")
    assert "Upload it again for its other 2 slices" in without_upload(user.run()).message
    user.run("series")
    user.enter(frame=2)
    run = user.run()
    other = without_upload(run)
    assert (other.message, other.session.text("frame"), other.result) == ("", "2", run)
    other.enter(frame=1)
    assert other.result.record.kind == "series"


def test_an_upload_that_is_beyond_the_quota_is_left_out(user, service):
    user.upload(stack([scene(0)] * 1000), "stack.tif")
    service.store.quota = 7_000_000  # room for the posterior, but not for the stack
    assert "other 999 slices" in user.reopened(user.run()).message
    assert service.store.usage().used < service.store.quota


def test_a_stopped_series_tells_its_count_gives_its_slices_and_goes_on(user, service):
    user.upload(stack([scene(seed) + 50 * seed for seed in range(12)]), "stack.tif")
    with stopping_after(service, slices=2):
        run = user.run("series")
    done = [index for index in range(12) if run.outcome.has(index)]
    count = f"{len(done)} of 12 slices"
    assert 2 <= len(done) < 12

    user = user.reopened(run)
    assert f"stopped, with {count}" in user.reads(DenoiseView)
    assert user.view(Header)._status.state == f"Series stopped: {count}"
    user.enter(frame=done[-1])  # Strength needs a finished slice, and the first can be the one that was stopped
    wait_until(lambda: user.session.advance() or not user.session.is_changing)
    user.press(DenoiseView, "Strength", "0.5")
    user.press(DenoiseView, f"↓ {count}")
    name, content = user.session.deliveries.pop()
    with ZipFile(io.BytesIO(content)) as archive:
        pictures = [tifffile.imread(archive.open(each)) for each in archive.namelist() if ".denoised." in each]
    assert name == f"stack.{len(done)}-of-12.denoised.zip"
    np.testing.assert_allclose(
        pictures, [(run.outcome[each].mean + scene(each) + 50 * each) / 2 for each in done], 1e-6
    )
    user.tick(run)
    user.press(RunsView, "↓ Download")
    assert (user.message, len(user.session.deliveries)) == ("", 1)

    user.enter(frame=7)
    user.press(DenoiseView, "Continue the series")
    wait_until(lambda: user.session.advance() or not user.session.is_changing)
    assert (user.session.text("frame"), user.result.record.id) == ("7", run.record.id)
    assert "↓ Series" in user.reads(DenoiseView)
    assert "stopped" not in user.reads(DenoiseView)


def test_a_series_that_is_only_denoised_whole_is_stored_once(user, service, slices):
    user.do(actions.upload, [*slices, SeriesFile("README", data=b"words")])
    file = user.reopened(user.run("series")).session.setup.source.file
    assert (len(file.series), file.left_out, file.unstored) == (3, ("README",), 0)
    assert not list(service.store.root.glob("runs/*/uploads"))


@pytest.mark.parametrize(("prefix", "expected"), [("knee_0", "knee"), ("1.2.840.", "series")])
def test_a_series_archive_is_named_after_all_of_its_files(user, tmp_path, prefix, expected):
    paths = sorted(write_series(tmp_path / "in", prefix, NOISY[:2]).iterdir())
    user.do(actions.upload, [SeriesFile(path.name, data=path.read_bytes()) for path in paths])
    user.run("series")
    user.press(DenoiseView, "↓ Series")
    assert user.session.deliveries[0][0] == f"{expected}.2-slices.denoised.zip"
