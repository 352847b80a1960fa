"""What makes two commands the same: what the user asked for, and nothing that coldpost worked out from it."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from coldpost.fitting.problem import Problem
from coldpost.images.image import Image, digest
from coldpost.jobs.work import Work
from coldpost.operators import Operator

_OF_AN_IMAGE = ("pixels", "padding", "slope", "intercept", "inverted", "name", "frame", "extent", "header")


def fingerprint(work: Work[Any]) -> str:
    """Unchanged by a new field with a default, by a preset's new defaults, a new noise estimate or a new prior."""
    described = [work.kind, describe(work.problems), describe(work.request)]
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:16]


def describe(value: Any) -> Any:
    """`value` as JSON data, without a problem's noise and without any field that is at its default."""
    match value:
        case np.ndarray():
            return digest(value)
        case np.generic():
            return describe(value.item())
        case bytes():
            return hashlib.sha256(value).hexdigest()
        case float() if value.is_integer():
            return int(value)
        case tuple() | list():
            return [describe(each) for each in value]
        case dict():
            return {name: describe(each) for name, each in value.items()}
        case Image():
            return {name: describe(getattr(value, name)) for name in _OF_AN_IMAGE}
        case Operator():
            return [type(value).__name__, describe(value.summary())]
        case _ if is_dataclass(value):
            return _changed_fields(value)
    return value


def _changed_fields(value: Any) -> dict[str, Any]:
    changed = {}
    for field in fields(value):
        if not field.init or (isinstance(value, Problem) and field.name == "noise"):
            continue
        default = field.default_factory() if callable(field.default_factory) else field.default
        if (described := describe(getattr(value, field.name))) != describe(default):
            changed[field.name] = described
    return changed
