"""The status line, which is also the page's clock."""

from collections.abc import Callable
from typing import Any

import param
from panel.custom import JSComponent


class Status(JSComponent):
    """The browser asks for each update, and only after it has received the one before.

    So a stalled client is sent nothing, a closed page or notebook leaves no timer behind, and an
    idle page is silent.
    """

    state = param.String()
    fraction = param.Number()
    device = param.String()
    wanted = param.Integer(doc="Each change makes the browser ask once.")
    delay = param.Integer(default=50, doc="Milliseconds before it does.")

    _esm = "status.js"

    def __init__(self, on_poll: Callable[[], None], **params: Any) -> None:
        super().__init__(**params)
        self._on_poll, self._asking = on_poll, False

    def poll_in(self, delay: int) -> None:
        if not self._asking or delay < self.delay:
            self._asking = True
            self.param.update(delay=delay, wanted=self.wanted + 1)

    def _handle_msg(self, data: Any) -> None:
        self._asking = False
        self._on_poll()
