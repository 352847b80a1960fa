"""A run as files: self-contained HTML reports, CSV tables, and a denoised image's three files."""

from collections.abc import Sequence
from functools import partial
from html import escape
from importlib.resources import files
from typing import Any

import holoviews as hv
from bokeh.embed import components
from bokeh.layouts import row
from bokeh.resources import Resources

from coldpost.evaluation.comparison import Table
from coldpost.export.runs import Files, pictures_of
from coldpost.figures.cell import table_html
from coldpost.fitting.problem import Problem
from coldpost.fitting.scores import PSNR
from coldpost.images.files import shortened, split_name
from coldpost.jobs.run import Run
from coldpost.jobs.work import Work
from coldpost.operators import Operator
from coldpost.settings import Settings
from coldpost.spreadsheet import csv_of
from coldpost.tuning.search import Search
from coldpost.tuning.study import Study
from coldpost_app import text
from coldpost_app.plots.calibration import calibration_plot
from coldpost_app.plots.curves import CurvePlot, comparison_curves, comparison_level
from coldpost_app.plots.gallery import GALLERY_HELP, Gallery
from coldpost_app.plots.surfaces import LAYERS, LEGEND, SURFACES_HELP, surface_plot
from coldpost_app.wording import Rows


def files_of(run: Run[Any]) -> Files:
    """The files that a run exports; none while it has no outcome."""
    match run.outcome:
        case Study() as study:
            makers = partial(_search_report, run, study), partial(_search_csv, run, study)
        case Table() as table:
            makers = partial(_comparison_report, run, table), partial(_comparison_csv, table)
        case _:
            return pictures_of(run)
    return dict(zip(report_names(run.work), makers, strict=True))


def report_names(work: Work[Any]) -> tuple[str, str]:
    """The file names of the HTML report and the CSV table."""
    stem = shortened(split_name(work.problems[0].image)[0], f".{work.kind}.html")
    return f"{stem}.{work.kind}.html", f"{stem}.{work.kind}.csv"


def _search_report(run: Run[Study], study: Study) -> bytes:
    assert isinstance(run.work, Search)
    sections: list[Any] = [
        warnings_html(study.warnings),
        f"<p><b>{escape(text.best_note(run.work, study))}\n{escape(' '.join(study.verdict()))}</b></p>",
        f"<p>{text.region_note(study)}</p>",
        table_html(*text.trial_rows(study, run.record.state == "running")),
        f"<p>{text.short_fits_note(study)} {SURFACES_HELP}\n{LEGEND}</p>",
    ]
    for step in range(len(study.surfaces)):
        plots = [hv.render(surface_plot(study, step, layer, width=430, height=400), "bokeh") for layer in LAYERS]
        sections += [f"<h2>After step {step}</h2>", row(*plots)]
    return page("Search", run, sections)


def _comparison_report(run: Run[Table], table: Table) -> bytes:
    curves = CurvePlot(sizing_mode="stretch_width", height=380)
    curves.show(
        "PSNR: mean and range over seeds",
        PSNR,
        comparison_curves(table),
        comparison_level(table),
    )
    diagram = hv.render(calibration_plot(table, width=420, height=380), "bokeh")
    problem = run.work.problems[0].cropped
    gallery = Gallery(problem, table, map_rows=2, live=False)
    gallery.show(table, ["Expected error", "True error" if problem.restores else "Total"])
    plots = row(curves.figure, diagram, sizing_mode="stretch_width")
    return page(
        "Comparison",
        run,
        [
            warnings_html(table.warnings),
            table_html(*text.comparison_rows(table)),
            f"<p>{text.comparison_help(problem.restores)}</p>",
            plots,
            f"<p>{GALLERY_HELP}</p>",
            gallery.layout,
        ],
    )


def _search_csv(run: Run[Study], study: Study) -> bytes:
    unfinished = "pending" if run.record.state == "running" else "stopped"
    return _csv(
        [
            {
                "trial": each.number,
                "step": each.step,
                **each.values,
                "state": unfinished if each.state == "pending" else each.state,
                study.score_name: each.score,
                "role": each.role,
                "fit": "short" if each.is_estimate else "full",
            }
            for each in study.trials
        ]
    )


def _comparison_csv(table: Table) -> bytes:
    entries = [
        {"variant": each.label}
        | {name: getattr(each.settings, name) for name in Settings.specs()}
        | {"diverged": each.diverged, **each.measures}
        for each in table.entries
    ]
    return _csv(
        entries
        + [{"variant": label, "final_psnr": each.psnr, "ssim": each.ssim} for label, each in table.peers.items()]
    )


def _csv(rows: list[dict[str, Any]]) -> bytes:
    return csv_of(dict.fromkeys(name for each in rows for name in each), rows).encode(errors="replace")


def warnings_html(warnings: Sequence[str]) -> str:
    style = "border-left: 3px solid #f0b849; padding-left: 10px; color: inherit"
    return "".join(f'<p role="alert" style="{style}">{escape(warning)}</p>' for warning in warnings)


def _input_rows(problems: Sequence[Problem]) -> Rows:
    def cells(problem: Problem) -> list[str]:
        image, hints = problem.image, problem.hints
        given = {
            "level given": hints.level,
            "correlation given": hints.correlation,
            "measured in a flat region": hints.flat,
            "measured from a repeat exposure": hints.repeat,
        }
        origin = ", ".join(name for name, hint in given.items() if hint is not None) or "estimated"
        # Runs of format 1 kept no word of a shrunk copy but its extent, and none of simulated noise.
        is_shrunk = image.extent is not None and image.extent[2:] != image.pixels.shape
        reference = "none" if problem.reference is None else problem.reference.name
        return [
            image.name + (f", frame {image.frame}" if image.frames > 1 else ""),
            "{}x{} px, ".format(*image.pixels.shape) + ("shrunk" if is_shrunk else "full"),
            "whole" if problem.region is None else "top {}, left {}, {}x{} px".format(*problem.region),
            reference if image.added_noise is None else f"simulated noise of {image.added_noise:g} of the range",
            f"{problem.describe_noise()} ({origin})",
        ]

    return Rows(["Image", "Working size", "Region", "Reference", "Noise"], [cells(each) for each in problems])


def _task(operator: Operator) -> str:
    """A paragraph on a restoration's operator."""
    task, _, facts, caution, _ = map(escape, operator.words)
    return f"<p><b>{task}: {facts}.</b> {caution}</p>" if task else ""


def _facts(run: Run[Any]) -> str:
    designs = dict.fromkeys(
        f"Preset {each.preset}, {each.iterations} iterations, seed {each.seed}, defects: {each.defects}."
        for _, each in run.work.fits
    )
    priors = ", ".join(f"{prior.name} {prior.digest}" for prior in run.priors)
    record = run.record
    state = "unfinished" if record.state == "running" else record.state
    origin = f"Prior {priors}. coldpost {record.versions['coldpost']}, run {record.id}, {state}."
    return " ".join([*designs, origin, *record.notices, text.DISCLAIMER])


def page(kind: str, run: Run[Any], sections: list[Any]) -> bytes:
    """`sections` are HTML strings and Bokeh layouts."""
    figures = {str(index): section for index, section in enumerate(sections) if not isinstance(section, str)}
    script, placeholders = components(figures) if figures else ("", dict[str, str]())
    body = "".join(placeholders.get(str(index), section) for index, section in enumerate(sections))
    # render_js would also link the scripts of every Panel model that this process has imported.
    library = "".join(f"<script>{code}</script>" for code in Resources("inline", components=["bokeh"]).js_raw)
    title = escape(f"{kind}: {', '.join(problem.image.name for problem in run.work.problems)}")
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title><link rel="icon" href="data:,">'
        f"<style>{(files(__package__) / 'components' / 'style.css').read_text('utf-8')}</style>"
        f"{library}"
        f'<body class="app report"><h1>{title}</h1><p>{escape(_facts(run))}</p>'
        f"{_task(run.work.problems[0].operator)}{table_html(*_input_rows(run.work.problems))}{body}{script}</body></html>"
    ).encode(errors="replace")
