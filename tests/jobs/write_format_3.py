"""Writes `format-3`, when the coldpost of commit d129dbb is the one that is imported: `write_format_3.py FOLDER`."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from coldpost_app.cli import app

noisy = np.random.default_rng(0).normal(100, 5, (24, 24)).astype(np.float32)
noisy[0, 0] = np.nan
with tempfile.TemporaryDirectory() as folder:
    np.save(path := Path(folder) / "noisy.npy", noisy)
    options = f"--preset mini --method dip --iterations 1 --noise-level 20 -o {folder}/out"
    app(["denoise", str(path), *options.split(), "--data-dir", sys.argv[1]], result_action="return_value")
