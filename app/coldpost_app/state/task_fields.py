"""The fields that choose the task, and describe its operator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from coldpost.images.scans.angles import parse_angles
from coldpost.images.scans.companions import parse_fan
from coldpost.operators import Radon
from coldpost.settings import AXIS, BLUR, FACTOR, Spec
from coldpost_app.state.field import Field, parse
from coldpost_app.state.setup import Setup
from coldpost_app.state.task import KINDS, SIMULATED_ANGLES
from coldpost_app.wording import number

_ROW = Spec("Row", "The row of the projections to reconstruct, from 0.", int, (0, 100_000))


def _with(setup: Setup, **changes: Any) -> Setup:
    return setup.with_task(replace(setup.source.task, **changes))


def _of_kind(kind: str) -> Callable[[Setup], bool]:
    return lambda setup: setup.source.task.kind == kind


def _read_angles(setup: Setup) -> str:
    """As first:end:step if they are evenly spaced."""
    source = setup.source
    angles = source.task.angles or (() if source.is_sinogram else SIMULATED_ANGLES)
    if len(angles) > 2:
        step = (angles[-1] - angles[0]) / (len(angles) - 1)
        if np.allclose(np.diff(angles), step, rtol=1e-4):
            return f"{angles[0]:.6g}:{angles[-1] + step:.6g}:{step:.6g}"
    return ", ".join(f"{angle:.6g}" for angle in angles)


def _write_row(setup: Setup, text: str) -> Setup:
    if (raw := setup.source.raw) is None:
        return setup
    return replace(setup, source=setup.source.of_scan(replace(raw, row=parse(_ROW, text) if text else None)))


TASK_FIELDS = {
    "task": Field(
        "Task",
        "",
        lambda setup: setup.source.task.kind,
        lambda setup, text: _with(setup, kind=parse(Spec("Task", "", str, choices=tuple(KINDS)), text)),
        lambda _: {name: kind.label for name, kind in KINDS.items()},
    ),
    "factor": Field(
        FACTOR.label,
        FACTOR.help,
        lambda setup: str(setup.source.task.factor),
        lambda setup, text: _with(setup, factor=parse(FACTOR, text)),
        lambda _: {str(each): f"{each} ×" for each in range(int(FACTOR.bounds[0]), int(FACTOR.bounds[1]) + 1)},
        _of_kind("enlarge"),
    ),
    "blur": Field(
        BLUR.label,
        BLUR.help,
        lambda setup: number(setup.source.task.blur or None),
        lambda setup, text: _with(setup, blur=parse(BLUR, text or "0")),
        applies=_of_kind("enlarge"),
        placeholder="none",
    ),
    "angles": Field(
        "Angles",
        "In degrees, one for each view: first:end:step, which stops short of the end, or a list such as 0, 30, 75.",
        _read_angles,
        lambda setup, text: _with(setup, angles=Radon(parse_angles(text)).angles if text else ()),
        applies=_of_kind("ct"),
        placeholder="not given",
    ),
    "centre": Field(
        AXIS.label,
        AXIS.help,
        lambda setup: number(setup.source.task.centre),
        lambda setup, text: _with(setup, centre=parse(AXIS, text) if text else None),
        applies=_of_kind("ct"),
        placeholder="found",
    ),
    "row": Field(
        _ROW.label,
        _ROW.help,
        lambda setup: number(setup.source.raw.row if setup.source.raw else None),
        _write_row,
        applies=lambda setup: setup.source.is_sinogram and setup.source.raw is not None,
        placeholder="middle",
    ),
    "fan": Field(
        "Fan beam",
        "Source to axis, source to detector, and a bin's width: in millimetres, between commas.",
        lambda setup: ", ".join(map(number, setup.source.task.fan)),
        lambda setup, text: _with(setup, fan=parse_fan(text) if text else ()),
        applies=_of_kind("ct"),
        placeholder="parallel",
    ),
    "views": Field(
        "Views are",
        "How the file holds the sinogram. scikit-image's radon returns its views as columns.",
        lambda setup: setup.source.task.views,
        lambda setup, text: _with(setup, views=text),
        lambda _: {"rows": "Rows", "columns": "Columns"},
        lambda setup: setup.source.is_sinogram and setup.source.raw is None,
    ),
}
