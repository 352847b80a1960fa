"""Python, the command line and the page give the same pixels for the same request."""

import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
import torch

import coldpost
from coldpost.images.image import Region
from coldpost.images.series.series import SeriesFile
from coldpost.jobs.codec import Packed
from coldpost.jobs.identity import fingerprint
from coldpost.jobs.request import Request
from coldpost.jobs.saved_priors import key_of
from coldpost.jobs.service import Service
from coldpost.jobs.store import Store
from coldpost.operators import Downsample, FanBeam, Inpaint, Radon
from coldpost.options import ImageOptions, OperatorOptions
from coldpost_app.cli.flags import ImageFlags, TaskFlags
from coldpost_app.state import actions, priors
from coldpost_app.state.fields import FIELDS
from coldpost_app.state.history import Bookmark, reopen
from coldpost_app.state.session import Session
from tests.learning.conftest import collection, quick_prior
from tests.page.user import User, scene
from tests.support import ct_slice, dicom_path, with_noise

ANGLES = range(0, 360, 12)
MASK = np.pad(np.ones((6, 8), np.uint8), ((20, 22), (12, 20)))
FAN = FanBeam(ANGLES, 200, 400, 1, sense=1)


def use_prior(session, files):
    priors.upload(session, files)
    priors.use(session, key_of(quick_prior()))


UPLOADS = {"reference": actions.upload_reference, "repeat": actions.upload_repeat, "mask": actions.upload_mask}
UPLOADS["learnt"] = use_prior

# The file, the operator, Python's keywords, the flags, and what is done on the page. A name with a suffix is a file.
CASES = {
    "a level under a slope": (
        "ct.dcm",
        None,
        {"noise_level": 9, "noise_correlation": 0.3, "size": 48, "defects": "fill"},
        "--noise-level 9 --noise-correlation 0.3 --size 48 --defects fill",
        {"noise_level": 9, "noise_correlation": 0.3, "size": 48, "defects": "fill"},
    ),
    "a rescaled reference and a region": (
        "ct.dcm",
        None,
        {"reference": "hu.npy", "reference_units": "rescaled", "size": 64, "region": (8, 4, 32, 40)},
        "--reference hu.npy --reference-units rescaled --size 64 --region 8,4,32,40",
        {"reference": "hu.npy", "size": 64, "region": "8,4,32,40"},
    ),
    "a repeat at a working size": (
        "a.npy",
        None,
        {"noise_from": "b.npy", "size": 32},
        "--noise-from b.npy --size 32",
        {"noise_from": "repeat", "repeat": "b.npy", "size": 32},
    ),
    "simulated noise and a flat region": (
        "a.npy",
        None,
        {"add_noise": 0.05, "noise_from": (26, 0, 20, 40), "seed": 3},
        "--add-noise 0.05 --noise-from 26,0,20,40 --seed 3",
        {"mode": "simulated", "add_noise": 0.05, "noise_from": "flat", "flat": "26,0,20,40", "seed": 3},
    ),
    "a learnt prior and a region": (
        "lattice.npy",
        None,
        {"prior": "prior.npz", "region": (8, 4, 96, 100)},
        "--prior prior.npz --region 8,4,96,100",
        {"learnt": "prior.npz", "region": "8,4,96,100"},
    ),
    "holes": ("a.npy", Inpaint(MASK), {}, "--mask mask.npy", {"task": "inpaint", "mask": "mask.npy"}),
    "a blurred enlargement": (
        "a.npy",
        Downsample(2, 0.7),
        {},
        "--factor 2 --blur 0.7",
        {"task": "enlarge", "blur": 0.7},
    ),
    "a simulated scan": (
        "a.npy",
        Radon(ANGLES, 22.5),
        {"add_noise": 0.01},
        "--angles 0:360:12 --centre 22.5 --add-noise 0.01",
        {"mode": "simulated", "task": "ct", "angles": "0:360:12", "centre": 22.5, "add_noise": 0.01},
    ),
    "a fan with a repair left out": (
        "fan.npy",
        FanBeam(ANGLES, 200, 400, 1, skip=["air", "rings"]),
        {},
        "--angles 0:360:12 --fan 200,400,1 --skip rings,air",
        {"task": "ct", "angles": "0:360:12", "fan": "200,400,1", "skip": "air, rings"},
    ),
    "an unmended fan in the other sense": (
        "fan.npy",
        FanBeam(ANGLES, 200, 400, 1, sense=-1, mend=False),
        {},
        "--angles 0:360:12 --fan 200,400,1 --sense -1 --no-mend",
        {"task": "ct", "angles": "0:360:12", "fan": "200,400,1", "sense": -1, "mend": "no"},
    ),
}


@pytest.fixture
def user(tmp_path, monkeypatch):
    """At a page whose runs are those of the command line too, in a folder with the cases' files."""
    monkeypatch.chdir(tmp_path)
    dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
    dataset.RescaleSlope, dataset.RescaleIntercept = 2, -4000
    dataset.save_as("ct.dcm")
    views = with_noise(FAN(torch.tensor(ct_slice(40))).numpy(), 0.1) + 2
    arrays = {"hu": 2.0 * dataset.pixel_array - 3999, "a": scene(0), "b": scene(1), "mask": MASK, "fan": views}
    arrays["lattice"] = collection(1, first=0)[0]
    for name, array in arrays.items():
        np.save(name, array)
    with closing(Service(Store(None), "cpu")) as service:
        yield User(service)


def at_the_page(user, file, steps):
    user.upload(Path(file).read_bytes(), file)
    for name, value in (steps | {"iterations": 1}).items():
        if name in UPLOADS:
            user.do(UPLOADS[name], [SeriesFile(value, data=Path(value).read_bytes())])
        else:
            user.enter(**{name: value})
    return user.run()


@pytest.mark.parametrize("case", CASES)
def test_the_three_interfaces_give_the_same_pixels(command, user, case):
    file, operator, keywords, flags, steps = CASES[case]
    if "prior" in keywords:
        quick_prior().save(keywords["prior"])
    keywords = {
        name: coldpost.read_image(each) if str(each)[-4:] == ".npy" else each for name, each in keywords.items()
    }
    verb, arguments = ("restore", [operator]) if operator else ("denoise", [])
    expected = getattr(coldpost, verb)(coldpost.read_image(file), *arguments, iterations=1, **keywords)
    assert (expected.prior.name == "learnt") == ("prior" in keywords)

    assert command(verb, file, *flags.split(), "--iterations", 1, "-o", "out").returncode == 0
    (record,) = coldpost.list_runs()
    commanded, paged = coldpost.open_run(record.id), at_the_page(user, file, steps)
    user.do(Session.open, record.id)
    for run in commanded, paged, user.run():  # the last is the command's, run again from the page that it opens
        np.testing.assert_array_equal([run.outcome.mean, run.outcome.std], [expected.mean, expected.std])
        assert run.outcome.score == pytest.approx(expected.score)


def test_every_option_has_its_flag_its_control_and_a_case():
    used = " ".join(case[3] for case in CASES.values()).replace("--no-", "--").replace("-", "_")
    for declared, flags in (ImageOptions, ImageFlags), (OperatorOptions, TaskFlags):
        for name in declared.specs():
            assert (hasattr(flags, name), name in FIELDS, f"__{name}" in used) == (True, True, True)


def test_a_request_can_be_stored():
    noisy, clean = (coldpost.add_noise(scene(0), deviation) for deviation in (0.1, 0.001))
    request = Request(noisy, Inpaint(MASK), clean, Region(26, 0, 20, 40), noise_correlation=0.2)
    stored = Packed.of(request).unpack(Request)
    assert fingerprint(stored.work()) == fingerprint(request.work()) != fingerprint(replace(request, flat=None).work())


def test_a_page_that_stored_its_noise_level_in_the_images_units_opens_with_the_level_that_ran(user):
    service = user.session.service
    run = at_the_page(user, "ct.dcm", {"size": 32, "noise_level": 9})
    setup = json.loads(run.setup.text)
    setup["setup"]["source"]["noise_level"] = 18
    service.job(run.record.id).run = replace(run, setup=replace(run.setup, text=json.dumps(setup)))
    assert service.job(run.record.id).run.setup.unpack(Bookmark).setup.source.noise_level == 18
    assert reopen(service, run.record.id, "")[0].problem.hints.level == 9
