"""An upload of one file or many, in acknowledged chunks of 1 MB, whose size the server itself limits."""

import base64
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import param
from panel.custom import JSComponent

from coldpost.errors import ImageError
from coldpost.images.files import check_bytes
from coldpost.images.series.series import MAX_SLICES, SeriesFile


class Upload(JSComponent):
    label = param.String()

    _esm = "upload.js"

    def __init__(
        self,
        on_files: Callable[[list[SeriesFile]], None],
        action: Callable[[], AbstractContextManager[None]],
        **params: Any,
    ) -> None:
        super().__init__(**params)
        self._on_files, self._action = on_files, action
        self._files: list[SeriesFile] = []
        self._received = bytearray()

    def _handle_msg(self, data: Any) -> None:
        """`data` holds a chunk of the file `index` of `count`, and sizes that the browser only claims."""
        following = None
        with self._action():
            following = self._receive(data, str(data["name"])[-200:], base64.b64decode(data["chunk"]))
        if following is None:
            self._files, self._received = [], bytearray()
        self._send_msg({"next": following})

    def _receive(self, data: Any, name: str, chunk: bytes) -> tuple[int, int] | None:
        """The file and the offset to ask for next, if any."""
        place = data["index"], data["offset"]
        if place == (0, 0):
            self._files, self._received = [], bytearray()
        if place != (len(self._files), len(self._received)):
            raise ImageError(f"The upload of {name} was interrupted; try again.")
        if data["count"] > MAX_SLICES:
            raise ImageError(f"At most {MAX_SLICES:,} files can be uploaded at once.")
        so_far = sum(len(file.data or b"") for file in self._files) + len(self._received) + len(chunk)
        check_bytes(max(data["total"], so_far), name if data["count"] == 1 else "This upload")
        self._received += chunk
        if not (chunk and len(self._received) < data["size"]):
            self._files.append(SeriesFile(name, data=bytes(self._received)))
            self._received = bytearray()
        if len(self._files) < data["count"]:
            return len(self._files), len(self._received)
        self._on_files(self._files)
        return None
