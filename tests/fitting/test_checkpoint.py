from itertools import product

import numpy as np
import pytest
import torch

from coldpost import Settings
from coldpost.fitting import checkpoint
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.posterior import fit
from coldpost.fitting.result import Progress
from coldpost.networks.priors import PriorId
from coldpost.settings import METHODS
from tests.support import CPU, final

PRIORS = [PriorId("phantoms", "0123")]


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_LEAST_INTERVAL", 0)
    return tmp_path / "checkpoint.npz"


def save(path, value):
    Checkpoint(path, PRIORS).save_if_due({"weights": torch.full((3,), value)}, Progress(10, (5,), (1.5,), 2.0))


def restore(path, priors=PRIORS, **more):
    opened, weights = Checkpoint(path, priors), torch.zeros(3)
    opened.restore({"weights": weights, **more}, 10)
    return weights[0].item(), opened.notice


@pytest.mark.parametrize(
    ("problem", "preset", "method"),
    [
        *product(["small"], ["fast", "mini"], METHODS),
        ("small", "untrained", "mfvi"),
        *product(["small_scan"], ["fast", "untrained"], ["mfvi"]),
    ],
)
def test_a_resumed_run_equals_an_uninterrupted_one(request, problem, preset, method, path):
    small, settings = request.getfixturevalue(problem), Settings(preset, method, iterations=30)
    for _ in range(2):  # each new checkpoint object saves its first snapshot
        snapshots = fit(small, settings, CPU, checkpoint=Checkpoint(path, PRIORS))
        last_seen = [next(snapshots) for _ in range(1 + path.exists())][-1]
    resumed, whole = list(fit(small, settings, CPU, checkpoint=Checkpoint(path, PRIORS))), final(small, settings)
    assert resumed[0].progress.step == last_seen.progress.step > 1
    for name in ("mean", "std", "epistemic", "aleatoric"):
        np.testing.assert_array_equal(getattr(resumed[-1], name), getattr(whole, name))
    assert resumed[-1].progress.scores == whole.progress.scores


def test_what_does_not_fit_changes_nothing_and_says_why(path):
    assert restore(path) == (0, None)
    save(path, 7.0)
    assert restore(path) == (7, None)
    for weights, notice in restore(path, [PriorId("phantoms", "4567")]), restore(path, more=torch.zeros(1)):
        assert weights == 0
        assert "another prior" in notice
    path.write_bytes(b"PK\x03\x04 not really")
    assert restore(path) == (0, "It started again, as its checkpoint is damaged.")


def test_another_kind_of_devices_checkpoint_is_kept_for_it(path, monkeypatch):
    def move_to(device):
        monkeypatch.setattr(checkpoint, "_device", lambda state: device)

    move_to("cuda")
    save(path, 7.0)
    move_to("cpu")
    weights, notice = restore(path)
    assert weights == 0
    assert "from cuda" in notice
    save(path, 3.0)
    for device, expected in ("cuda", 7), ("cpu", 3):
        move_to(device)
        assert restore(path) == (expected, None)
    Checkpoint(path, PRIORS).discard()
    assert not list(path.parent.iterdir())
