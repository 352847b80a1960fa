"""`coldpost denoise`: its flags, and what it does to an output folder."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
import tifffile

import coldpost
from coldpost.export import outputs
from coldpost.fitting import presets
from coldpost.fitting.result import Result
from coldpost.jobs.service import Service
from tests.app.write_folders_1 import FINISHED, UNFINISHED
from tests.support import dicom_bytes, dicom_path, rms

RELEASED = Path(__file__).with_name("folders-1")
CLEAN = np.add.outer(np.zeros(48), np.repeat([100.0, 200.0], 24))
QUICK = ("-o", "out", "--iterations", 1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("a.npy", "b.npy")):
        np.save(name, CLEAN + np.random.default_rng(seed).normal(0, 5, CLEAN.shape))


def described(name="a"):
    return json.loads(Path("out", f"{name}.json").read_text())


def keys(data, prefix=""):
    inner = (keys(value, f"{prefix}{key}.") for key, value in data.items() if isinstance(value, dict))
    return {prefix + key for key in data}.union(*inner)


@pytest.mark.parametrize(("name", "flags"), [*FINISHED.items(), ("unfinished", UNFINISHED)])
def test_what_the_first_release_wrote_is_never_overwritten_unasked(command, name, flags):
    shutil.copytree(RELEASED / name, "out")
    done = command("denoise", RELEASED / "scan.png", "-o", "out", *flags.split())
    assert (done.returncode, "holds another result" in done.stderr) == (1, True)
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == {
        path.name: path.read_bytes() for path in (RELEASED / name).iterdir()
    }


def test_the_json_keeps_the_keys_of_the_first_release(command):
    shutil.copytree(RELEASED / "default", "out")
    earlier = described("scan")
    assert command("denoise", RELEASED / "scan.png", *QUICK, "--overwrite").returncode == 0
    assert earlier != described("scan")
    assert keys(earlier) <= keys(described("scan"))


def test_a_folder_is_still_skipped_once_the_defaults_change(command, monkeypatch):
    for steps, state in (1, "denoised"), (2, "skipped"):
        monkeypatch.setitem(presets.PRESETS, "fast", replace(presets.PRESETS["fast"], iterations=steps))
        assert json.loads(command("denoise", "a.npy", "-o", "out", "--json").stdout)["state"] == state
    assert command("denoise", "a.npy", "-o", "out", "--iterations", 2).returncode == 1


def test_what_python_saved_is_skipped_if_its_noise_is_the_same(command):
    image = coldpost.read_image("a.npy")
    coldpost.save_result(coldpost.denoise(image, iterations=1, noise_level=7), image, "out")
    assert "already finished" in command("denoise", "a.npy", *QUICK, "--noise-level", 7).stderr
    assert "another result" in command("denoise", "a.npy", *QUICK).stderr


def test_a_second_region_gets_its_own_name(command):
    for _ in range(2):
        for region in "0,0,24,24", "8,16,20,32":
            done = command("denoise", "a.npy", *QUICK, "--region", region)
            assert done.returncode == 0
    assert "already finished" in done.stderr
    assert described()["input"]["region"] == [0, 0, 24, 24]
    assert np.load("out/a.region-8-16-20x32.denoised.npy").shape == (20, 32)


@pytest.mark.parametrize(("source", "hint"), [("0,0,48,22", "flat"), ("b.npy", "repeat")])
def test_the_noise_is_measured_where_the_user_says(command, source, hint):
    assert command("denoise", "a.npy", *QUICK, "--noise-from", source).returncode == 0
    assert described()["hints"][hint]
    assert described()["noise"]["typical"] == pytest.approx(5, rel=0.15)


def test_strength_blends_with_the_input(command):
    command("denoise", "a.npy", *QUICK)
    full = np.load("out/a.denoised.npy")
    command("denoise", "a.npy", *QUICK, "--strength", 0.25, "--overwrite")
    np.testing.assert_allclose(np.load("out/a.denoised.npy"), 0.25 * full + 0.75 * np.load("a.npy"), rtol=1e-5)
    assert described()["strength"] == 0.25


def test_warnings_are_printed_also_for_a_skipped_file(command, monkeypatch):
    monkeypatch.setattr(Result, "blended", lambda result, *_: replace(result, warnings=("Beware.",)))
    for _ in range(2):
        assert "a.npy: Warning: Beware." in command("denoise", "a.npy", *QUICK).stderr


def test_another_preset_does_not_keep_the_saved_steps(command, monkeypatch):
    monkeypatch.setitem(presets.PRESETS, "best", replace(presets.PRESETS["best"], iterations=2))
    Path("saved.json").write_text(json.dumps({"settings": {"preset": "fast", "iterations": 1, "temperature": 3e-7}}))
    command("denoise", "a.npy", "-o", "out", "--settings", "saved.json", "--preset", "best")
    assert (described()["steps_done"], described()["settings"]["temperature"]) == (2, 3e-7)


def test_a_reference_is_scored_in_the_images_units_and_frame(command):
    dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
    stored = np.stack([CLEAN.T, CLEAN]) + 1024
    dataset.update({"Rows": 48, "Columns": 48, "NumberOfFrames": 2})
    dataset.PixelData = (stored + np.random.default_rng(0).normal(0, 5, stored.shape)).astype("<i2").tobytes()
    Path("ct.dcm").write_bytes(dicom_bytes(dataset))
    tifffile.imwrite("stack.tif", stored - 1024)
    np.save("single.npy", CLEAN)
    for reference in "stack.tif", "single.npy":
        flags = ("--frame", 1, "--reference", reference, "--reference-units", "rescaled", "--overwrite")
        assert command("denoise", "ct.dcm", *QUICK, *flags).returncode == 0
        saved = pydicom.dcmread("out/ct.frame1.denoised.dcm")
        error = rms(saved.pixel_array * saved.RescaleSlope + saved.RescaleIntercept - CLEAN)
        assert described("ct.frame1")["score"]["value"] == pytest.approx(20 * np.log10(100 / error), abs=1e-3)


def test_any_failure_is_one_files_alone(command, monkeypatch):
    def encode(part, result, image, hints, real=outputs.encode_part):
        if image.name == "a.npy" and part == "settings":
            raise KeyError("\x1b[2J\nsurprise")
        return real(part, result, image, hints)

    monkeypatch.setattr(outputs, "encode_part", encode)
    shutil.copy("b.npy", "n" * 245 + ".npy")
    Path("loop.npy").symlink_to("loop.npy")
    done = command("denoise", "a.npy", "x" * 300, "\x1b[2J.npy", "loop.npy", "n" * 245 + ".npy", "b.npy", *QUICK)
    assert done.stderr.splitlines()[-1] == "2 denoised, 0 skipped, 4 failed."
    assert len(done.stderr.splitlines()) == 7
    assert "\x1b" not in done.stderr
    assert len(list(Path("out").iterdir())) == 6
    assert [record.name for record in coldpost.list_runs()] == ["a.npy"]


def test_inputs_that_share_a_name_keep_their_own_results(command):
    names = ["p1\\chest.npy", "p2\\chest.npy", "chest (2).npy"]
    for offset, name in enumerate(names):
        np.save(name, np.load("a.npy") + 1000 * offset)
    assert command("denoise", *names, *QUICK, "--overwrite").returncode == 0
    means = [np.load(f"out/{name}.denoised.npy").mean() for name in ("chest", "chest (3)", "chest (2)")]
    assert means == pytest.approx([150, 1150, 2150], abs=2)


def test_overwriting_in_another_format_removes_the_old_picture_unless_it_is_an_input(command):
    tifffile.imwrite("a.tif", np.load("a.npy"))
    command("denoise", "a.npy", *QUICK)
    refused = command("denoise", "a.tif", *QUICK, "--overwrite", "--reference", "out/a.denoised.npy")
    assert "would replace the input" in refused.stderr
    assert command("denoise", "a.tif", *QUICK, "--overwrite").returncode == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.denoised.tif", "a.json", "a.std.tif"]
    image = coldpost.read_image("a.npy")
    coldpost.save_result(coldpost.denoise(image, iterations=1), image, "out", overwrite=True)
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.denoised.npy", "a.json", "a.std.tif"]


def test_what_another_batch_wrote_meanwhile_is_not_replaced(command, monkeypatch):
    def meanwhile(*arguments, real=Service.run_command, **options):
        Path("out").mkdir()
        Path("out/a.json").write_text("theirs")
        return real(*arguments, **options)

    monkeypatch.setattr(Service, "run_command", meanwhile)
    assert "holds another result" in command("denoise", "a.npy", *QUICK).stderr
    assert [path.read_text() for path in Path("out").iterdir()] == ["theirs"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("denoise a.npy b.npy -o a.npy/out", "Cannot write"),
        ("tune a.npy -o a.npy/out", "Cannot write"),
        ("denoise a.npy b.npy -o out --noise-from 1,2,3", "--noise-from takes"),
        ("denoise a.npy b.npy -o out --noise-from b.npy", "one image"),
        ("denoise a.npy -o out --strength 2", "strength must be"),
    ],
)
def test_what_cannot_work_is_refused_once_before_any_fit(command, arguments, cause):
    done = command(*arguments.split())
    assert (done.returncode, len(done.stderr.splitlines()), coldpost.list_runs()) == (1, 1, [])
    assert cause in done.stderr
