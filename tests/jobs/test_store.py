import errno
import json
import os
import shutil
from contextlib import closing
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import coldpost
from coldpost import ColdpostError, Settings
from coldpost.errors import DeviceError
from coldpost.evaluation.comparison import Comparison
from coldpost.fitting.problem import Problem
from coldpost.images.image import Image, Region, as_image
from coldpost.jobs.identity import describe
from coldpost.jobs.saved_settings import SavedSettings
from coldpost.jobs.service import MOST_JOBS_PER_OWNER, Service
from coldpost.jobs.store import Store
from coldpost.jobs.work import Denoising
from coldpost.operators import Downsample, Inpaint, Linear
from coldpost.settings import SearchSettings
from coldpost.tuning.search import Search
from tests.jobs.conftest import finished
from tests.support import wait_until

QUICK = Settings(iterations=2)
ENDLESS = Settings("mini", "dip", iterations=10_000)


def test_each_kind_of_run_opens_as_it_was_stored(service, small):
    part = replace(small, region=Region(8, 4, 32, 48))
    works = Denoising(part, QUICK), Search((small,), QUICK, SearchSettings(steps=0)), Comparison(small, (QUICK,), 1)
    runs = [finished(service.submit(work)) for work in works]
    assert [record.state for record in coldpost.list_runs()] == ["finished"] * 3
    opened = [coldpost.open_run(run.record.id) for run in runs]
    assert [describe(run.work) for run in opened] == [describe(work) for work in works]
    assert opened[0].work.problem.image.header == small.image.header
    assert opened[0].work.problem.cropped.image.pixels.shape == (32, 48)
    np.testing.assert_array_equal(opened[0].outcome.std, runs[0].outcome.std, strict=True)
    assert opened[1].outcome.trials == runs[1].outcome.trials
    np.testing.assert_array_equal(opened[1].outcome.surfaces[0].mean, runs[1].outcome.surfaces[0].mean)
    assert opened[2].outcome.entries[0].scores == runs[2].outcome.entries[0].scores


def test_each_restoration_opens_with_its_operator(service, small, small_scan):
    operators = Inpaint(np.eye(*small.shape)), Downsample(2, 0.5)
    for problem in small_scan, *(Problem.simulated(small.reference, 0.02, operator=each) for each in operators):
        run = finished(service.submit(Denoising(problem, Settings(iterations=1))))
        opened = coldpost.open_run(run.record.id)
        assert describe(opened.work) == describe(run.work)
        assert (opened.record.task, opened.outcome.operator.summary()) == (
            problem.operator.words.task,
            problem.operator.summary(),
        )
        for name in "mean", "std", "classical":
            np.testing.assert_array_equal(getattr(opened.outcome, name), getattr(run.outcome, name), strict=True)
        np.testing.assert_array_equal(opened.outcome.samples(1), run.outcome.samples(1))


def test_a_run_with_the_users_function_says_that_it_cannot_be_stored(service, small):
    problem = Problem.of(as_image(small.image.pixels), operator=Linear(lambda image: 2 * image, small.shape))
    record = finished(service.submit(Denoising(problem, QUICK))).record
    assert record.state == "failed"
    assert "your own function cannot be stored" in record.summary
    assert coldpost.list_runs() == []


def test_owners_are_isolated(service, small):
    job = service.submit(Denoising(small, ENDLESS), "ada")
    run_id = job.run.record.id
    wait_until(lambda: job.run.outcome)
    for _ in ("in progress", "stored"):
        assert service.store.scan("bo")[0] == service.active("bo") == []
        for attempt in (service.job, service.delete):
            with pytest.raises(ColdpostError, match="no such run"):
                attempt(run_id, "bo")
        job.stop()
        assert finished(job).record.state == "stopped"
    service.delete(run_id, "ada")
    assert service.store.scan("ada") == ([], {})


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


def test_a_run_that_does_not_fit_in_memory_is_not_called_damaged(service, small, monkeypatch):
    run_id = finished(service.submit(Denoising(small, QUICK))).record.id
    monkeypatch.setattr(np, "load", lambda *_, **__: np.empty(2**58))
    with pytest.raises(DeviceError, match=r"^The computer ran out of memory"):  # after a RunError it would be replaced
        service.store.open(run_id)


def test_a_damaged_or_newer_run_is_reported_beside_the_rest(service, small):
    good, broken, newer = (finished(service.submit(Denoising(small, QUICK))).record.id for _ in range(3))
    (service.store.folder(broken) / "run.json").write_text("{")
    (service.store.folder(newer) / "run.json").write_text(json.dumps({"format": 5}))
    records, damaged = service.store.scan("")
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
    assert service.store.scan("") == ([earlier.record], {})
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
    name, saved = "../<b>Thorax é</b>", SavedSettings(data_dir, "ada")
    saved.save(name, QUICK)
    assert (saved.load(name), saved.names(), saved.caveat(name)) == (QUICK, [name], None)
    for attempt in (SavedSettings(data_dir, "bo").load, SavedSettings(data_dir, "bo").delete):
        with pytest.raises(ColdpostError, match="No settings are saved"):
            attempt(name)
    saved.delete(name)
    assert saved.names() == []


@pytest.mark.parametrize("part", [(), ("record",), ("work", "problem"), ("work", "problem", "noise"), ("outcome",)])
def test_an_unknown_key_is_refused_and_the_run_is_left_alone(service, small, part):
    path = service.store.folder(finished(service.run_command(Denoising(small, QUICK))).record.id) / "run.json"
    data = json.loads(path.read_bytes())
    reduce(getitem, part, data)["wavelength"] = "short"
    path.write_text(json.dumps(data))
    with closing(Service(Store(), "cpu")) as later, pytest.raises(ColdpostError, match="unknown name 'wavelength'"):
        later.run_command(Denoising(small, QUICK))
    assert json.loads(path.read_bytes()) == data


@dataclass(frozen=True)
class OwnSetup:
    image: Image
    file: bytes
    region: Region | None
    settings: Settings


def test_a_run_keeps_its_submitters_setup(service, small):
    setup = OwnSetup(replace(small.reference, frame=np.int64(2)), b"\0file", Region(1, 2, 16, 16), ENDLESS)
    run = finished(service.submit(Denoising(small, QUICK), setup=setup))
    for each in run, coldpost.open_run(run.record.id):
        assert describe(each.setup.unpack(OwnSetup)) == describe(setup)


def test_a_scan_reads_each_run_once_and_misses_no_change(service, small, monkeypatch):
    first, second = (finished(service.submit(Denoising(small, QUICK))) for _ in range(2))
    service.store.save(replace(second, record=replace(second.record, state="stopped")))
    reader, reads, record = Store(), [], Store.record
    monkeypatch.setattr(Store, "record", lambda self, run_id: reads.append(run_id) or record(self, run_id))
    os.utime(reader.root / "runs", (0, 0))
    for _ in range(3):
        assert [each.state for each in reader.scan()[0]] == ["stopped", "finished"]
    assert len(reads) == 2
    service.store.save(second)
    assert reader.scan()[0] == [second.record, first.record]
    service.delete(first.record.id)
    assert reader.scan() == ([second.record], {})
    assert len(reads) == 3


def test_the_states_in_a_list_are_true(service, small):
    jobs = [service.submit(Comparison(small, (ENDLESS,), 8))]
    wait_until(lambda: sum(bool(task.device) for task in service.local._tasks) == service.local.capacity)
    second = service.submit(Denoising(small, ENDLESS))
    wait_until(lambda: second.fraction and jobs[0].fraction)
    jobs.append(service.submit(Denoising(small, ENDLESS)))
    wait_until(lambda: [service.status(job.run.record).state for job in jobs] == ["running", "queued"])
    assert service.status(jobs[0].run.record).fraction > 0
    with closing(Service(Store(), "cpu")) as other:
        assert other.status(jobs[0].run.record).state == "running"
        service.close()
        assert {other.status(record).state for record in other.store.scan("")[0]} == {"interrupted"}


def test_a_damaged_folder_can_be_deleted_by_whoever_may_own_it(service, small):
    hers = finished(service.submit(Denoising(small, QUICK), "ada")).record.id
    (service.store.folder(hers) / "run.json").write_text(json.dumps({"format": 3, "record": {"owner": "ada"}}))
    (service.store.root / "runs" / "a+b #1" / "inner").mkdir(parents=True)
    assert list(service.store.scan("bo")[1]) == ["a+b #1"]
    with pytest.raises(ColdpostError, match="no such run"):
        service.delete(hers, "bo")
    for run_id in service.store.scan("ada")[1]:
        service.delete(run_id, "ada")
    assert not list((service.store.root / "runs").iterdir())
