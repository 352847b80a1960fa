"""A part of the setup as the text that its control shows, and the way back from text."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from coldpost.errors import SettingsError
from coldpost.fitting.presets import resolve
from coldpost.inference import method_named
from coldpost.settings import METHODS, Spec
from coldpost_app.state.setup import Setup
from coldpost_app.wording import number

METHOD_LABELS = {name: method_named(name).label for name in METHODS}
_CHOICE_LABELS = METHOD_LABELS | {"ei": "EI", "ucb": "UCB"}
_LONGEST_QUOTE = 100  # letters


@dataclass(frozen=True)
class Field:
    label: str
    help: str
    read: Callable[[Setup], str]
    write: Callable[[Setup, str], Setup]
    """Raises an error that names the field by its label."""
    options: Callable[[Setup], dict[str, str]] | None = None
    """Each option's label by its value, with any explanation on a second line. None for a typed field."""
    applies: Callable[[Setup], bool] = field(default=lambda setup: True)
    only_for: str | None = None
    """The one kind of work that reads it, if not all do."""
    placeholder: str = ""

    def shown(self, setup: Setup) -> str:
        """The field's value as a message quotes it."""
        text = self.read(setup)
        shown = (self.options(setup) if self.options else {}).get(text, text or self.placeholder).partition("\n")[0]
        return shown if len(shown) <= _LONGEST_QUOTE else f"{shown[:_LONGEST_QUOTE]}…"


def parse(spec: Spec, text: str) -> Any:
    """A choice as it is, or a number within the bounds."""
    if spec.choices:
        return spec.check(spec.label, text)
    if spec.kind is bool:
        return text == "yes"
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    low, high = spec.bounds
    if low <= value <= high and spec.kind(value) == value:
        return spec.kind(value)
    wanted = f"a {'whole ' * (spec.kind is int)}number from {number(low)} to {number(high)}"
    advice = " Write decimals with a point, and no other separator." * ("," in text)
    raise SettingsError(f"{spec.label} must be {wanted}, not {f'“{text[:40]}”' if text else 'empty'}.{advice}")


def with_changed(setup: Setup, part: str, **changes: Any) -> Setup:
    changed = replace(_part_of(setup, part), **changes)
    return setup.with_task(changed) if part == "task" else replace(setup, **{part: changed})


def _part_of(setup: Setup, part: str) -> Any:
    return setup.source.task if part == "task" else getattr(setup, part)


def declared(part: str, name: str, spec: Spec, **details: Any) -> Field:
    """The attribute `name` of one `part` of the setup. With a placeholder, it may be left empty."""

    def read(setup: Setup) -> str:
        value = getattr(_part_of(setup, part), name)
        if spec.kind is bool:
            return "yes" if value else "no"
        return value if spec.choices else number(value)

    def write(setup: Setup, text: str) -> Setup:
        setup = with_changed(setup, part, **{name: parse(spec, text) if text or "placeholder" not in details else None})
        return replace(setup, settings=resolve(setup.settings, setup.source.task))

    options = {each: _CHOICE_LABELS.get(each, each) for each in (("yes", "no") if spec.kind is bool else spec.choices)}
    return replace(Field(spec.label, spec.help, read, write, (lambda _: options) if options else None), **details)


def option(part: str, name: str, spec: Spec, default: object, **details: Any) -> Field:
    """The control of one of a request's options, as it follows from its declaration alone."""
    return declared(part, name, spec, **({"placeholder": "default"} if default is None else {}) | details)


def choice(part: str, name: str, label: str, help: str, labels: dict[str, str], **details: Any) -> Field:
    spec = Spec(label, help, str, choices=tuple(labels))
    return declared(part, name, spec, **{"options": lambda _: labels} | details)
