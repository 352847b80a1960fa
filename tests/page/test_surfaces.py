import csv
import io
from dataclasses import replace

import holoviews as hv
import numpy as np
import pytest
from bokeh import palettes

import coldpost
from coldpost.figures.scales import log_ticks
from coldpost.fitting.result import Progress
from coldpost.jobs.record import Record
from coldpost.jobs.run import Run
from coldpost.settings import SearchSettings, Settings
from coldpost.tuning.search import Search
from coldpost.tuning.study import Axis, Study
from coldpost_app.plots.curves import trial_curves
from coldpost_app.plots.surfaces import colour_scale, surface_plot
from coldpost_app.reports import files_of
from coldpost_app.text import trial_rows


@pytest.mark.parametrize(
    ("low", "high"), [(1e-12, 1e-2), (1e-10, 1e-4), (0.03, 30), (0.02, 0.4), (1.1, 2.2), (0.51, 1.02)]
)
def test_any_box_has_a_few_ticks_inside_it(low, high):
    values = log_ticks(low, high)
    assert 1 <= len(values) <= 4
    assert all(low <= value <= high and value == float(f"{value:.0e}") for value in values)


def test_the_colours_span_a_collapse_and_still_tell_the_good_scores_apart():
    scores = np.r_[22, np.linspace(31, 32, 99)]
    colours, (low, high) = colour_scale(scores, palettes.Viridis256)
    assert (low, high) == (22, 32)
    good, best = (palettes.Viridis256.index(colours[int(511 * (each - 22) / 10)]) for each in (31.5, 32))
    assert best - good > 100


def test_after_a_stop_within_a_step_the_marks_the_table_and_the_csv_agree(small):
    search = Search((small,), Settings(), SearchSettings())
    study = Study((Axis("temperature", 1e-8, 1e-4), Axis("prior_scale", 0.01, 1)), "ei", "PSNR (dB)")
    study = study.with_points([(1e-10, 0.1), (1e-6, 0.5)]).tell(0, 31).tell(1, 30).ask().tell(2, 32)
    run = Run(Record("id", "tune", "", "command", "", "a", "", state="stopped"), search, study, ())
    in_csv = [row["state"] for row in csv.DictReader(io.StringIO(list(files_of(run).values())[1]().decode()))]
    assert in_csv == ["finished"] * 3 + ["stopped"] * 3
    assert [row[-1] for row in trial_rows(study).body][2:] == ["best", *in_csv[3:]]
    plot = hv.render(surface_plot(study, 0, "mean"), "bokeh")
    marks = {each.glyph.marker: 10 ** each.data_source.data["temperature"] for each in plot.renderers[1:]}
    assert marks["star"] == pytest.approx([study.trials[2].temperature])
    assert marks["plus"] == pytest.approx([trial.temperature for trial in study.trials[3:]])
    assert plot.x_range.start < -10
    assert "Best: trial 2, MFVI T=" in next(iter(files_of(run).values()))().decode()


def test_a_short_trials_curve_begins_where_its_shared_fit_ends(small):
    study = coldpost.tune(small.image, reference=small.reference, steps=1, iterations=10)
    assert {trial.is_short for trial in study.trials} == {True, False}
    for shared in (trial for trial in study.trials if trial.is_shared):  # as when a resumed search runs them again
        study = study.with_trial(replace(shared, progress=Progress(10, (1, 2), (20, 21))))
    drawn = {curve.label: curve.runs[0] for step in (0, 1) for curve in trial_curves(study, step)}
    for trial in study.trials:
        curve = drawn[f"Trial {trial.number}"]
        assert curve.steps[0] == (10 if trial.is_short else trial.progress.steps[0]) < curve.steps[-1]
        assert (curve.steps[-1], curve.scores[-1]) == (trial.progress.step, trial.progress.scores[-1])
