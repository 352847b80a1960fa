"""The examples in the public docstrings run, on small data and for one step."""

import doctest
import inspect
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import ndimage

import coldpost
from coldpost import operators
from coldpost.fitting.presets import PRESETS
from tests.app.test_raw_scans import HALF, raw_counts, scanned
from tests.support import dicom_path
from tests.test_series import write_series

FUNCTIONS = [each for name in coldpost.__all__ if inspect.isfunction(each := getattr(coldpost, name))]
OPERATORS = [getattr(operators, name) for name in set(operators.__all__) - {"Identity", "as_operator"}]


@pytest.fixture
def names(tmp_path, monkeypatch):
    """What the examples take as given, in a folder with the files that they read."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(PRESETS, "fast", replace(PRESETS["fast"], iterations=1))
    monkeypatch.setattr("coldpost.jobs.learning_work.STEPS", 1)
    monkeypatch.setattr(operators.Operator, "kinds", dict(operators.Operator.kinds))
    shutil.copy(dicom_path("CT_small.dcm"), "slice.dcm")
    shutil.copytree(write_series(tmp_path / "scan"), "study/first")
    clean, (projections, flats, darks) = coldpost.read_sample("chest").shrunk(64), raw_counts()
    return vars(operators) | {
        "coldpost": coldpost,
        "np": np,
        "ndimage": ndimage,
        "dataclass": dataclass,
        "clean": clean,
        "image": coldpost.add_noise(clean, 0.05),
        "series": coldpost.read_series("scan"),
        "angles": HALF,
        "sinogram": scanned(),
        "integrals": np.repeat(scanned()[:, None], 16, 1),
        "projections": projections,
        "flats": flats,
        "darks": darks,
    }


@pytest.mark.parametrize("public", sorted(FUNCTIONS + OPERATORS, key=lambda each: each.__name__))
def test_the_example_runs(public, names, command):
    text = inspect.getdoc(public)
    assert ("Args:" in text or public is operators.Operator, "Example:" in text) == (True, True)
    if public is coldpost.measure:
        names["result"] = coldpost.denoise(names["image"])
    if public is coldpost.learn:
        names["images"] = [coldpost.add_noise(np.eye(64), 0.05, seed=seed) for seed in range(4)]
    if public is coldpost.open_run:
        command("denoise", "slice.dcm", "--size", 32, "-o", "out")
    for example in doctest.DocTestParser().get_examples(text):
        exec(example.source, names)
