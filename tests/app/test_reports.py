import csv
import io
import re
from dataclasses import replace

import pytest

from coldpost import Settings, read_sample
from coldpost.evaluation.comparison import Comparison
from coldpost.fitting.problem import Problem
from coldpost.images.image import Region
from coldpost.jobs.record import Record
from coldpost.jobs.run import Run, priors_of
from coldpost.noise.hints import Hints
from coldpost.settings import SearchSettings
from coldpost.tuning.search import Search
from coldpost_app.reports import files_of

SETTINGS = Settings(iterations=1, seed=41)


@pytest.mark.parametrize(
    "make",
    [lambda part: Search((part,), SETTINGS, SearchSettings(steps=0)), lambda part: Comparison(part, (SETTINGS,), 1)],
)
def test_a_report_says_what_was_run_and_what_speaks_against_it(make, scheduler):
    image = replace(read_sample("chest").shrunk(64), name=f"<i>{'x' * 245}.dcm")
    problem = Problem.simulated(image, 0.07, Hints(correlation=0))
    work = make(replace(problem, region=Region(3, 5, 32, 48), noise=replace(problem.noise, doubts=("A <doubt>.",))))
    *_, outcome = work.run(scheduler.runner())
    record = Record("run-id", work.kind, "", "command", "", image.name, "", notices=("It started again.",))
    files = files_of(Run(record, work, outcome, priors_of(work)))
    assert all(len(name.encode()) <= 255 for name in files)
    report, table = (make_file().decode() for make_file in files.values())
    report = re.sub(r"<script.*?</script>", "", report, flags=re.DOTALL)
    for fact in (
        "64x60 px, shrunk",
        "top 3, left 5, 32x48 px",
        "simulated noise of 0.07",
        "correlation given",
        "seed 41",
        priors_of(work)[0].digest,
        "It started again.",
        "A &lt;doubt&gt;.",
        "unfinished",
    ):
        assert fact in report
    assert "<i>" not in report
    assert list(csv.DictReader(io.StringIO(table)))
