"""The command line, in real processes."""

import csv
import json
import signal
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest

import coldpost
from tests.support import COLDPOST, wait_until, with_noise


def run(*arguments):
    return subprocess.run([COLDPOST, *map(str, arguments)], capture_output=True, text=True, check=False)


@pytest.fixture
def scan(chest, tmp_path):
    (tmp_path / "in").mkdir()
    path = tmp_path / "in" / "[red]é scan.PNG"
    PIL.Image.fromarray((60_000 * with_noise(chest[60:108, 30:94]).clip(0, 1)).astype(np.uint16)).save(path, "png")
    return path


def test_help_needs_neither_torch_nor_panel():
    code = "import sys; from coldpost_app.cli import main; main(); assert not {'torch', 'panel'} & sys.modules.keys()"
    shown = subprocess.run(
        [sys.executable, "-c", code, "denoise", "--help"], capture_output=True, text=True, check=True
    ).stdout
    assert all(f"--{name.replace('_', '-')}" in shown for name in coldpost.Settings.specs())


def test_a_picture_is_denoised_and_exported_without_the_libraries_of_other_work(scan, tmp_path):
    code = "import sys; from coldpost_app.cli import main; main(); print(*sys.modules)"
    unused = {"pydicom", "nibabel", "gpytorch", "skimage.transform", "pandas", "matplotlib", "holoviews", "bokeh"}

    def loaded(*arguments):
        return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)

    assert not unused & set(loaded("denoise", scan, "--iterations", "1", "-o", tmp_path / "a").stdout.split())
    (run,) = coldpost.list_runs()
    assert not {"torch", *unused} & set(loaded("runs", "export", run.id, "-o", tmp_path / "b").stdout.split())
    assert len(list((tmp_path / "b").iterdir())) == 3


def test_restorations_are_exported_without_torch(command, scan, tmp_path):
    for task in ("--factor", 2), ("--angles", "0:180:9"):
        done = command("restore", scan, *task, "--add-noise", 0.01, "--iterations", 1, "-o", tmp_path / task[0])
        assert done.returncode == 0, done.stderr
    code = """import sys, coldpost
from coldpost_app.cli.commands import app
for run in coldpost.list_runs():
    app(["runs", "export", run.id, "-o", run.id])
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert [len(list((tmp_path / run.id).iterdir())) for run in coldpost.list_runs()] == [3, 3]


def test_a_decoder_that_is_imported_late_still_logs_nothing():
    code = (
        "import logging; from coldpost_app.process import silence_decoders; logging.basicConfig(); silence_decoders();"
        "import pydicom; pydicom.config.logger.warning('a name')"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr == ""


def test_help_survives_a_windows_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert b"--prior-scale" in subprocess.run([COLDPOST, "tune", "--help"], capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("denoise absent.dcm -o out", "No such file"),
        ("denoise absent.dcm", "--output"),
        ("denoise sample:chest -o out --temperature 5", "temperature must be"),
        ("compare sample:chest --size 64 -o out", "needs a clean image"),
        ("serve --address 0.0.0.0", "needs a login"),
    ],
)
def test_bad_input_is_one_sentence(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run(*arguments.split())
    assert done.returncode != 0
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_a_batch_carries_on_skips_and_never_replaces_unasked(scan, tmp_path):
    folder, output = scan.parent, tmp_path / "out"
    (folder / "broken.dcm").write_bytes(b"nothing")
    (folder / "notes.txt").write_text("not an image")
    (folder / "deeper").mkdir()
    for suffix in ("png", "tif"):
        PIL.Image.open(scan).save(folder / "deeper" / f"twin.{suffix}")

    first = run("denoise", folder, "-o", output, "--iterations", 2, "--json")
    assert (first.returncode, first.stderr.splitlines()[-1]) == (1, "3 denoised, 0 skipped, 1 failed.")
    assert sorted(json.loads(line)["state"] for line in first.stdout.splitlines()) == ["denoised"] * 3 + ["failed"]
    assert scan.name in first.stderr
    assert len(list((output / "deeper").iterdir())) == 6
    written = output / "[red]é scan.denoised.PNG"
    expected = coldpost.denoise(coldpost.read_image(scan), iterations=2).mean
    np.testing.assert_array_equal(PIL.Image.open(written), np.rint(expected).astype(np.uint16), strict=True)

    (folder / "broken.dcm").unlink()
    stamp, again = written.stat().st_mtime_ns, run("denoise", folder, "-o", output, "--iterations", 2)
    assert (again.returncode, again.stderr.splitlines()[-1]) == (0, "0 denoised, 3 skipped, 0 failed.")
    other = run("denoise", scan, "-o", output, "--iterations", 3)
    assert (other.returncode, written.stat().st_mtime_ns) == (1, stamp)
    assert "--overwrite" in other.stderr
    clash = run("denoise", scan, written, "-o", output, "--iterations", 3, "--overwrite")
    assert "would replace the input" in clash.stderr
    assert written.stat().st_mtime_ns == stamp


def test_tune_once_and_apply(scan, tmp_path):
    tuned = run(
        "tune",
        scan,
        "--steps",
        1,
        "--iterations",
        2,
        "--acquisition",
        "ucb",
        "--save",
        "thorax",
        "--json",
        "-o",
        tmp_path,
    )
    best = json.loads(tuned.stdout)["best"]
    assert "PSNR" not in tuned.stdout + tuned.stderr
    assert "After step 1" in (tmp_path / "[red]é scan.tune.html").read_text()
    applied = json.loads(run("denoise", scan, "--settings", "thorax", "-o", tmp_path / "out", "--json").stdout)[
        "settings"
    ]
    assert (applied["temperature"], applied["prior_scale"]) == (best["temperature"], best["prior_scale"])

    run_id = json.loads(tuned.stdout)["run"]
    assert run_id in run("runs").stdout
    exported = run("runs", "export", run_id, "-o", tmp_path / "again")
    assert (exported.returncode, "unfinished" in exported.stderr) == (0, False)
    with (tmp_path / "again" / "[red]é scan.tune.csv").open() as file:
        full = [row for row in csv.DictReader(file) if row["fit"] == "full"]
    assert max(float(row["Held-out noise removed (%)"]) for row in full) == best["score"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_continues_an_interrupted_run(scan, tmp_path, data_dir, ending):
    arguments = [
        "denoise",
        str(scan),
        "-o",
        str(tmp_path),
        "--preset",
        "mini",
        "--method",
        "sgld",
        "--iterations",
        "1200",
        "--json",
    ]
    process = subprocess.Popen(
        [COLDPOST, *arguments], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    )
    wait_until(lambda: list(data_dir.glob("runs/*/checkpoint.npz")))
    process.send_signal(ending)
    assert process.wait(60) == {signal.SIGKILL: -9, signal.SIGINT: 130}[ending]
    if ending == signal.SIGINT:
        assert not json.loads((tmp_path / "[red]é scan.json").read_text())["finished"]
        assert "is unfinished" in run("runs", "export", coldpost.list_runs()[0].id, "-o", tmp_path / "early").stderr

    # A mark in the checkpoint's curve shows that the run went on from there.
    (path,) = data_dir.glob("runs/*/checkpoint.npz")
    saved = dict(np.load(path))
    saved["scores"][0] = -1
    np.savez(path, **saved)
    assert json.loads(run(*arguments).stdout)["finished"]
    assert coldpost.open_run(path.parent.name).outcome.progress.scores[0] == -1
