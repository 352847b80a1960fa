"""What a JPEG, JPEG-LS or JPEG 2000 stream says of itself."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_APP1, _SCAN, _SIZE, _CODING_STYLE, _TILE = 0xE1, 0xDA, 0x51, 0x52, 0x90
_CODESTREAM = b"\xff\x4f\xff\x51"


class StreamHeader(NamedTuple):
    bits: int
    shape: tuple[int, int]
    lossy: bool
    """Whether its transform loses information. A stream can also lose some in other ways."""
    complete: bool
    """Whether it has its end marker. The decoders fill in what is missing without a word."""
    exif: bytes


def read_header(stream: bytes) -> StreamHeader:
    """Parse the header of a JPEG, JPEG-LS or JPEG 2000 stream. Anything may follow its end marker."""
    bits = rows = columns = 0
    lossy, exif = False, b""
    for marker, content, end in _segments(stream):
        if marker in _FRAME_MARKERS:
            bits, rows, columns = struct.unpack_from(">BHH", content)
            lossy = marker & 3 != 3
        elif marker == _SIZE:
            right, bottom, left, top = struct.unpack_from(">4I", content, 2)
            bits, rows, columns = (content[36] & 0x7F) + 1, bottom - top, right - left
        elif marker == _CODING_STYLE:
            lossy = content[9] == 0  # the 9/7 wavelet
        elif marker == _APP1 and content.startswith(b"Exif"):
            exif = content
        elif marker in (_SCAN, _TILE):
            return StreamHeader(bits, (rows, columns), lossy, stream.find(b"\xff\xd9", end) >= 0, exif)
    raise ValueError("the stream has no pixels")


def _segments(stream: bytes) -> Iterator[tuple[int, bytes, int]]:
    """Each marker after the first, its content, and where that ends."""
    at = 2 if stream.startswith(b"\xff\xd8") else stream.index(_CODESTREAM) + 2
    while 0 <= (at := stream.find(b"\xff", at)) < len(stream) - 3:
        if (marker := stream[at + 1]) in (0, 0xFF):  # fill bytes
            at += 1
            continue
        start, at = at + 4, at + 2 + int.from_bytes(stream[at + 2 : at + 4])
        yield marker, stream[start:at], at
