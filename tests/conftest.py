import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

from coldpost.fitting.problem import Problem
from coldpost.images.files import read_sample
from coldpost.images.image import as_image
from coldpost.jobs.scheduler import Scheduler
from coldpost.operators import Radon
from tests.support import ct_slice

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """No test touches the user's own runs."""
    monkeypatch.setenv("COLDPOST_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def in_float32(monkeypatch):
    """For exact invariances, which the rounding of bfloat16 would blur."""
    monkeypatch.setattr("coldpost.networks.bfloat16.has_bfloat16", lambda: False)


@pytest.fixture(scope="session")
def external():
    """The folder of real files that may not be committed."""
    if "COLDPOST_DATA" not in os.environ:
        pytest.skip("COLDPOST_DATA does not name the folder of real radiographs")
    return Path(os.environ["COLDPOST_DATA"])


@pytest.fixture(scope="session")
def chest():
    """A clean radiograph in [0, 1], 256x241."""
    pixels = read_sample("chest").shrunk(256).pixels.astype(float)
    return 1 - (pixels - pixels.min()) / np.ptp(pixels)


@pytest.fixture(scope="session")
def small():
    """A 64-pixel problem with a reference."""
    return Problem.simulated(read_sample("chest").shrunk(64), 0.1)


@pytest.fixture(scope="session")
def small_scan():
    """A 48-pixel slice seen from 20 angles, with a reference."""
    return Problem.simulated(as_image(ct_slice(48)), 0.01, operator=Radon(np.arange(0, 180, 9)))


@pytest.fixture
def scheduler():
    scheduler = Scheduler([torch.device("cpu")])
    yield scheduler
    scheduler.close()
