"""These need a GPU, and have never run on one."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from coldpost import Settings
from coldpost.fitting import checkpoint, step
from coldpost.fitting.devices import Lane
from coldpost.fitting.posterior import fit
from coldpost.fitting.problem import Problem
from coldpost.networks import enlargement
from coldpost.operators import Downsample, Inpaint, Linear
from coldpost.settings import METHODS
from tests.support import CPU, final

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
    pytest.mark.filterwarnings("error:CUDA graph capture failed"),
    pytest.mark.filterwarnings("error:.*capturable"),
]
GPU = torch.device("cuda", 0)
MINI = Settings("mini", iterations=60)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("preset", ["fast", "untrained", "mini"])
def test_a_replayed_graph_trains_like_eager_steps(small, preset, method, monkeypatch):
    settings = Settings(preset, method, iterations=12)
    captured = final(small, settings, GPU)
    monkeypatch.setattr(step, "capture", lambda update: None)
    assert captured.score == pytest.approx(final(small, settings, GPU).score, abs=0.05)


def test_the_gpu_denoises_as_well_as_the_cpu(small):
    assert final(small, Settings(), GPU).score == pytest.approx(final(small, Settings()).score, abs=0.2)


@pytest.mark.parametrize("preset", ["fast", "untrained"])
@pytest.mark.parametrize("task", ["holes", "enlargement", "scan"])
def test_the_gpu_restores_as_well_as_the_cpu(small, small_scan, preset, task):
    operator = Inpaint(np.eye(*small.shape)) if task == "holes" else Downsample(2, 0.7)
    problem = small_scan if task == "scan" else Problem.simulated(small.reference, 0.02, operator=operator)
    assert final(problem, Settings(preset), GPU).score == pytest.approx(final(problem, Settings(preset)).score, abs=0.4)


@pytest.mark.parametrize("home", [CPU, GPU])
def test_the_users_operator_may_live_on_either_device(small, home):
    blur = torch.ones(64, 64, device=home).tril(1).triu(-1) / 3
    problem = Problem.simulated(small.reference, 0.02, operator=Linear(lambda x: blur @ x @ blur, (64, 64), home))
    assert final(problem, Settings(), GPU).score == pytest.approx(final(problem, Settings()).score, abs=0.4)


def test_threads_capture_and_train_side_by_side(small):
    with ThreadPoolExecutor(4) as pool:
        scores = list(pool.map(lambda _: final(small, Settings(), GPU).score, range(8)))
    assert max(scores) - min(scores) < 0.05


def test_finished_fits_give_their_memory_back_without_the_garbage_collector(small):
    def held_after_a_fit():
        final(small, MINI, GPU)
        return torch.cuda.memory_allocated(GPU), torch.cuda.memory_reserved(GPU)

    held_after_a_fit()
    gc.collect()
    gc.disable()
    try:
        first, *_, last = (held_after_a_fit() for _ in range(10))
    finally:
        gc.enable()
    assert last[0] <= first[0]
    assert last[1] <= first[1] + 4 * 2**20


def test_later_fits_never_get_a_long_runs_stream():
    long_run = Lane(GPU)
    assert long_run.stream not in [Lane(GPU).stream for _ in range(70)]


def test_a_graph_outlives_the_cache_of_its_constants(small):
    snapshots = fit(small, MINI, GPU)
    next(snapshot for snapshot in snapshots if snapshot.progress.step > 5)
    for size in range(2, 40):
        enlargement._operators(size, 2, GPU, torch.float32)
    torch.cuda.empty_cache()
    *_, last = snapshots
    assert last.score == pytest.approx(final(small, MINI, GPU).score, abs=0.1)


def test_a_checkpoint_waits_for_its_own_kind_of_device(small, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_LEAST_INTERVAL", 0)

    def start_on(device):
        opened = checkpoint.Checkpoint(tmp_path / "checkpoint.npz", [])
        monkeypatch.setattr(opened, "save_if_due", lambda *_: None)
        return next(fit(small, MINI, device, checkpoint=opened)).progress.seconds, opened.notice

    saved = next(fit(small, MINI, GPU, checkpoint=checkpoint.Checkpoint(tmp_path / "checkpoint.npz", [])))
    assert "from cuda" in start_on(CPU)[1]
    assert start_on(GPU) == (saved.progress.seconds, None)


@pytest.mark.filterwarnings("always:CUDA graph capture failed")
def test_a_capture_that_breaks_halfway_spoils_neither_its_fit_nor_the_next(small, monkeypatch):
    expected, update = final(small, MINI, GPU).score, step.Step.update

    def reading_back(self):
        update(self)
        self.state()["parameter0"][0].item()  # not allowed during a capture

    with monkeypatch.context() as patch:
        patch.setattr(step.Step, "update", reading_back)
        with pytest.warns(UserWarning, match="capture failed"):
            assert final(small, MINI, GPU).score == pytest.approx(expected, abs=0.1)
    assert final(small, MINI, GPU).score == pytest.approx(expected, abs=0.1)
