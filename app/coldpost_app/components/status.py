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
    # One parameter, as the browser takes in the changes of two in any order.
    request = param.Dict({"number": 0, "delay": 50}, doc="Each change makes the browser ask once, `delay` ms later.")

    _esm = "status.js"

    def __init__(self, on_poll: Callable[[], None], **params: Any) -> None:
        super().__init__(**params)
        self._on_poll, self._asking = on_poll, False

    def poll_in(self, delay: int) -> None:
        if not self._asking or delay < self.request["delay"]:
            self._asking = True
            self.request = {"number": self.request["number"] + 1, "delay": delay}

    def _handle_msg(self, data: Any) -> None:
        self._asking = False
        self._on_poll()
