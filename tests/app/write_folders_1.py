"""Wrote `folders-1`: output folders of the first release's `coldpost denoise`. Run it with that release."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import PIL.Image

FOLDER = Path(__file__).with_name("folders-1")
FINISHED = {
    "default": "",
    "level": "--noise-level 900 --noise-correlation 0.3 --iterations 2",
    "region": "--size 24 --region 2,4,16,18 --add-noise 0.1 --method sgld --iterations 2",
}
UNFINISHED = "--iterations 30"


def start(name, flags, data):
    main = [sys.executable, "-c", "from coldpost_app.cli import main; main()"]
    return subprocess.Popen(
        [*main, "denoise", FOLDER / "scan.png", *flags.split(), "-o", FOLDER / name, "--data-dir", data],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    ramp = np.add.outer(np.arange(32), np.arange(32)) * 500 + 9000
    noisy = ramp + np.random.default_rng(0).normal(0, 1000, ramp.shape)
    PIL.Image.fromarray(noisy.astype(np.uint16)).save(FOLDER / "scan.png")
    for name, flags in FINISHED.items():
        with TemporaryDirectory() as data:
            start(name, flags, data).wait()
    with TemporaryDirectory() as data:
        process = start("unfinished", UNFINISHED, data)
        while not list(Path(data).glob("runs/*/checkpoint.npz")):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        process.wait()
