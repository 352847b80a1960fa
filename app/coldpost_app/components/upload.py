"""A file upload in acknowledged chunks of 1 MB, whose size the server itself limits."""

import base64
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import param
from panel.custom import JSComponent

from coldpost.errors import ImageError
from coldpost.images.files import check_bytes


class Upload(JSComponent):
    label = param.String()

    _esm = "upload.js"

    def __init__(
        self, on_file: Callable[[bytes, str], None], action: Callable[[], AbstractContextManager[None]], **params: Any
    ) -> None:
        super().__init__(**params)
        self._on_file, self._action = on_file, action
        self._received = bytearray()

    def _handle_msg(self, data: Any) -> None:
        following = None
        with self._action():
            following = self._receive(
                str(data["name"])[-200:], data["size"], data["offset"], base64.b64decode(data["chunk"])
            )
        if following is None:
            self._received = bytearray()
        self._send_msg({"next": following})

    def _receive(self, name: str, size: int, offset: int, chunk: bytes) -> int | None:
        """The offset to ask for next, if any. `size` is only the browser's claim, so bytes are counted too."""
        if offset == 0:
            self._received = bytearray()
        if offset != len(self._received):
            raise ImageError(f"The upload of {name} was interrupted; try again.")
        check_bytes(max(size, offset + len(chunk)), name)
        self._received += chunk
        if chunk and len(self._received) < size:
            return len(self._received)
        self._on_file(bytes(self._received), name)
        return None
