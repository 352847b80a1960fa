"""A series in a page: its upload, its download, and its return after a reload."""

import pytest

from coldpost.images.series import SeriesFile
from coldpost_app.state import actions
from coldpost_app.state.session import Session
from coldpost_app.views.denoise import DenoiseView
from coldpost_app.views.image_controls import ImageControls
from coldpost_app.views.runs import RunsView
from tests.page.user import npy, scene, stack
from tests.support import dicom_path
from tests.test_series import write_series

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


def test_a_large_series_comes_back_from_its_own_run_or_is_said_to_be_missing(user, monkeypatch):
    monkeypatch.setattr("coldpost_app.state.file.MOST_STORED_BYTES", 1000)
    user.upload(stack([scene(seed) for seed in range(3)]), "stack.tif")
    assert "Upload it again for its other 2 slices" in user.reopened(user.run()).message
    user.run("series")
    user.enter(frame=2)
    run = user.run()
    other = user.reopened(run)
    assert (other.message, other.session.text("frame"), other.result) == ("", "2", run)
    other.enter(frame=1)
    assert other.result.record.kind == "series"


def test_compared_curves_name_their_images(user):
    first = user.run()
    user.upload(npy(scene(1)), "second.npy")
    view = RunsView(user.session, lambda _: None)
    view._show_curves([first, user.run()])
    assert [label.split()[1] for label in view._curves._lines.data["label"]] == ["first.npy:", "second.npy:"]
