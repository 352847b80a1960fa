"""A plain table of text, optionally with a checkbox on each row."""

from collections.abc import Callable
from typing import Any

import param
from panel.custom import JSComponent

from coldpost_app.wording import Rows


class TextTable(JSComponent):
    rows = param.Dict(default={"header": [], "body": []})
    pickable = param.Boolean()

    _esm = "table.js"

    def __init__(self, on_pick: Callable[[], None] | None = None, **params: Any) -> None:
        super().__init__(pickable=on_pick is not None, **params)
        self._on_pick = on_pick
        self._picked: list[str] = []

    @property
    def picked(self) -> list[str]:
        """The last cells of the ticked rows."""
        return self._picked

    def set_rows(self, rows: Rows) -> None:
        self.rows = rows._asdict()
        self._picked = [row[-1] for row in rows.body if row[-1] in self._picked]

    def _handle_msg(self, data: Any) -> None:
        self._picked = [row[-1] for row in self.rows["body"] if row[-1] in data]
        if self._on_pick:
            self._on_pick()
