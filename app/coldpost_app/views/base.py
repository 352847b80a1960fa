"""What every view has: a session to read, and forms that show it."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from html import escape
from importlib.resources import files
from typing import Any, ClassVar

import panel as pn

from coldpost.jobs.run import Run
from coldpost_app.components.form import Control, Form
from coldpost_app.reports import files_of
from coldpost_app.state.fields import FIELDS
from coldpost_app.state.session import Session

STYLESHEET = (files("coldpost_app") / "components" / "style.css").read_text("utf-8")
SOON = 300  # milliseconds


class Text(pn.pane.HTML):
    """Shows any string as it is. Panel's own text panes would run markup in a file name."""

    def __init__(self, text: str = "", style: str = "note", **layout: Any) -> None:
        layout = {"margin": (2, 10), "sizing_mode": "stretch_width"} | layout
        super().__init__(escape(text), css_classes=[style], disable_math=True, **layout)

    def set_text(self, text: str) -> None:
        self.param.update(object=escape(text), visible=bool(text))


class View:
    """Data flows one way: a control calls the session, and `refresh` then copies the session to the page."""

    label: ClassVar[str]

    def __init__(self, session: Session, poll_in: Callable[[int], None]) -> None:
        self.session, self.poll_in = session, poll_in
        self._forms: list[tuple[Form, Callable[[], Iterable[Control]]]] = []
        self.layout = self.build()
        for part in self.layout.select():
            part.stylesheets = [*part.stylesheets, STYLESHEET]

    @property
    def busy_with(self) -> str:
        """What it is working out in the background, for the status line."""
        return ""

    def build(self) -> pn.viewable.Viewable:
        raise NotImplementedError

    def update(self) -> None:
        """Show the session in whatever is not a form."""

    def refresh(self) -> None:
        self.update()
        for form, describe in self._forms:
            controls = list(describe())
            form.set_controls(controls)
            form.visible = bool(controls)

    def form(self, describe: Callable[[], Iterable[Control]], **layout: Any) -> Form:
        form = Form(self._perform, **{"sizing_mode": "stretch_width", "margin": (3, 8)} | layout)
        self._forms.append((form, describe))
        return form

    def fields(self, *names: str, style: str = "half", **looks: Any) -> Iterator[Control]:
        """The controls of those of the setup's fields that apply."""
        session = self.session
        for name in names:
            if (field := FIELDS[name]).applies(session.setup):
                details: dict[str, Any] = {
                    "kind": "select" if field.options else "text",
                    "options": field.options(session.setup) if field.options else {},
                    "help": field.help,
                    "placeholder": field.placeholder,
                    "invalid": name in session.errors,
                    "act": partial(session.enter, name),
                }
                yield Control(label=field.label, text=session.text(name), style=style, **details | looks)

    def downloads(self, run: Callable[[], Run] | None, *labels: str) -> Iterator[Control]:
        """A button for each of a run's files. `run` is called off the event loop."""

        def file(index: int) -> tuple[str, bytes]:
            assert run is not None
            name, content = list(files_of(run()).items())[index]
            return name, content()

        for index, label in enumerate(labels):
            act = partial(self.session.download, partial(file, index))
            yield button(f"↓ {label}", act, run is not None, style="" if index else "right")

    def _perform(self, act: Callable[[str], object], text: str) -> None:
        with self.session.action():
            act(text)


def button(label: str, act: Callable[[], object], enabled: bool = True, **looks: Any) -> Control:
    return Control("button", label, (lambda _: act()) if enabled else None, **looks)


def notes(*texts: str, style: str = "") -> Iterator[Control]:
    return (Control("note", text, style=style) for text in texts if text)


def filling(*parts: Any, share: int = 1, least: int = 0, **layout: Any) -> pn.Row:
    """A row that takes its `share` of the height that is left, and at `least` so many pixels."""
    styles = {"flex": f"{share} 1 0", "min-height": f"{least}px"}
    return pn.Row(*parts, sizing_mode="stretch_both", styles=styles, css_classes=["shrinks"], **layout)


class Fold:
    """A button that shows and hides rare settings."""

    def __init__(self, closed: str, opened: str) -> None:
        self._labels, self.is_open = (f"▸ {closed}", f"▾ {opened}"), False

    def control(self) -> Control:
        def toggle() -> None:
            self.is_open = not self.is_open

        return button(self._labels[self.is_open], toggle, name="fold", style="fold wide")
