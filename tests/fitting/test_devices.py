"""What can be checked of threads, streams and graphs without a GPU."""

import gc
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from coldpost import ColdpostError, Settings
from coldpost.cores import one_thread
from coldpost.fitting import devices, step
from coldpost.fitting.devices import Lane
from coldpost.fitting.loop import Training
from coldpost.fitting.presets import resolve
from coldpost.networks import enlargement
from tests.support import CPU, final


def in_a_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_overlapping_fits_leave_torchs_thread_count_as_it_was():
    before, inside, leave = torch.get_num_threads(), Event(), Event()

    def second():
        with one_thread():
            inside.set()
            leave.wait()
            with one_thread():
                pass
            return torch.get_num_threads()

    torch.set_num_threads(3)
    try:
        with ThreadPoolExecutor(1) as pool:
            with one_thread():
                count = pool.submit(second)
                inside.wait()
            leave.set()
        assert (count.result(), torch.get_num_threads(), in_a_new_thread(torch.get_num_threads)) == (1, 3, 3)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("mode", [torch.inference_mode, torch.no_grad, lambda: torch.autocast("cpu")])
def test_the_callers_mode_does_not_reach_a_fit(small, mode):
    with mode():
        result = final(small, Settings("mini", iterations=2))
    np.testing.assert_array_equal(result.mean, final(small, Settings("mini", iterations=2)).mean)


@pytest.mark.parametrize(
    ("problem", "preset"), [("small", "mini"), ("small_scan", "fast"), ("small_scan", "untrained")]
)
def test_a_finished_fit_is_freed_without_the_garbage_collector(request, problem, preset):
    for _ in range(2):  # the first optimiser imports modules, which keep its frames
        training = Training(request.getfixturevalue(problem), resolve(Settings(preset)), CPU, Event())
        training.advance(1)
    gc.disable()
    try:
        weights, recipe = weakref.ref(training.step._parameters[0]), weakref.ref(training._recipe)
        del training
        assert weights() is recipe() is None
    finally:
        gc.enable()


def test_a_step_keeps_the_constants_that_the_cache_drops(small):
    training = Training(small, resolve(Settings("mini")), CPU, Event())
    training.step()
    held = dict(training.step._constants)
    for size in range(2, 40):
        enlargement._operators(size, 2, CPU, torch.float32)
    training.step()
    assert held
    assert all(training.step._constants[key] is value for key, value in held.items())


def test_no_two_lanes_share_one_of_torchs_streams(monkeypatch):
    numbers, gpu = itertools.cycle(range(32)), torch.device("cuda", 7)
    monkeypatch.setattr(torch.cuda, "Stream", lambda device: SimpleNamespace(cuda_stream=next(numbers)))
    monkeypatch.setitem(devices._streams, gpu, devices._Streams())
    long_run = Lane(gpu)
    assert long_run.stream.cuda_stream not in {Lane(gpu).stream.cuda_stream for _ in range(70)}
    others = [Lane(gpu) for _ in range(31)]
    assert len({lane.stream.cuda_stream for lane in (long_run, *others)}) == 32
    with pytest.raises(ColdpostError, match="more than 32 fits"):
        Lane(gpu)


@pytest.mark.parametrize("failure", [RuntimeError, torch.OutOfMemoryError])
def test_after_a_failed_capture_training_goes_on_and_says_so(small, monkeypatch, failure):
    def refuse():
        raise failure("not now")

    monkeypatch.setattr(torch.cuda, "CUDAGraph", refuse)
    plain, refused = (Training(small, resolve(Settings("mini")), CPU, Event()) for _ in range(2))
    refused.step._until_capture = step._WARM_UP_STEPS
    with pytest.warns(UserWarning, match="capture failed"):
        np.testing.assert_array_equal(refused.advance(5).mean, plain.advance(5).mean)
