"""`coldpost restore --row FIRST:STOP`: a slice for each row, about one axis, as one stack."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from coldpost.atomic import check_writable, holding, refuse_to_overwrite
from coldpost.errors import RunError
from coldpost.export.result import derivation, describe
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.images.image import Image
from coldpost.images.saving.writing import write_map
from coldpost.jobs.service import Service
from coldpost.jobs.work import Denoising
from coldpost.settings import Settings
from coldpost_app.cli.flags import TaskFlags
from coldpost_app.cli.restoring import finished
from coldpost_app.cli.studies import warn
from coldpost_app.cli.terminal import say

_JUDGED_ROWS = 5


def restore_rows(
    service: Service,
    problem_of: Callable[[TaskFlags], Problem],
    task: TaskFlags,
    rows: range,
    settings: Settings,
    output: Path,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Each slice is a stored run until the stack is written, so the same command continues."""
    check_writable(output)
    judged = [
        problem_of(replace(task, row=str(row))) for row in (*rows[: -1 : len(rows) // _JUDGED_ROWS + 1], rows[-1])
    ]
    stem = f"{judged[0].image.name.rpartition('.row')[0]}.rows{rows[0]}-{rows[-1]}.restored"
    paths = [output / f"{stem}{suffix}" for suffix in (".tif", ".std.tif", ".json")]
    refuse_to_overwrite([] if overwrite else paths)
    if task.centre is None:
        task = replace(task, centre=(centre := _shared_axis(judged)))
        say(f"All rows take the axis to fall on bin {centre:g}.")
    works = (Denoising(problem_of(replace(task, row=str(row))), settings) for row in rows)
    runs = [finished(service, work, overwrite).record.id for work in works]

    def slices() -> Iterator[tuple[Result, Image]]:
        return ((run.outcome, run.work.problems[0].image) for run in map(service.store.open, runs) if run.outcome)

    def write(name: str, file: BinaryIO) -> None:
        result, data = next(slices())
        canvas = replace(result.operator.canvas(data, result.mean), frames=len(rows))
        write_map(file, (getattr(each, name) for each, _ in slices()), canvas, derivation(result, data), is_stack=True)

    described = [describe(*each) for each in slices()]
    contents = partial(write, "mean"), partial(write, "std"), json.dumps({"slices": described}, indent=2).encode()
    with holding(output) as held:
        refuse_to_overwrite([] if overwrite else paths)
        held.write({path.name: content for path, content in zip(paths, contents, strict=True)})  # type: ignore[misc]
    say(f"Wrote {paths[0]}")
    warn([f"Row {row}: {warning}" for row, each in zip(rows, described, strict=True) for warning in each["warnings"]])
    for run in runs:
        with suppress(RunError):  # it would only be a second copy
            service.delete(run)
    if as_json:
        print(json.dumps({"slices": described}))


def _shared_axis(rows: list[Problem]) -> float:
    """Each row counts by its signal over its noise, as those above and below the object show no axis."""
    centres = [each.operator.arguments()["centre"] for each in rows]
    weights = [np.var(each.inversion.data.values) for each in rows]
    return float(np.quantile(centres, 0.5, weights=weights, method="inverted_cdf"))
