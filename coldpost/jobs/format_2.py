"""The migration of formats 1 and 2, whose results did not know their image's units."""

from dataclasses import replace
from typing import Any, TypeVar

from coldpost.evaluation.comparison import Table
from coldpost.fitting.result import Result
from coldpost.images.display import Display
from coldpost.jobs.run import Run
from coldpost.tuning.study import Study

Outcome = TypeVar("Outcome")


def completed(run: Run[Outcome]) -> Run[Outcome]:
    """Fill in each result's `display`."""

    def filled(outcome: Any) -> Any:
        match outcome:
            case Result():
                canvas = outcome.operator.canvas(run.work.problems[0].cropped.image, outcome.mean)
                return replace(outcome, display=Display.of(canvas))
            case Study():
                return replace(outcome, result=filled(outcome.result))
            case Table():
                entries = (replace(entry, result=filled(entry.result)) for entry in outcome.entries)
                return replace(outcome, entries=tuple(entries))
        return outcome

    return replace(run, outcome=filled(run.outcome))
