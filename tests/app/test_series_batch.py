"""`coldpost denoise` on DICOM series and whole stacks."""

import json
from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pydicom
import pytest
import SimpleITK

import coldpost
from coldpost.jobs.series_result import SeriesResult
from coldpost_app.cli.progress import Bars
from tests.images.test_grouping import write_enhanced
from tests.support import rms, wait_until
from tests.test_series import CLEAN, NOISY, errors, volume, write_series

QUICK = ("-o", "out", "--iterations", 1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def series_uids(pattern):
    return {pydicom.dcmread(path).SeriesInstanceUID for path in Path("out").glob(pattern)}


def test_a_folder_of_two_series_comes_out_as_two_and_is_then_skipped(command):
    write_series(Path("in"))
    write_series(Path("in"), "b", NOISY[:2])
    Path("in/a0.dcm").write_bytes(Path("in/a0.dcm").read_bytes()[:-999])
    done = command("denoise", "in", *QUICK)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "4 denoised, 0 skipped, 1 failed.")
    assert (len(series_uids("a*.dcm")), len(series_uids("*.dcm"))) == (1, 2)
    assert not coldpost.list_runs()
    first = series_uids("*.dcm")
    Path("out/b1.std.tif").unlink()
    assert "2 denoised, 2 skipped, 1 failed." in command("denoise", "in", *QUICK).stderr
    assert series_uids("*.dcm") == first
    assert "holds another result" in command("denoise", "in", *QUICK, "--seed", 1).stderr


def test_two_real_series_come_out_as_two_volumes_with_less_noise(command, external):
    source = external / "ct-series"
    assert command("denoise", source, *QUICK, "--size", 128).returncode == 0
    assert len(SimpleITK.ImageSeriesReader.GetGDCMSeriesIDs("out")) == 2
    for series in coldpost.read_all_series(source):
        paths = [Path("out", file.name.replace(".dcm", ".denoised.dcm")) for file in series.files]
        (before, _), (after, values) = (
            volume(folder, pydicom.dcmread(path).SeriesInstanceUID)
            for folder, path in ((source, series.files[0].path), ("out", paths[0]))
        )
        assert np.multiply(*after[:2]) == pytest.approx(np.multiply(*before[:2]))
        assert (after[2][2], after[3]) == (pytest.approx(before[2][2]), pytest.approx(before[3]))
        noisy = np.array([image.slope * image.pixels + image.intercept for image in series.shrunk(128)])
        middle = np.s_[:, 52:76, 52:76]
        assert values[middle].mean() == pytest.approx(noisy[middle].mean(), abs=0.5)
        assert values[middle].std() < 0.8 * noisy[middle].std()
        assert errors("dcentvfy", *paths) <= errors("dcentvfy", *(file.path for file in series.files))


def test_slices_that_were_finished_one_by_one_are_skipped(command):
    for path in write_series(Path("in"), slices=NOISY[:2]).iterdir():
        command("denoise", path, *QUICK)
    assert "0 denoised, 2 skipped" in command("denoise", "in", *QUICK).stderr


def test_a_slice_that_changes_during_a_run_spoils_no_rerun(command, monkeypatch):
    path, clear = write_series(Path("in")) / "a0.dcm", SeriesResult.clear
    original = path.read_bytes()
    with monkeypatch.context() as patch:
        changed = original[:-2000] + original[-4000:-2000]
        patch.setattr(SeriesResult, "clear", lambda *arguments: (clear(*arguments), path.write_bytes(changed)))
        assert "a0.dcm changed while it was in use" in command("denoise", "in", *QUICK).stderr
    path.write_bytes(original)
    assert command("denoise", "in", *QUICK).returncode == 0
    assert rms([image.pixels for image in coldpost.read_series("out")] - CLEAN) < 8

    path.unlink()
    assert "That result has 1 more, such as a0" in command("denoise", "in", *QUICK).stderr
    Path("out/a1.std.tif").unlink()
    assert "no longer has, such as a0" in command("denoise", "in", *QUICK).stderr
    assert (len(series_uids("*.dcm")), len(list(Path("out").iterdir()))) == (1, 8)
    assert "Removed the earlier result" in command("denoise", "in", *QUICK, "--overwrite").stderr
    assert (len(series_uids("*.dcm")), len(list(Path("out").iterdir()))) == (1, 6)


def test_all_frames_of_enhanced_files_and_of_numbered_pictures_are_one_series_each(command):
    write_enhanced(Path("in"), np.concatenate([NOISY, NOISY[:1]]))
    for number, pixels in zip((9, 10), NOISY, strict=False):
        PIL.Image.fromarray(pixels.astype(np.uint16)).save(f"in/p{number}.png")
    assert "4 denoised" in command("denoise", "in", *QUICK, "--frame", "all").stderr
    assert len(series_uids("*.dcm")) == 1
    assert rms([image.pixels for image in coldpost.read_series("out")][:3] - CLEAN) < 8
    assert json.loads(Path("out/p10.json").read_text())["series"]["index"] == 1
    assert rms(np.array(PIL.Image.open("out/p10.denoised.png")) - CLEAN[1]) < 8
    assert "4 skipped" in command("denoise", "in", *QUICK, "--frame", "all").stderr


def test_a_nifti_file_is_denoised_whole_unless_a_frame_is_named(command):
    nibabel.Nifti1Image(NOISY.T, np.eye(4)).to_filename("a.nii.gz")
    for flags in (), ("--frame", 0):
        assert command("denoise", "a.nii.gz", *QUICK, *flags).returncode == 0
    assert rms(nibabel.load("out/a.denoised.nii.gz").get_fdata().T - CLEAN) < 8
    assert rms(nibabel.load("out/a.frame0.denoised.nii.gz").get_fdata().T - CLEAN[:1]) < 8


def test_all_frames_survive_an_interruption(command, monkeypatch):
    np.save("a.npy", NOISY)
    whole, kept, keep = ("denoise", "a.npy", *QUICK, "--frame", "all"), [], SeriesResult.keep
    monkeypatch.setattr(
        SeriesResult, "keep", lambda self, index, result: (keep(self, index, result), kept.append(index))
    )

    def interrupt(self, jobs):
        wait_until(lambda: kept)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Bars, "wait_for_any", interrupt)
        assert command(*whole).returncode == 130
    assert command(*whole).returncode == 0
    assert sorted(kept) == [0, 1, 2]
    assert rms(np.load("out/a.denoised.npy") - CLEAN) < 8
    assert json.loads(command(*whole, "--json").stdout)["state"] == "skipped"
    np.save("a.npy", NOISY[::-1])
    assert "holds another result" in command(*whole).stderr
    assert "one frame" in command(*whole, "--add-noise", 0.1).stderr
    assert "denoise alone" in command("tune", "a.npy", "--frame", "all").stderr
