"""What can be checked of threads, streams and graphs without a GPU."""

import gc
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from coldpost import ColdpostError, Settings
from coldpost.cores import one_thread
from coldpost.fitting import devices, step
from coldpost.fitting.devices import Lane, find_device, find_devices
from coldpost.fitting.loop import Training
from coldpost.fitting.presets import resolve
from coldpost.networks import enlargement
from coldpost.operators import Downsample, Linear, Radon
from coldpost.operators.choice import is_capturable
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


def test_a_gpu_that_torch_cannot_use_is_left_out_unless_it_was_asked_for(monkeypatch):
    old, new = torch.device("cuda", 0), torch.device("cuda", 1)

    def ones(*shape, device):
        if device == old:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging")
        return torch.zeros(shape)

    monkeypatch.setattr(torch, "ones", ones)
    for present, name, expected in ([old, new], None, new), ([old, new], "cuda", new), ([old], None, CPU):
        monkeypatch.setattr(devices, "gpus", present.copy)
        with pytest.warns(UserWarning, match="cuda:0: CUDA error: no kernel image .* device. It is left out"):
            assert find_devices(name) == [find_device(name)] == [expected]
    for name in "cuda", "cuda:0":
        with pytest.raises(ColdpostError, match="cannot compute on cuda:0"):
            find_device(name)


def test_fits_compute_in_full_precision_and_leave_the_callers_choice_as_it_was():
    def choices():
        backends = torch.backends
        newer = backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.matmul
        return backends.cudnn.allow_tf32, torch.get_float32_matmul_precision(), *(each.fp32_precision for each in newer)

    torch.set_float32_matmul_precision("medium")
    try:
        before = choices()
        with Lane(CPU).active():
            with Lane(CPU).active():
                pass
            assert choices() == (False, "highest", "ieee", "ieee", "ieee")
        assert choices() == before == (True, "medium", "tf32", "tf32", "bf16")
    finally:
        torch.set_float32_matmul_precision("highest")


def test_only_coldposts_own_operators_are_captured():
    class Theirs(Downsample):
        pass

    del Theirs.kinds["Theirs"]
    operators = Downsample(2), Theirs(2), Linear(torch.neg, (20, 20))
    assert [is_capturable(operator) for operator in operators] == [True, False, False]


def test_the_projector_hands_its_inverse_transform_a_real_signals_spectrum(monkeypatch):
    seen, irfft = [], torch.fft.irfft
    monkeypatch.setattr(torch.fft, "irfft", lambda spectra, size: seen.append(spectra) or irfft(spectra, size))
    Radon(range(0, 180, 9), 15.3)(torch.rand(32, 32, generator=torch.Generator().manual_seed(0)))
    assert not seen[0].imag[:, [0, -1]].any()


def test_a_capture_that_cannot_be_ended_is_the_last_and_its_graph_is_kept(monkeypatch):
    class Graph:
        def capture_begin(self, capture_error_mode):
            pass

        def capture_end(self):
            raise RuntimeError("operation failed due to a previous error during capture")

    def update():
        raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(step, "_broken", [])
    for cause in "not permitted", "An earlier one broke off":
        with pytest.warns(UserWarning, match=cause):
            assert step.capture(update) is None
    assert len(step._broken) == 1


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
    refused.step._awaits_capture = True
    with pytest.warns(UserWarning, match="capture failed"):
        np.testing.assert_array_equal(refused.advance(5).mean, plain.advance(5).mean)


def test_a_lane_selects_its_gpu_before_its_stream_and_waits_for_that_stream(monkeypatch):
    calls, gpu = [], torch.device("cuda", 1)

    @contextmanager
    def selecting(what):
        calls.append(what)
        yield
        calls.append("back")

    stream = SimpleNamespace(cuda_stream=1, synchronize=lambda: calls.append("wait"))
    for name, mock in ("Stream", lambda device: stream), ("device", selecting), ("stream", selecting):
        monkeypatch.setattr(torch.cuda, name, mock)
    monkeypatch.setitem(devices._streams, gpu, devices._Streams())
    with Lane(gpu).active():
        calls.append("work")
    assert calls == [gpu, stream, "work", "wait", "back", "back"]


def test_a_step_is_captured_once_on_a_thread_that_has_warmed_up(small, monkeypatch):
    captures, stepper = [], Training(small, resolve(Settings("mini")), CPU, Event()).step
    monkeypatch.setattr(step, "capture", captures.append)
    stepper._awaits_capture = True
    for _ in range(step._WARM_UP_STEPS):
        stepper()
    in_a_new_thread(stepper)
    assert not captures
    stepper()
    stepper()
    assert len(captures) == 1
