"""Against the folder that `write_format_2.py` left."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import coldpost
from coldpost.images.display import Display
from coldpost_app.reports import files_of
from coldpost_app.state.history import reopen

FOLDER = Path(__file__).with_name("format-2")


@pytest.mark.parametrize("record", coldpost.list_runs(FOLDER), ids=lambda record: record.kind)
def test_runs_open_whole_with_their_page_and_their_files(record, data_dir, service):
    shutil.copytree(FOLDER, data_dir, dirs_exist_ok=True)
    stored = json.loads((FOLDER / "runs" / record.id / "run.json").read_bytes())
    setup, history, _ = reopen(service, record.id, "")
    run = history.latest(setup, record.kind)[1].run
    assert (stored["format"], run.fraction, setup.settings.iterations) == (2, 1, 3)
    assert all(make() for make in files_of(run).values())
    if record.kind == "denoise":
        mean = np.load(FOLDER / "runs" / record.id / "arrays" / stored["outcome"]["mean"])
        np.testing.assert_array_equal(run.outcome.mean, mean)
        assert run.outcome.display == Display.of(run.work.problem.cropped.image)
        with pytest.raises(coldpost.ColdpostError, match="another version"):
            coldpost.denoise(run.work.problem.image, start=run.outcome)
    if record.kind == "tune":
        assert run.outcome.best.score == max(trial["score"] for trial in stored["outcome"]["trials"])
