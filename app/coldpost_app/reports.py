"""A run as files: self-contained HTML reports, CSV tables, and a denoised image's three files."""

import io
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from importlib.resources import files
from os.path import commonprefix
from typing import Any
from zipfile import ZipFile

import holoviews as hv
from bokeh.embed import components
from bokeh.layouts import row
from bokeh.resources import Resources

from coldpost.evaluation.comparison import Comparison, Table
from coldpost.export.result import encode_part, file_names
from coldpost.export.series import SeriesFiles
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.fitting.scores import PSNR
from coldpost.images.files import base_name, shortened, split_name, stem_of
from coldpost.images.series.series import Series
from coldpost.jobs.run import Run
from coldpost.jobs.series_result import SeriesResult
from coldpost.jobs.series_work import SeriesDenoising
from coldpost.jobs.work import Denoising, Work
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

_ARCHIVE = ".denoised.zip"

Files = dict[str, Callable[[], bytes]]
"""By file name, a function that makes the content."""


def files_of(run: Run[Any]) -> Files:
    """Empty while the run has no outcome."""
    return {} if run.outcome is None else _FILES[run.work.kind](run, run.outcome)


def _result_files(run: Run[Result], result: Result) -> Files:
    (problem,) = run.work.problems
    image = problem.cropped.image
    return {
        name: partial(encode_part, part, result, image, problem.hints)
        for part, name in file_names(image, result.operator).items()
    }


def _series_files(run: Run[SeriesResult], result: SeriesResult) -> Files:
    return dict(filter(None, [archive_of(run)]))


def archive_of(run: Run[SeriesResult], strength: float = 1.0) -> tuple[str, Callable[[], bytes]] | None:
    """A series' files as one archive: its name, and a function that makes it. None before the first slice is done.

    Of an unfinished series it holds the finished slices, each as if it had been downloaded alone.
    """
    work, result = run.work, run.outcome
    if not isinstance(work, SeriesDenoising) or result is None or not result.done:
        return None
    is_whole = result.done == len(result)
    done = [] if is_whole else list(filter(result.has, range(len(result))))

    def content() -> bytes:
        archive = io.BytesIO()
        with ZipFile(archive, "w") as zipped:
            if is_whole:
                SeriesFiles(result, work.series, strength).archive(zipped)
            for index in done:
                image, blended = work.series[index], result[index].blended(strength)
                image = image.cropped(result.region) if result.region else image
                for part, name in file_names(image).items():  # two files of a series may share a name
                    zipped.writestr(f"{index:04}-{name}", encode_part(part, blended, image, result.hints))
        return archive.getvalue()

    ending = _ARCHIVE if is_whole else f".{len(done)}-of-{len(result)}{_ARCHIVE}"
    return shortened(_shared_stem(work.series), ending) + ending, content


def _shared_stem(series: Series) -> str:
    """A stack's own, or what the names of the slices' files share before their numbers."""
    stems = [stem_of(base_name(file.name)) for file in series.files]
    if len(stems) < 2:
        return stem_of(base_name(series.name))
    shared = commonprefix(stems)  # noqa: RUF071  (of letters, not of folders)
    return f"{shared.rstrip('0123456789._- ') or 'series'}.{len(series)}-slices"


def _search_files(run: Run[Study], study: Study) -> Files:
    return _report_and_table(run, partial(_search_report, run, study), partial(_search_csv, run, study))


def _comparison_files(run: Run[Table], table: Table) -> Files:
    return _report_and_table(run, partial(_comparison_report, run, table), partial(_comparison_csv, table))


_FILES: dict[str, Callable[[Run[Any], Any], Files]] = {
    Denoising.kind: _result_files,
    SeriesDenoising.kind: _series_files,
    Search.kind: _search_files,
    Comparison.kind: _comparison_files,
}


def report_names(work: Work[Any]) -> tuple[str, str]:
    """Of the HTML report and the CSV table."""
    stem = shortened(split_name(work.problems[0].image)[0], f".{work.kind}.html")
    return f"{stem}.{work.kind}.html", f"{stem}.{work.kind}.csv"


def _report_and_table(run: Run[Any], report: Callable[[], bytes], table: Callable[[], bytes]) -> Files:
    return dict(zip(report_names(run.work), (report, table), strict=True))


def _search_report(run: Run[Study], study: Study) -> bytes:
    assert isinstance(run.work, Search)
    sections: list[Any] = [
        warnings_html(study.warnings),
        f"<p><b>{escape(text.best_note(run.work, study))}\n{escape(' '.join(study.verdict()))}</b></p>",
        f"<p>{text.region_note(study)}</p>",
        table_html(text.trial_rows(study, run.record.state == "running")),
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
            table_html(text.comparison_rows(table)),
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


def table_html(rows: Rows) -> str:
    def line(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line(rows.header, 'th')}{''.join(line(cells, 'td') for cells in rows.body)}</table>"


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
    words = map(escape, (operator.task, operator.facts, operator.caution))
    return "<p><b>{}: {}.</b> {}</p>".format(*words) if operator.restores else ""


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
        f"{_task(run.work.problems[0].operator)}{table_html(_input_rows(run.work.problems))}{body}{script}</body></html>"
    ).encode(errors="replace")
