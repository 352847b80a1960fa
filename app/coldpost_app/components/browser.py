"""What a page asks of the browser itself: a clock, the address, saving files, and keys on pictures."""

import base64
from collections.abc import Callable
from typing import Any

import param
from panel.custom import JSComponent


class Browser(JSComponent):
    """The browser asks for each update, and only after it has received the one before.

    So a stalled client is sent nothing, a closed page or notebook leaves no timer behind, and an
    idle page is silent.
    """

    # One parameter, as the browser takes in the changes of two in any order.
    request = param.Dict({"number": 0, "delay": 50}, doc="Each change makes the browser ask once, `delay` ms later.")
    query = param.String(doc="For the address to hold.")
    has_address = param.Boolean(doc="Whether the address is the page's own, which it is not in a notebook.")

    _esm = "browser.js"

    def __init__(self, on_poll: Callable[[], None], on_navigate: Callable[[str], None], has_address: bool) -> None:
        super().__init__(width=0, height=0, margin=0, has_address=has_address)
        self._on_poll, self._on_navigate, self._asking = on_poll, on_navigate, False

    def poll_in(self, delay: int) -> None:
        if not self._asking or delay < self.request["delay"]:
            self._asking = True
            self.request = {"number": self.request["number"] + 1, "delay": delay}

    def deliver(self, name: str, content: bytes) -> None:
        self._send_msg({"name": name, "content": base64.b64encode(content).decode()})

    def _handle_msg(self, data: Any) -> None:
        if data == "poll":
            self._asking = False
            self._on_poll()
        else:
            self._on_navigate(str(data["query"]))
