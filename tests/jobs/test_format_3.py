"""Against the folder that `write_format_3.py` left."""

import json
import shutil
from pathlib import Path

import numpy as np

import coldpost
from coldpost.jobs.store import Store
from coldpost_app.reports import files_of

FOLDER = Path(__file__).with_name("format-3")


def test_a_run_opens_whole_and_is_saved_as_format_4(data_dir):
    shutil.copytree(FOLDER, data_dir, dirs_exist_ok=True)
    (path,), store = data_dir.glob("runs/*/run.json"), Store(data_dir)
    stored, run = json.loads(path.read_bytes()), store.open(path.parent.name)
    said = run.outcome.warnings + run.outcome.notices
    assert stored["format"] == 3
    assert list(said) == stored["outcome"]["warnings"] + stored["outcome"]["notices"]
    assert {each.code for each in said} == {"uncoded"}
    np.testing.assert_array_equal(run.outcome.mean, np.load(path.parent / "arrays" / stored["outcome"]["mean"]))
    assert all(make() for make in files_of(run).values())

    store.save(run.noting(coldpost.Notice("restarted", "It started again.")))
    assert json.loads(path.read_bytes())["format"] == 4
    again = store.open(run.record.id)
    assert again.outcome.warnings == run.outcome.warnings
    assert [each.code for each in again.record.notices] == ["restarted"]


def test_a_series_lists_each_kind_of_bare_sentence_once():
    result = coldpost.denoise_series(np.random.default_rng(0).normal(100, 5, (2, 24, 24)), iterations=1)
    for index, warnings in enumerate([["It is 2.5 times."], ["It is 3 times.", "It is odd."]]):
        result.nameless.write_mark(index, json.dumps({"warnings": warnings}).encode())
    assert result.warnings == ("Slices 0, 1: It is 2.5 times.", "Slice 1: It is odd.")
