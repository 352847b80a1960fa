"""The tools that paint an inpainting's holes on its input."""

from collections.abc import Iterator
from functools import partial

from coldpost.settings import Spec
from coldpost_app.components.form import Control
from coldpost_app.plots.brush import Brush
from coldpost_app.plots.pictures import Picture
from coldpost_app.state import actions
from coldpost_app.state.field import parse
from coldpost_app.state.session import Session
from coldpost_app.state.task import CLEAR, Stroke, Task
from coldpost_app.views.base import button

_WIDTH = Spec("Brush", "Its width, in pixels at the working size.", int, (1, 64))


class Painting:
    def __init__(self, session: Session, picture: Picture) -> None:
        self._session, self._width, self._erases = session, 8, False
        self._brush = Brush(picture, self._stroked)

    @property
    def is_on(self) -> bool:
        return self._session.drawing == "mask"

    def update(self) -> None:
        self._brush.show(self._width if self.is_on else None, self._erases)

    def switch(self) -> Control:
        def toggle() -> None:
            self._session.drawing, self._erases = None if self.is_on else "mask", False

        return button("Done painting" if self.is_on else "Paint holes", toggle, name="paint")

    def tools(self) -> Iterator[Control]:
        session, task = self._session, self._session.setup.source.task
        change, tool = partial(actions.change_task, session), "erase" if self._erases else "paint"
        yield Control("radio", "Tool", self._choose, tool, {"paint": "Paint", "erase": "Erase"})
        yield Control(
            "slider", _WIDTH.label, self._widen, str(self._width), help=_WIDTH.help, scale=(*_WIDTH.bounds, 1)
        )
        yield button("Undo", partial(change, Task.undone), bool(task.strokes))
        yield button("Clear", partial(change, lambda it: it.painted(CLEAR)), not task.is_unpainted)
        yield Control("note", "Drag over what is missing. Scroll to zoom.", style="plain grows")

    def _choose(self, tool: str) -> None:
        self._erases = tool == "erase"

    def _widen(self, text: str) -> None:
        self._width = parse(_WIDTH, text)

    def _stroked(self, points: list[list[float]]) -> None:
        session, message = self._session, self._session.message
        with session.action():
            if message and not message.is_error:  # without it the picture would move, and lose its zoom
                session.message = message
            side = max(session.setup.source.image.pixels.shape)
            stroke = Stroke(tuple((x / side, y / side) for x, y in points), self._width / side, self._erases)
            actions.change_task(session, lambda task: task.painted(stroke))
