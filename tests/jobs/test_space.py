import shutil
import stat
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from coldpost import ColdpostError, Settings
from coldpost.fitting import checkpoint
from coldpost.jobs.space import parse_size, size_text
from coldpost.jobs.store import Store
from coldpost.jobs.work import Denoising
from tests.jobs.conftest import finished
from tests.support import wait_until

QUICK = Settings("mini", iterations=1)


def on_disk(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("run_again", [False, True])
def test_a_data_folder_that_is_deleted_during_a_job_stays_deleted(service, small, data_dir, monkeypatch, run_again):
    monkeypatch.setattr(checkpoint, "_LEAST_INTERVAL", 0)
    job = service.submit(Denoising(small, Settings("mini", iterations=10_000)))
    wait_until(lambda: job.run.outcome)
    data_dir.rename(data_dir.with_name("bin"))
    assert "was deleted" in finished(job).record.summary
    assert (job.run.record.state, data_dir.exists()) == ("failed", False)
    if run_again:
        service.start(job).stop()
        assert finished(job).record.state == "stopped"
        assert stat.S_IMODE((data_dir / "runs").stat().st_mode) == 0o700


def test_a_run_stays_locked_until_its_files_are_gone(service, small, monkeypatch):
    run_id, locked, remove = finished(service.submit(Denoising(small, QUICK))).record.id, [], shutil.rmtree
    monkeypatch.setattr(shutil, "rmtree", lambda path: remove(path) or locked.append(Store().is_claimed(run_id)))
    service.delete(run_id)
    assert (locked, service.store.exists(run_id)) == ([True], False)


def test_a_quota_refuses_new_runs_and_deletes_none(service, small, data_dir):
    first = finished(service.submit(Denoising(small, QUICK)))
    used = on_disk(data_dir)
    assert service.store.usage().used == used
    service.store.quota = int(2.2 * used)
    finished(service.submit(Denoising(small, Settings("mini", iterations=2))))
    with pytest.raises(ColdpostError, match=r"take \S+ MB of \S+ MB, which leaves no room"):
        service.run_command(Denoising(small, QUICK))
    assert len(service.store.scan("")[0]) == 2
    service.delete(first.record.id)
    assert finished(service.run_command(Denoising(small, QUICK))).record.state == "finished"


def test_pruning_names_the_oldest_and_spares_what_will_go_on(service, small, data_dir):
    run, store = finished(service.submit(Denoising(small, QUICK))), service.store
    for days, state in (40, "running"), (30, "finished"), (20, "failed"), (10, "stopped"):
        created = (datetime.now(UTC) - timedelta(days)).isoformat()
        store.claim(str(days)).release()
        store.save(replace(run, record=replace(run.record, id=str(days), created=created, state=state)))
    before = sorted(Path(data_dir).rglob("*"))
    assert [record.id for record in store.prunable(older_than=15)] == ["30", "20"]
    assert [record.id for record in store.prunable(keep=f"{on_disk(data_dir) // 2}B")] == ["30", "20", "10"]
    assert sorted(Path(data_dir).rglob("*")) == before
    for run_id, created in ("20", "yesterday"), ("10", "2001-01-01T00:00"):
        store.save(replace(run, record=replace(run.record, id=run_id, created=created, state="finished")))
    assert [record.id for record in store.prunable(older_than=15)] == ["10", "30"]
    for arguments in {}, {"older_than": -1}, {"keep": "5"}:
        with pytest.raises(ColdpostError):
            store.prunable(**arguments)


def test_sizes_are_read_and_written_in_powers_of_ten(monkeypatch):
    assert [parse_size(text) for text in ("50GB", " 1.5 tb", "0B")] == [50 * 10**9, 15 * 10**11, 0]
    assert [size_text(size) for size in (0, 1_000_000, 72_400_000)] == ["0 bytes", "1 MB", "72.4 MB"]
    monkeypatch.setenv("COLDPOST_QUOTA", "2GB")
    assert str(Store().usage()) == "0 bytes of 2 GB"
