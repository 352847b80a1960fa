"""The curves of stored runs on one plot, each labelled with what sets it apart."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import NamedTuple

from coldpost.errors import RunError
from coldpost.fitting.presets import label_of
from coldpost.fitting.result import Progress, Result
from coldpost.jobs.job import Job
from coldpost.jobs.record import Record
from coldpost.settings import Settings
from coldpost_app.plots.curves import Curve, changes_in
from coldpost_app.plots.theme import SERIES


class _Trace(NamedTuple):
    """A run without its pictures."""

    record: Record
    settings: Settings
    score_name: str
    progress: Progress


class Overlay:
    def __init__(self, job_of: Callable[[str], Job]) -> None:
        @lru_cache(4 * len(SERIES))
        def trace(run_id: str, stamp: Hashable) -> _Trace | None:
            try:
                run = job_of(run_id).run
            except RunError:  # damaged, or deleted since
                return None
            if not isinstance(result := run.outcome, Result):
                return None
            return _Trace(run.record, result.settings, result.score_name, result.progress)

        self._trace = trace

    def of(self, runs: tuple[tuple[str, Hashable], ...]) -> tuple[str, str, list[Curve]]:
        """A title, the score's name and the curves. Each run's id comes with a stamp that changes when it does."""
        if len(runs) > len(SERIES):
            return f"Tick at most {len(SERIES)} runs to compare their curves.", "", []
        traces = [trace for run in runs if (trace := self._trace(*run))]
        if not traces:
            return "None of these runs has a curve. Only a fit of one image does.", "", []
        if len({trace.score_name for trace in traces}) > 1:
            return "Tick runs that all have a reference, or all have none: their scores differ in kind.", "", []
        facts = [(trace.record.name, *trace.record.particulars) for trace in traces]
        shared = set(facts[0]).intersection(*facts)
        curves = [
            Curve(
                f"{trace.record.id[:6]} " + ", ".join([*(f for f in own if f not in shared), label_of(trace.settings)]),
                [trace.progress],
                colour,
                changes_in(trace.settings),
            )
            for colour, (trace, own) in enumerate(zip(traces, facts, strict=True))
        ]
        lacking = len(runs) - len(traces)
        return (
            "The ticked runs" + (f", but for {lacking} without a curve" if lacking else ""),
            traces[0].score_name,
            curves,
        )
