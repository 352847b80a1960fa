"""What every view has: a session to read, and controls that are bound to it."""

import asyncio
import io
from collections.abc import Callable
from html import escape
from importlib.resources import files
from typing import Any, ClassVar

import panel as pn

from coldpost.jobs.store import Run
from coldpost.settings import Spec
from coldpost_app.reports import files_of
from coldpost_app.session import Session

STYLESHEET = (files("coldpost_app") / "components" / "style.css").read_text("utf-8")


class Text(pn.pane.HTML):
    """Shows any string as it is. Panel's own text panes would run markup in a file name."""

    def __init__(self, text: str = "", style: str = "note", **layout: Any) -> None:
        layout = {"margin": (2, 10), "sizing_mode": "stretch_width"} | layout
        super().__init__(escape(text), css_classes=[style], disable_math=True, **layout)

    def set_text(self, text: str) -> None:
        self.param.update(object=escape(text), visible=bool(text))


class View(pn.viewable.Viewer):
    """Data flows one way: a control calls the session, and `refresh` then copies the session to the page."""

    label: ClassVar[str]
    layout: pn.viewable.Viewable

    def __init__(self, session: Session, poll_soon: Callable[[], None]) -> None:
        super().__init__()
        self.session, self.poll_soon = session, poll_soon
        self._bindings: list[tuple[Any, Callable[[], Any]]] = []
        self._refreshing = False
        self.layout = self.build()
        for part in self.layout.select():
            part.stylesheets = [*part.stylesheets, STYLESHEET]

    def __panel__(self) -> pn.viewable.Viewable:
        return self.layout

    def build(self) -> pn.viewable.Viewable:
        raise NotImplementedError

    def update(self) -> None:
        """Show the session's state, beyond the values of bound controls."""

    def refresh(self) -> None:
        self._refreshing = True
        try:
            self.update()
            if self.session.chore is None:  # until then, the controls show what the user asked for
                for control, read in self._bindings:
                    control.value = read()
        finally:
            self._refreshing = False

    def bind(self, control: Any, write: Callable[[Any], object], read: Callable[[], Any] | None = None) -> Any:
        """The user's changes to `control` go to `write`, and it shows what `read` returns."""

        def changed(event: Any) -> None:
            if not self._refreshing:
                with self.session.action():
                    write(event.new)

        control.param.watch(changed, "value")
        if read is not None:
            self._bindings.append((control, read))
        return control

    def button(self, label: str, act: Callable[[], object], **options: Any) -> pn.widgets.Button:
        def clicked(_: Any) -> None:
            with self.session.action():
                act()

        return pn.widgets.Button(label=label, on_click=clicked, **{"margin": 4, "height": 30} | options)


def control_for(spec: Spec, **options: Any) -> Any:
    """A select box or a number field. The session checks the bounds, and says so when one is passed."""
    options = {
        "label": spec.label,
        "description": spec.help,
        "sizing_mode": "stretch_width",
        "margin": (3, 5),
    } | options
    if spec.choices:
        return pn.widgets.Select(options=list(spec.choices), **options)
    return pn.widgets.IntInput(**options) if spec.kind is int else pn.widgets.FloatInput(**options)


class Downloads:
    """One button for each of a run's files. A file is made off the event loop, when it is asked for."""

    def __init__(self, *labels: str) -> None:
        self._run: Run | None = None
        self.buttons = [self._button(label, index) for index, label in enumerate(labels)]

    def offer(self, run: Run | None) -> None:
        self._run, names = run, list(files_of(run)) if run else []
        for index, button in enumerate(self.buttons):
            button.param.update(disabled=not names, filename=names[index] if names else "none")

    def _button(self, label: str, index: int) -> pn.widgets.FileDownload:
        async def content() -> io.BytesIO:
            assert self._run is not None
            return io.BytesIO(await asyncio.to_thread(list(files_of(self._run).values())[index]))

        return pn.widgets.FileDownload(
            callback=content, label=f"↓ {label}", filename="none", margin=4, height=30, align="center"
        )
