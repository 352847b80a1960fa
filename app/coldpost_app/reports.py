"""A run as files: self-contained HTML reports, CSV tables, and a denoised image's three files."""

import csv
import io
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from html import escape
from importlib.resources import files
from typing import Any

import holoviews as hv
from bokeh.embed import components
from bokeh.layouts import row
from bokeh.resources import Resources

from coldpost import export
from coldpost.evaluation.comparison import Comparison, Table
from coldpost.fitting.problem import PSNR
from coldpost.fitting.result import Result
from coldpost.images.files import split_name
from coldpost.jobs.run import Run
from coldpost.jobs.work import Denoising
from coldpost.tuning.search import Search
from coldpost.tuning.study import Study
from coldpost_app import text
from coldpost_app.plots.calibration import calibration_plot
from coldpost_app.plots.curves import CurvePlot, comparison_curves
from coldpost_app.plots.gallery import GALLERY_HELP, Gallery
from coldpost_app.plots.surfaces import LAYERS, LEGEND, surface_plot

Files = dict[str, Callable[[], bytes]]
"""By file name, a function that makes the content."""


def files_of(run: Run[Any]) -> Files:
    """Empty while the run has no outcome."""
    return {} if run.outcome is None else _FILES[run.work.kind](run, run.outcome)


def _result_files(run: Run[Result], result: Result) -> Files:
    (problem,) = run.work.problems
    image = problem.cropped.image
    return {
        name: partial(export.encode_part, part, result, image, problem.hints)
        for part, name in export.file_names(image).items()
    }


def _search_files(run: Run[Study], study: Study) -> Files:
    return _report_and_table(run, partial(_search_report, run, study), partial(_search_csv, study))


def _comparison_files(run: Run[Table], table: Table) -> Files:
    return _report_and_table(run, partial(_comparison_report, run, table), partial(_comparison_csv, table))


_FILES: dict[str, Callable[[Run[Any], Any], Files]] = {
    Denoising.kind: _result_files,
    Search.kind: _search_files,
    Comparison.kind: _comparison_files,
}


def _report_and_table(run: Run[Any], report: Callable[[], bytes], table: Callable[[], bytes]) -> Files:
    stem = f"{split_name(run.work.problems[0].cropped.image)[0]}.{run.work.kind}"
    return {f"{stem}.html": report, f"{stem}.csv": table}


def _search_report(run: Run[Study], study: Study) -> bytes:
    sections: list[Any] = [_table(text.trial_rows(study)), f"<p>{LEGEND}</p>"]
    for step in range(len(study.surfaces)):
        plots = [hv.render(surface_plot(study, step, layer, width=430, height=400), "bokeh") for layer in LAYERS]
        sections += [f"<h2>After step {step}</h2>", row(*plots)]
    return _page("Search", run, sections)


def _comparison_report(run: Run[Table], table: Table) -> bytes:
    curves = CurvePlot(sizing_mode="stretch_width", height=380)
    curves.show(
        "PSNR: mean and range over seeds",
        PSNR,
        comparison_curves(table),
        ("Best blur", table.peers["Gaussian blur"].psnr),
    )
    diagram = hv.render(calibration_plot(table, width=420, height=380), "bokeh")
    gallery = Gallery(run.work.problems[0].cropped, list(table.by_variant()), map_rows=2, live=False)
    gallery.show(table, ["Expected error", "Total"])
    plots = row(curves.figure, diagram, sizing_mode="stretch_width")
    return _page(
        "Comparison",
        run,
        [
            _table(text.comparison_rows(table)),
            f"<p>{text.COMPARISON_HELP}</p>",
            plots,
            f"<p>{GALLERY_HELP}</p>",
            gallery.layout,
        ],
    )


def _search_csv(study: Study) -> bytes:
    return _csv(
        [
            {"trial": each.number, "step": each.step, **each.values, "state": each.state, study.score_name: each.score}
            for each in study.trials
        ]
    )


def _comparison_csv(table: Table) -> bytes:
    entries = [
        {"variant": each.label, **asdict(each.settings), "diverged": each.diverged, **text.measures(each)}
        for each in table.entries
    ]
    return _csv(
        entries
        + [{"variant": label, "final_psnr": each.psnr, "ssim": each.ssim} for label, each in table.peers.items()]
    )


def _csv(rows: list[dict[str, Any]]) -> bytes:
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(name for each in rows for name in each)))
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue().encode()


def _table(rows: text.Rows) -> str:
    def line(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line(rows.header, 'th')}{''.join(line(cells, 'td') for cells in rows.body)}</table>"


def _page(kind: str, run: Run, sections: list[Any]) -> bytes:
    """`sections` are HTML strings and Bokeh layouts."""
    figures = {str(index): section for index, section in enumerate(sections) if not isinstance(section, str)}
    script, placeholders = components(figures) if figures else ("", dict[str, str]())
    body = "".join(placeholders.get(str(index), section) for index, section in enumerate(sections))
    # render_js would also link the scripts of every Panel model that this process has imported.
    library = "".join(f"<script>{code}</script>" for code in Resources("inline", components=["bokeh"]).js_raw)
    settings = run.work.settings
    title = escape(f"{kind}: {', '.join(problem.image.name for problem in run.work.problems)}")
    facts = (
        f"Preset {settings.preset}, {settings.iterations} iterations. Noise: "
        f"{text.describe_noise(run.work.problems[0])}. "
        f"coldpost {run.record.versions['coldpost']}, run {run.record.id}, {run.record.state}. {text.DISCLAIMER}"
    )
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title><link rel="icon" href="data:,">'
        f"<style>{(files(__package__) / 'components' / 'style.css').read_text('utf-8')}</style>"
        f"{library}"
        f'<body class="app report"><h1>{title}</h1><p>{escape(facts)}</p>'
        f"{body}{script}</body></html>"
    ).encode(errors="replace")
