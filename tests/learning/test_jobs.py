import json
from contextlib import closing

import numpy as np
import pydicom

import coldpost
from coldpost.images.series.sample import Sample
from coldpost.jobs.learning_work import Learning
from coldpost.jobs.service import Service
from coldpost.jobs.store import Store
from coldpost.learning.collection import Collection
from coldpost.settings import Settings
from tests.learning.conftest import collection
from tests.support import wait_until
from tests.test_series import write_series


def test_learning_that_was_interrupted_goes_on_to_the_same_prior(monkeypatch):
    monkeypatch.setattr("coldpost.fitting.checkpoint._LEAST_INTERVAL", 0)
    monkeypatch.setattr("coldpost.learning.learner._ROUND", 8)
    images = collection(4)
    work = Learning(Collection.of(Sample.of(images)), Settings(iterations=24))
    with closing(Service(Store(None), "cpu")) as service:
        job = service.submit(work)
        wait_until(lambda: job.fraction > 0)
    assert job.fraction < 1
    seen = []
    with closing(Service(Store(None), "cpu")) as service:
        monkeypatch.setattr(Learning, "milestones", lambda _, prior: seen.append(prior.progress.step) or 0)
        seen.clear()
        service.resume_interrupted()
        (job := service.job(job.run.record.id)).done.wait()
    whole = coldpost.learn(images, iterations=24)
    assert min(seen) > 0
    assert job.run.outcome.progress.scores == whole.progress.scores
    np.testing.assert_array_equal(job.run.outcome.mean, whole.mean)


def test_it_ends_when_the_held_out_images_stop_gaining(monkeypatch):
    monkeypatch.setattr("coldpost.learning.learner._ROUND", 1)
    monkeypatch.setattr("coldpost.learning.learner._GENTLEST", 0)
    steps = []
    prior = coldpost.learn(
        np.random.default_rng(0).normal(size=(4, 64, 64)), progress=lambda p: steps.append(p.progress.step)
    )
    assert (steps, prior.gain) == ([0, 1, 2, 3, 4], 0)


def test_a_dicom_series_goes_through_learn_and_denoise(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_series(tmp_path / "scans", slices=(1000 + 200 * np.array(collection(5))).astype(np.int16))
    learn = "learn", "scans", "-o", "priors/protocol.npz", "--iterations", 40
    said = json.loads(command(*learn, "--json").stdout)
    assert (said["learnt_from"]["images"], said["learnt_from"]["units"], said["gain"] > 0) == (5, "HU", True)
    assert coldpost.list_runs() == []
    with np.load("priors/protocol.npz") as arrays:
        text, header = arrays["coldpost_prior"].item().decode(), pydicom.dcmread("scans/a0.dcm")
    assert not any(
        str(each) in text for each in (header.PatientName, header.PatientID, header.StudyInstanceUID, "a0.dcm")
    )
    assert "already finished" in command(*learn).stderr
    assert "--overwrite" in command(*learn, "--seed", 1).stderr
    assert "ends in .npz" in command("learn", "scans", "-o", "priors").stderr
    assert command("denoise", "scans", "--prior", "priors/protocol.npz", "-o", "out").returncode == 0
    assert json.loads((tmp_path / "out" / "a0.json").read_text())["prior"]["name"] == "learnt"
