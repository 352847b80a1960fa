import re
from dataclasses import replace
from importlib.metadata import version

import imagecodecs
import pytest
import torch

from coldpost import operators
from coldpost.fitting import devices
from coldpost.fitting.presets import PRESETS
from coldpost.settings import METHODS
from coldpost_app.cli import device_checks, doctor
from tests.support import CPU

META = torch.device("meta")


def test_a_sound_installation_passes_with_every_preset_method_and_operator(command, monkeypatch):
    monkeypatch.setattr(device_checks, "_STEPS", 2)
    done = command("doctor", "--device", "cpu")
    assert done.returncode == 0, done.stdout
    assert version("torch") in done.stdout
    assert re.search(r"Speed of cpu +ok .* steps a second", done.stdout)
    fits = re.findall(r"Fit on cpu: (\S+), (\S+), (\S+) +ok", done.stdout)
    built_in = set(operators.__all__) - {"Operator", "as_operator"}
    assert [set(column) for column in zip(*fits, strict=True)] == [set(PRESETS), set(METHODS), built_in]


@pytest.mark.parametrize(("offset", "verdict"), [(0, "ok"), (0.01, "FAILED")])
def test_a_device_may_draw_other_random_numbers_but_not_be_wrong(command, monkeypatch, offset, verdict):
    def fit(problem, settings, device, real=device_checks.fit):
        for result in real(problem, replace(settings, seed=7) if device == META else settings, CPU):
            yield replace(result, mean=result.mean + offset) if device == META else result

    name = "Fit on meta: fast, mfvi, Identity"
    monkeypatch.setattr(device_checks, "fit", fit)
    monkeypatch.setattr(doctor, "checks_of", lambda _: {name: device_checks.checks_of([META])[name]})
    assert re.search(rf"{name} +(\S+) .*CPU's result", command("doctor").stdout)[1] == verdict


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that torch cannot use")
def test_a_wrong_decoder_and_an_unusable_gpu_fail(command, monkeypatch):
    for module in doctor, devices:
        monkeypatch.setattr(module, "gpus", lambda: [torch.device("cuda", 0)])
    monkeypatch.setattr(doctor, "checks_of", lambda _: {})
    monkeypatch.setattr(imagecodecs, "jpegls_decode", lambda _: 0)
    done = command("doctor")
    assert done.returncode == 1
    assert re.findall(r"(\S+) +FAILED", done.stdout) == ["JPEG-LS", "cuda:0"]


def test_an_apple_gpu_is_said_to_be_unused(command, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(doctor, "checks_of", lambda _: {})
    done = command("doctor", "--device", "cpu")
    assert (done.returncode, bool(re.search(r"Apple GPU +warning .*CPU", done.stdout))) == (0, True)
