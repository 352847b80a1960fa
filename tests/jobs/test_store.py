import errno
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import coldpost
from coldpost import ColdpostError, Settings
from coldpost.evaluation.comparison import Comparison
from coldpost.images.image import Region
from coldpost.jobs.saved_settings import SavedSettings
from coldpost.jobs.service import MOST_JOBS_PER_OWNER, Service
from coldpost.jobs.store import Store, fingerprint
from coldpost.jobs.work import Denoising
from coldpost.settings import SearchSettings
from coldpost.tuning.search import Search
from tests.support import wait_until

QUICK = Settings(iterations=2)
ENDLESS = Settings("mini", "dip", iterations=10_000)


@pytest.fixture
def service(data_dir):
    service = Service(Store(data_dir), "cpu")
    yield service
    service.close()


def finished(job):
    assert job.done.wait(120)
    return job.run


def test_each_kind_of_run_opens_as_it_was_stored(service, small):
    part = replace(small, region=Region(8, 4, 32, 48))
    works = Denoising(part, QUICK), Search((small,), QUICK, SearchSettings(steps=0)), Comparison(small, (QUICK,), 1)
    runs = [finished(service.submit(work)) for work in works]
    assert [record.state for record in coldpost.list_runs()] == ["finished"] * 3
    opened = [coldpost.open_run(run.record.id) for run in runs]
    assert [fingerprint(run.work) for run in opened] == [fingerprint(work) for work in works]
    assert opened[0].work.problem.image.header == small.image.header
    assert opened[0].work.problem.cropped.image.pixels.shape == (32, 48)
    np.testing.assert_array_equal(opened[0].outcome.std, runs[0].outcome.std, strict=True)
    assert opened[1].outcome.trials == runs[1].outcome.trials
    np.testing.assert_array_equal(opened[1].outcome.surfaces[0].mean, runs[1].outcome.surfaces[0].mean)
    assert opened[2].outcome.entries[0].scores == runs[2].outcome.entries[0].scores


def test_runs_of_format_1_still_open():
    stored = Path(__file__).with_name("format-1")
    runs = {record.kind: coldpost.open_run(record.id, stored) for record in coldpost.list_runs(stored)}
    assert runs["denoise"].outcome.mean.shape == (16, 16)
    assert runs["denoise"].outcome.settings.temperature == 2e-8
    assert len(runs["tune"].outcome.finished) == 4
    assert runs["compare"].outcome.entries[0].scores.calibration.uce > 0
    assert SavedSettings(stored).load("thorax").temperature == 2e-8


def test_owners_are_isolated(service, small):
    job = service.submit(Denoising(small, ENDLESS), "ada")
    run_id = job.run.record.id
    wait_until(lambda: job.run.outcome)
    for _ in ("in progress", "stored"):
        assert service.records("bo")[0] == service.active("bo") == []
        for attempt in (service.job, service.delete):
            with pytest.raises(ColdpostError, match="no such run"):
                attempt(run_id, "bo")
        job.stop()
        assert finished(job).record.state == "stopped"
    service.delete(run_id, "ada")
    assert service.records("ada") == ([], {})


def test_an_owners_jobs_are_bounded(service, small):
    for _ in range(MOST_JOBS_PER_OWNER):
        service.submit(Denoising(small, ENDLESS), "ada")
    with pytest.raises(ColdpostError, match="jobs in progress"):
        service.submit(Denoising(small, QUICK), "ada")
    assert finished(service.submit(Denoising(small, QUICK), "bo")).record.state == "finished"


@pytest.mark.parametrize("run_id", ["..", "../runs", "/etc", ""])
def test_an_id_cannot_name_a_path(data_dir, run_id):
    (data_dir / "runs").mkdir(parents=True)
    for attempt in (Store(data_dir).open, Store(data_dir).delete):
        with pytest.raises(ColdpostError, match="no such run"):
            attempt(run_id)


def test_a_damaged_or_newer_run_is_reported_beside_the_rest(service, small):
    good, broken, newer = (finished(service.submit(Denoising(small, QUICK))).record.id for _ in range(3))
    (service.store.folder(broken) / "run.json").write_text("{")
    (service.store.folder(newer) / "run.json").write_text(json.dumps({"format": 2}))
    records, damaged = service.records()
    assert [record.id for record in records] == [good]
    assert "damaged" in damaged[broken]
    assert "newer coldpost" in damaged[newer]


def test_a_full_disk_fails_clearly_and_damages_nothing(service, small, monkeypatch):
    earlier = finished(service.submit(Denoising(small, QUICK)))
    before = sorted(service.store.folder(earlier.record.id).rglob("*"))

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    failed = finished(service.submit(Denoising(small, QUICK))).record
    assert failed.state == "failed"
    assert "No space left on device" in failed.summary
    with pytest.raises(ColdpostError, match="No space left"):
        service.store.save(replace(earlier, outcome=None))
    assert sorted(service.store.folder(earlier.record.id).rglob("*")) == before
    assert service.records() == ([earlier.record], {})
    np.testing.assert_array_equal(service.store.open(earlier.record.id).outcome.mean, earlier.outcome.mean)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.integers(0, 99), st.floats(0, 0.999), st.integers(0, 255), st.sampled_from(["change", "cut", "remove"]))
def test_any_damage_is_a_plain_error_and_never_other_pixels(tmp_path, choice, position, value, damage):
    pristine = Path(__file__).with_name("format-1")
    store = Store(shutil.copytree(pristine, tmp_path / "copy", dirs_exist_ok=True))
    files = [store.folder("denoise") / "run.json"] * 6 + sorted((store.folder("denoise") / "arrays").iterdir())
    path = files[choice % len(files)]
    data, at = path.read_bytes(), int(position * path.stat().st_size)
    path.write_bytes(data[:at] + (bytes([value]) + data[at + 1 :] if damage == "change" else b""))
    if damage == "remove":
        path.unlink()
    assert {"tune", "compare"} <= {record.id for record in store.scan()[0]}
    try:
        opened = store.open("denoise")
    except ColdpostError:
        return
    np.testing.assert_array_equal(opened.outcome.mean, Store(pristine).open("denoise").outcome.mean)


def test_saved_settings_take_any_name_and_belong_to_their_owner(data_dir):
    name = "../<b>Thorax é</b>"
    SavedSettings(data_dir, "ada").save(name, QUICK)
    assert SavedSettings(data_dir, "ada").load(name) == QUICK
    assert SavedSettings(data_dir, "ada").names() == [name]
    with pytest.raises(ColdpostError, match="No settings are saved"):
        SavedSettings(data_dir, "bo").load(name)
