"""Files, processes and waits that several tests need."""

import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from functools import cache
from importlib.resources import files
from pathlib import Path

import argon2
import numpy as np
import pydicom
import pytest
import torch
from scipy import ndimage
from skimage.transform import resize

from benchmarks import devices
from coldpost.fitting.posterior import fit

CPU = torch.device("cpu")
ROOT = Path(__file__).parents[1]
COLDPOST = str(Path(sys.executable).with_name("coldpost"))


def dicom_path(name):
    """One of pydicom's or pydicom-data's own files, with no download."""
    bundled = Path(pydicom.__file__).parent / "data" / "test_files" / name
    return bundled if bundled.exists() else Path(str(files("data_store") / "data" / name))


def dicom_bytes(dataset):
    file = io.BytesIO()
    dataset.save_as(file)
    return file.getvalue()


def ct_slice(side):
    """A real head in [0, 1], with air and all outside its circle at 0."""
    dataset = pydicom.dcmread(dicom_path("693_UNCR.dcm"))
    attenuation = np.maximum(dataset.pixel_array * dataset.RescaleSlope + dataset.RescaleIntercept + 1000.0, 0)
    pixels = resize(attenuation, (side, side)) * (np.hypot(*np.mgrid[:side, :side] - side // 2) < side // 2)
    return pixels / pixels.max()


def with_noise(clean, deviation=0.05, seed=0):
    return clean + np.random.default_rng(seed).normal(0, deviation, clean.shape)


def hardened(views, loss):
    """Line integrals under two equally bright energies, of which the longest loses about the share `loss`."""
    depth = 8 * loss / views.max()
    return -np.log((np.exp(-1.5 * depth * views) + np.exp(-0.5 * depth * views)) / 2) / depth


def textured(picture, seed):
    """With a random texture in a part of it, and a deviation of noise that is fainter than that."""
    rng = np.random.default_rng([seed, 1])
    deviation, strength, share = np.exp(rng.uniform(np.log([0.002, 2, 0.2]), np.log([0.02, 8, 0.7])))
    width, shape = rng.uniform(0.8, 1.6), picture.shape
    field = devices.blurred(shape, 20, rng)
    texture = devices.band_pass(shape, 0.14 / width, rng) if seed % 2 else devices.blurred(shape, width, rng)
    is_textured = field < np.quantile(field, share)
    return ndimage.gaussian_filter(picture, 1) + strength * deviation * texture * is_textured, deviation


def rms(values):
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


def final(problem, settings, device=CPU, **options):
    *_, result = fit(problem, settings, device, **options)
    return result


@cache
def _cheap_hash(password):
    return argon2.PasswordHasher.from_parameters(argon2.profiles.CHEAPEST).hash(password)


def users_json(**passwords):
    """The text of a users file. One password always gives one hash, and what is no password stays as it is."""
    entries = {name: _cheap_hash(word) if word and isinstance(word, str) else word for name, word in passwords.items()}
    return json.dumps(entries, ensure_ascii=False)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.03)
    return value


def program(name):
    """Its path. Without it the test is skipped, except in CI, which installs it."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
    return path


class Server:
    """A real process that prints a loopback URL."""

    def __init__(self, command, log, pattern=r"running at:? (http\S+)", **options):
        self.log = Path(log)
        with self.log.open("w") as file:
            self.process = subprocess.Popen(
                [str(part) for part in command], stdout=file, stderr=subprocess.STDOUT, **options
            )

        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        try:
            self.url = wait_until(announced)[1]
        except AssertionError:
            self.process.kill()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
