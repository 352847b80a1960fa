"""`coldpost runs`, `runs export`, `runs prune` and `--quota`."""

import json
import shutil

import pytest

import coldpost
from tests.support import ROOT


@pytest.fixture(autouse=True)
def stored(data_dir):
    shutil.copytree(ROOT / "tests" / "jobs" / "commands-1" / "runs", data_dir / "runs")


def states():
    return sorted(record.state for record in coldpost.list_runs())


def test_the_list_shows_true_states_and_the_size(command, data_dir):
    done = command("runs")
    assert done.stdout.count("interrupted") == states().count("running") > 0
    size = sum(path.stat().st_size for path in data_dir.rglob("*") if path.is_file())
    assert f"take {size / 1e6:.3g} MB" in done.stderr


def test_prune_deletes_only_when_told_and_never_what_will_go_on(command):
    before = states()
    assert "nothing to prune" in command("runs", "prune", "--keep", "1GB", "--yes").stderr
    listed = command("runs", "prune", "--keep", "0B")
    assert (listed.returncode, listed.stdout.count("finished"), states()) == (1, before.count("finished"), before)
    assert command("runs", "prune", "--keep", "0B", "--yes").returncode == 0
    assert states() == [state for state in before if state == "running"] != before


def test_a_full_quota_refuses_a_new_run_and_deletes_nothing(command, tmp_path):
    before = states()
    done = command("denoise", "sample:leg", "--size", 32, "-o", tmp_path / "out", "--quota", "1kB")
    assert (done.returncode, states()) == (1, before)
    assert "quota" in done.stderr


def test_a_failed_run_is_exported_with_its_cause(command, data_dir, tmp_path):
    record = next(each for each in coldpost.list_runs() if (each.kind, each.state) == ("denoise", "finished"))
    assert "failed:" not in command("runs", "export", record.id, "-o", tmp_path / "whole").stderr
    path = data_dir / "runs" / record.id / "run.json"
    saved = json.loads(path.read_text())
    saved["record"] |= {"state": "failed", "summary": "No space left on device"}
    path.write_text(json.dumps(saved))
    done = command("runs", "export", record.id, "-o", tmp_path / "failed")
    assert "failed: No space left on device" in done.stderr
    assert list((tmp_path / "failed").iterdir())
