"""Against folders that the first release wrote: `format-1` from its dashboard, `commands-1` from its command line."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest

import coldpost
from coldpost import Settings
from coldpost.evaluation.comparison import Comparison
from coldpost.fitting.presets import PRESETS
from coldpost.fitting.problem import Problem
from coldpost.jobs.identity import fingerprint
from coldpost.jobs.saved_settings import SavedSettings
from coldpost.jobs.work import Denoising
from coldpost.networks.priors import PriorId
from coldpost.noise.hints import Hints
from coldpost.settings import SearchSettings
from coldpost.tuning.search import Search
from coldpost_app.reports import files_of
from tests.jobs.conftest import finished
from tests.support import final, wait_until

PAGES, COMMANDS = (Path(__file__).with_name(name) for name in ("format-1", "commands-1"))
CT = coldpost.read_image(COMMANDS / "ct.dcm")
OWN, SIMULATED = Problem.of(CT), Problem.simulated(CT, 0.1)
WORKS = {
    "finished": Denoising(OWN, Settings()),
    "typed level": Denoising(Problem.of(CT, hints=Hints(31.5)), Settings(iterations=40)),
    "checkpoint": Denoising(OWN, Settings("mini", "dip", iterations=20_000)),
    "search": Search((OWN,), Settings(iterations=30), SearchSettings(steps=0)),
    "mini search": Search((SIMULATED,), Settings("mini", iterations=30), SearchSettings(steps=0)),
    "finished comparison": Comparison(SIMULATED, (Settings(method="dip", iterations=30),), 3),
    "comparison": Comparison(SIMULATED, (Settings(method="dip", iterations=30),), 9),
}


@pytest.fixture
def left(data_dir, service, monkeypatch):
    """The stored runs by command, on a machine whose pre-trained weights are certainly not theirs."""
    shutil.copytree(COMMANDS / "runs", data_dir / "runs")
    monkeypatch.setitem(vars(PRESETS["fast"].prior), "id", PriorId("phantoms", "later"))
    runs = {asked(run.work): run for run in (service.store.open(record.id) for record in service.store.scan("")[0])}
    return {name: runs[asked(work)] for name, work in WORKS.items()}


def asked(work):
    return work.kind, work.settings.preset, work.problems[0].hints.level, getattr(work, "seeds", None)


def test_runs_open_whole():
    runs = {record.kind: coldpost.open_run(record.id, PAGES) for record in coldpost.list_runs(PAGES)}
    result, problem = runs["denoise"].outcome, runs["denoise"].work.problem
    assert (result.settings.temperature, result.prior.name) == (2e-8, "phantoms")
    for each in result, runs["compare"].outcome.entries[0].result:
        np.testing.assert_array_equal(each.blended(0).mean, problem.image.pixels[2:18, 2:18])
    assert len(runs["tune"].outcome.finished) == 4
    assert runs["compare"].outcome.entries[0].scores.calibration.uce > 0
    assert SavedSettings(PAGES).load("thorax").temperature == 2e-8


@pytest.mark.parametrize("kind", ["denoise", "tune", "compare"])
def test_runs_export(kind):
    files = files_of(coldpost.open_run(kind, PAGES))
    assert len(files) >= 2
    assert all(make() for make in files.values())


def test_a_search_under_the_earlier_network_of_mini_opens_whole(left):
    run = left["mini search"]
    assert run.is_outdated
    assert (run.priors[0].name, run.work.settings.temperature) == ("small-hourglass", 2.5e-5)
    assert run.outcome.finished
    assert all(make() for make in files_of(run).values())


def test_the_same_command_makes_a_run_of_its_own_and_leaves_the_old_one_whole(service, left, tmp_path):
    old = left["typed level"], left["finished"]
    assert finished(service.run_command(WORKS["typed level"])).record.id == fingerprint(WORKS["typed level"])
    assert [service.store.open(run.record.id).record for run in old] == [run.record for run in old]
    written = coldpost.save_result(old[1].outcome, old[1].work.problem.image, tmp_path)
    np.testing.assert_allclose(pydicom.dcmread(written[0]).pixel_array, old[1].outcome.mean, atol=0.5)
    assert "earlier prior" in SavedSettings(PAGES).caveat("thorax")


def test_a_run_of_other_weights_starts_again_with_the_noise_that_was_typed(service, left):
    run = finished(service.start(service.job(left["typed level"].record.id)))
    assert run.work.problem.noise.deviations == (31.5,)
    assert "started again" in run.record.notices[0]
    np.testing.assert_array_equal(run.outcome.mean, final(run.work.problem, run.work.settings).mean)
    stored = json.loads((service.store.folder(run.record.id) / "run.json").read_bytes())
    assert (stored["format"], stored["priors"]) == (4, [{"name": "phantoms", "digest": "later"}])


def test_a_restart_estimates_the_noise_afresh_and_leaves_the_checkpoint(service, left):
    job = service.job(left["checkpoint"].record.id)
    job.run = replace(job.run, work=job.run.work.on((replace(OWN, noise=replace(OWN.noise, correlation=0.7)),)))
    with np.load(service.store.folder(job.run.record.id) / "checkpoint.npz") as checkpoint:
        seconds = checkpoint["seconds"]
    service.start(job)
    assert job.run.work.problem.noise == OWN.noise
    assert wait_until(lambda: job.run.outcome).progress.seconds != seconds
    assert len(job.run.record.notices) == 1


@pytest.mark.parametrize("name", ["search", "mini search", "comparison"])
def test_fits_of_two_priors_are_never_mixed_and_none_is_lost(service, left, name):
    old = left[name]
    assert old.milestones
    job = service.start(service.job(old.record.id))
    assert job.run.milestones == 0
    job.stop()
    (notice,) = finished(job).record.notices
    kept = service.store.open(notice.removesuffix(".").split()[-1])
    assert (kept.milestones, kept.priors, kept.record.state) == (old.milestones, old.priors, "stopped")
