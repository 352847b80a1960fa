"""Scans under a beam of two energies, judged against the attenuation of a thin layer."""

import numpy as np
import pytest
import torch
from skimage.transform import radon

import coldpost
from benchmarks.data import scan
from coldpost.evaluation.metrics import coverage
from coldpost.notices import codes
from coldpost.operators import FanBeam, Radon
from tests.support import hardened, rms, with_noise

ANGLES = np.arange(0, 180, 5)
ROWS, COLUMNS = np.mgrid[-32:32, -32:32]


def oval(row, column, height, width):
    return np.clip((1 - np.hypot((ROWS - row) / height, (COLUMNS - column) / width)) * min(height, width) / 2, 0, 1)


BODY = oval(0, 0, 22, 28) + oval(8, 12, 5, 5) + oval(8, -12, 5, 5) - oval(-8, 3, 7, 10)
INSIDE, VIEWS = BODY > 0.5, radon(BODY, ANGLES).T


def restored(views, operator=None, seed=0):
    return coldpost.restore(with_noise(views, 0.002 * views.max(), seed), operator or Radon(ANGLES), iterations=1)


@pytest.mark.parametrize("loss", [0.03, 0.1])
@pytest.mark.parametrize("operator", [Radon(ANGLES), FanBeam(2 * ANGLES + 2, 200, 400, 2)], ids=["parallel", "fan"])
def test_mild_hardening_is_named_and_the_error_bars_are_its_size(operator, loss):
    views = operator(torch.tensor(BODY)).numpy() if isinstance(operator, FanBeam) else VIEWS
    result = restored(hardened(views, loss), operator)
    error, std = (result.mean - BODY)[INSIDE], result.std[INSIDE]
    assert "beam-hardening" in codes(result.notices)
    assert result.warnings == ()
    assert coverage(std, error) > 0.8
    assert rms(std) < 1.6 * rms(error)


@pytest.mark.parametrize("seed", range(3))
def test_a_single_energy_is_not_taken_for_it(seed):
    assert "beam-hardening" not in codes(restored(VIEWS, seed=seed).notices)


@pytest.mark.parametrize(
    "views",
    [np.vstack([VIEWS[:18], radon(np.roll(BODY, 1, 0), ANGLES[18:]).T]), VIEWS.clip(max=0.65 * VIEWS.max())],
    ids=["the object moved", "no photon passed"],
)
def test_other_misfits_keep_their_warning(views):
    assert "misfit" in codes(restored(views).warnings)


@pytest.mark.usefixtures("external")
@pytest.mark.parametrize("name", ["synchrotron", "helsinki_a"])
def test_a_sound_real_scan_gets_no_warning(name):
    assert coldpost.restore(*scan(name, slice(None, None, 24)), iterations=1).warnings == ()
