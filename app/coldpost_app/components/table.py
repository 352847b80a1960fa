"""A plain table of text, optionally with a checkbox on each row."""

import param
from panel.custom import JSComponent

from coldpost_app.text import Rows


class TextTable(JSComponent):
    rows = param.Dict(default={"header": [], "body": []})
    pickable = param.Boolean()
    picked = param.List(item_type=str, doc="The last cells of the ticked rows.")

    _esm = "table.js"

    def set_rows(self, rows: Rows) -> None:
        self.rows = rows._asdict()
