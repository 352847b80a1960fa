import re
from dataclasses import replace

import imagecodecs
import pytest
import torch

from coldpost_app.cli import doctor


@pytest.fixture(autouse=True)
def short(monkeypatch):
    monkeypatch.setattr(doctor, "_STEPS", 5)


def test_a_sound_installation_passes(command):
    done = command("doctor", "--device", "cpu")
    assert done.returncode == 0
    assert torch.__version__ in done.stdout
    assert re.search(r"Fit on cpu +ok .* steps a second", done.stdout)


def test_a_wrong_decoder_and_a_wrong_device_fail(command, monkeypatch):
    def fit(problem, settings, device, real=doctor.fit):
        for result in real(problem, settings, torch.device("cpu")):
            yield replace(result, mean=result.mean + problem.image.span / 50) if device.type == "meta" else result

    monkeypatch.setattr(doctor, "fit", fit)
    monkeypatch.setattr(doctor, "find_devices", lambda _: [torch.device("meta")])
    monkeypatch.setattr(imagecodecs, "jpegls_decode", lambda _: 0)
    done = command("doctor")
    assert done.returncode == 1
    assert re.findall(r"(\w+ \S+) +FAILED", done.stdout) == ["Decoder JPEG-LS", "on meta"]
