"""Wrote `commands-1`: what the first release's command line leaves in a data folder. Run it with that release."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
from pydicom.data import get_testdata_file

FOLDER = Path(__file__).with_name("commands-1")


def leave(arguments, killed_when=None):
    """Run a command to its end, or kill it once `killed_when(its run's folder)`."""
    before = set(FOLDER.glob("runs/*"))
    with TemporaryDirectory() as output:
        command, *flags = arguments.split()
        main = [sys.executable, "-c", "from coldpost_app.cli import main; main()"]
        process = subprocess.Popen([*main, command, FOLDER / "ct.dcm", *flags, "-o", output, "--data-dir", FOLDER])
        while process.poll() is None:
            if killed_when and any(map(killed_when, set(FOLDER.glob("runs/*")) - before)):
                process.kill()
            time.sleep(0.02)


def holds(text):
    return lambda run: (run / "run.json").exists() and text in (run / "run.json").read_text()


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    dataset = pydicom.dcmread(get_testdata_file("CT_small.dcm"))
    dataset.remove_private_tags()
    pixels = dataset.pixel_array[48:80, 48:80] + np.random.default_rng(0).normal(0, 30, (32, 32))
    dataset.Rows, dataset.Columns, dataset.PixelData = 32, 32, pixels.astype("<i2").tobytes()
    dataset.save_as(FOLDER / "ct.dcm")
    leave("denoise")
    leave("denoise --noise-level 31.5 --iterations 40", holds("running"))
    leave("denoise --preset mini --method dip --iterations 20000", lambda run: (run / "checkpoint.npz").exists())
    leave("tune --steps 0 --iterations 30", holds('"state": "finished"'))
    leave("tune --steps 0 --iterations 30 --preset mini --add-noise 0.1", holds('"state": "finished"'))
    leave("compare --add-noise 0.1 --methods dip --seeds 3 --iterations 30")
    leave("compare --add-noise 0.1 --methods dip --seeds 9 --iterations 30", holds('"coverage": 0'))
    for lock in FOLDER.glob("runs/*/lock"):
        lock.unlink()
