"""A group of plain HTML controls, described afresh at every redraw.

Panel's own widgets would not do: they read "1,5" as 15, drop text that they cannot parse, report a
change later than the click that follows it, and have no download that works from the keyboard.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import param
from panel.custom import JSComponent


@dataclass(frozen=True)
class Control:
    kind: Literal["heading", "note", "button", "text", "select", "radio", "toggles", "slider", "log"]
    label: str
    act: Callable[[str], object] | None = None
    """Gets the control's new text. Without it, the control is disabled."""
    text: str = ""
    options: dict[str, str] = field(default_factory=dict)
    """Each option's label, by its value. A second line explains it."""
    name: str = ""
    """Identifies a control whose label changes."""
    style: str = ""
    """Classes of style.css."""
    help: str = ""
    placeholder: str = ""
    invalid: bool = False
    scale: tuple[float, float, float] | None = None
    """A slider's ends and step; of a logarithmic one, in powers of ten."""
    mark: tuple[float, str] | None = None
    """A place on the scale to point out, and its label."""


class Form(JSComponent):
    # One parameter, as the browser takes in the changes of two in any order.
    state = param.Dict({"heard": 0, "controls": []}, doc="`heard` counts the browser's messages.")

    _esm = "form.js"

    def __init__(self, perform: Callable[[Callable[[str], object], str], None], **params: Any) -> None:
        super().__init__(**params)
        self._perform, self._heard = perform, 0
        self._controls: dict[str, Control] = {}

    def set_controls(self, controls: Iterable[Control]) -> None:
        self._controls = {each.name or each.label: each for each in controls}
        described = [
            {key: value for key, value in vars(each).items() if value}
            | {"name": name, "act": each.act is not None, "options": list(each.options.items())}
            for name, each in self._controls.items()
        ]
        self.state = {"heard": self._heard, "controls": described}

    def _handle_msg(self, data: Any) -> None:
        self._heard = data["number"]
        control = self._controls.get(data["name"])
        self._perform((control and control.act) or (lambda _: None), str(data["text"]))
