"""The fields that choose the task, and describe its operator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from coldpost.images.scans.angles import parse_angles
from coldpost.images.scans.companions import parse_fan
from coldpost.operators import Radon
from coldpost.operators.repairs import REPAIRS
from coldpost.options import OperatorOptions
from coldpost.settings import BLUR, FACTOR, Spec
from coldpost_app.state.field import Field, option, parse, with_changed
from coldpost_app.state.setup import Setup
from coldpost_app.state.task import KINDS, SIMULATED_ANGLES, Task
from coldpost_app.wording import number

_ROW = Spec("Row", "The row of the projections to reconstruct, from 0.", int, (0, 100_000))
_FACTORS = {str(each): f"{each} ×" for each in range(int(FACTOR.bounds[0]), int(FACTOR.bounds[1]) + 1)}


def _of_kind(kind: str) -> Callable[[Setup], bool]:
    return lambda setup: setup.source.task.kind == kind


def task_option(name: str, **details: Any) -> Field:
    details = {"applies": _of_kind(OperatorOptions.tasks()[name])} | details
    return option("task", name, OperatorOptions.specs()[name], getattr(Task(), name), **details)


def _read_angles(setup: Setup) -> str:
    """The angles as a list, or as first:end:step if they are evenly spaced."""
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
        lambda setup, text: with_changed(setup, "task", kind=parse(Spec("Task", "", str, choices=tuple(KINDS)), text)),
        lambda _: {name: kind.label for name, kind in KINDS.items()},
    ),
    "factor": task_option("factor", options=lambda _: _FACTORS),
    "blur": Field(
        BLUR.label,
        BLUR.help,
        lambda setup: number(setup.source.task.blur or None),
        lambda setup, text: with_changed(setup, "task", blur=parse(BLUR, text or "0")),
        applies=_of_kind("enlarge"),
        placeholder="none",
    ),
    "angles": Field(
        "Angles",
        "In degrees, one for each view: first:end:step, which stops short of the end, or a list such as 0, 30, 75.",
        _read_angles,
        lambda setup, text: with_changed(setup, "task", angles=Radon(parse_angles(text)).angles if text else ()),
        applies=_of_kind("ct"),
        placeholder="not given",
    ),
    "centre": task_option("centre", placeholder="found"),
    "sense": task_option(
        "sense",
        placeholder="found",
        options=lambda _: {"": "Found", "1": "1: source above", "-1": "−1: source below"},
        applies=lambda setup: setup.source.task.kind == "ct" and bool(setup.source.task.fan),
    ),
    "mend": task_option("mend", applies=lambda setup: setup.source.is_sinogram),
    "skip": Field(
        "Skip repairs",
        f"Single repairs to leave out, between commas: {', '.join(REPAIRS)}.",
        lambda setup: ", ".join(setup.source.task.skip),
        lambda setup, text: with_changed(
            setup, "task", skip=Radon(SIMULATED_ANGLES, skip=text.replace(",", " ").split()).skip
        ),
        applies=lambda setup: setup.source.is_sinogram and setup.source.task.mend,
        placeholder="none",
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
        lambda setup, text: with_changed(setup, "task", fan=parse_fan(text) if text else ()),
        applies=_of_kind("ct"),
        placeholder="parallel",
    ),
    "views": Field(
        "Views are",
        "How the file holds the sinogram. scikit-image's radon returns its views as columns.",
        lambda setup: setup.source.task.views,
        lambda setup, text: with_changed(setup, "task", views=text),
        lambda _: {"rows": "Rows", "columns": "Columns"},
        lambda setup: setup.source.is_sinogram and setup.source.raw is None,
    ),
}
