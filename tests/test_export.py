import json
from dataclasses import replace

import numpy as np
import pydicom
import pytest

import coldpost
from coldpost.fitting.presets import PRESETS
from coldpost.images.image import Region
from coldpost.noise.model import add_noise
from tests.support import dicom_path


@pytest.fixture(scope="module")
def image():
    whole = coldpost.read_image(dicom_path("emri_small.dcm"), frame=np.int64(3)).shrunk(48)
    return add_noise(whole, 0.05).cropped(Region(4, 8, 24, 32))


@pytest.fixture(scope="module")
def result(image):
    return coldpost.denoise(image, iterations=1, seed=7)


def test_the_files_say_how_they_were_made(image, result, tmp_path):
    denoised, _, described = coldpost.save_result(replace(result, warnings=("Beware.",)).blended(0.5), image, tmp_path)
    assert denoised.name == "emri_small.frame3.region-4-8-24x32.denoised.dcm"
    facts, prior = json.loads(described.read_text()), PRESETS["fast"].prior.id
    assert [facts["input"][key] for key in ("frame", "region", "size", "added_noise")] == [3, [4, 8, 24, 32], 48, 0.05]
    assert (facts["strength"], facts["warnings"], facts["settings"]["seed"]) == (0.5, ["Beware."], 7)
    assert facts["prior"] == {"name": prior.name, "digest": prior.digest}
    description = pydicom.dcmread(denoised).DerivationDescription
    for fact in "seed 7", "strength 0.5", "size 48", "top 4 left 8", "simulated noise 0.05", prior.digest, "warnings":
        assert fact in description


def test_names_that_are_too_long_are_shortened_and_stay_distinct(image, result, tmp_path):
    for ending in "ab":
        coldpost.save_result(result, replace(image, name="é" * 122 + ending), tmp_path)
    assert len(list(tmp_path.iterdir())) == 6


def test_nothing_is_replaced_unasked(image, result, tmp_path):
    denoised, errors, described = coldpost.save_result(result, image, tmp_path)
    denoised.unlink()
    described.unlink()
    with pytest.raises(coldpost.ColdpostError, match="already exists"):
        coldpost.save_result(result, image, tmp_path)
    assert list(tmp_path.iterdir()) == [errors]


def test_a_restored_dicom_series_is_named_so(tmp_path):
    image = coldpost.read_sample("head").shrunk(32)
    result = coldpost.restore(image, coldpost.operators.Downsample(2), iterations=1)
    assert pydicom.dcmread(coldpost.save_result(result, image, tmp_path)[0]).SeriesDescription.startswith("Restored")
