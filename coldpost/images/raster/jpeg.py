"""The JPEG family through imagecodecs: what a stream says of itself, and a decoder plug-in for pydicom."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

from coldpost.images.image import Array

PLUGIN = "coldpost"
SYNTAXES = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *(syntax for syntax in uid.JPEG2000TransferSyntaxes if syntax not in (uid.JPEG2000MC, uid.JPEG2000MCLossless)),
)

_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_APP1, _SCAN, _SIZE, _CODING_STYLE, _TILE = 0xE1, 0xDA, 0x51, 0x52, 0x90
_CODESTREAM = b"\xff\x4f\xff\x51"


class Header(NamedTuple):
    bits: int
    shape: tuple[int, int]
    lossy: bool
    """Whether its transform loses information. A stream can also lose some in other ways."""
    complete: bool
    """Whether it has its end marker. The decoders fill in what is missing without a word."""
    exif: bytes


def read_header(stream: bytes) -> Header:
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
            return Header(bits, (rows, columns), lossy, stream.find(b"\xff\xd9", end) >= 0, exif)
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


def is_available(syntax: str) -> bool:
    """Part of pydicom's plug-in interface."""
    return syntax in SYNTAXES


def decode_frame(stream: bytes, runner: DecodeRunner) -> bytes:
    """One frame for pydicom, with its sign restored. It is as wide as the stream, whatever Bits Stored says."""
    header = read_header(stream)
    if header.shape != (runner.rows, runner.columns):
        raise ValueError("the stream is not of the dataset's size")
    samples = _decompressed(stream, header, runner)
    if samples.dtype.kind == "u" or not runner.pixel_representation:  # else it is signed, as it should be
        patterns = samples.view(f"u{samples.itemsize}") & (2**header.bits - 1)
        bits = runner.bits_stored if int(patterns.max()) < 2**runner.bits_stored else header.bits
        if bits > runner.bits_allocated:
            raise ValueError("the stream is deeper than Bits Allocated")
        # Streams often carry signed values as unsigned: shifting up and down restores the sign.
        unused = runner.bits_allocated - bits
        samples = patterns.astype(runner.pixel_dtype) << unused >> unused
    for correction in ("correct_unused_bits", "apply_j2k_sign_correction", "apply_jls_sign_correction"):
        runner.set_option(correction, False)
    runner.set_option("planar_configuration", 0)
    return samples.astype(runner.pixel_dtype).tobytes()


def _decompressed(stream: bytes, header: Header, runner: DecodeRunner) -> Array:
    """The samples, (rows, columns) or (rows, columns, 3), in the colour space that the runner then names."""
    # A buffer of the dataset's size keeps a stream with more components from being decoded.
    buffer: Any = bytearray(runner.rows * runner.columns * runner.samples_per_pixel * 4)
    if runner.transfer_syntax in uid.JPEGTransferSyntaxes:
        if runner.samples_per_pixel == 1:
            return imagecodecs.jpeg8_decode(stream, out=buffer)
        # libjpeg guesses a colour space unless it is told, and cannot convert that of a lossless stream.
        converts = header.lossy and runner.photometric_interpretation.startswith("YBR")
        if converts:
            runner.set_option("photometric_interpretation", "RGB")
        return imagecodecs.jpeg8_decode(
            stream, colorspace="YCbCr" if converts else "RGB", outcolorspace="RGB", out=buffer
        )
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        samples = imagecodecs.jpegls_decode(stream, out=buffer)
    else:
        samples = imagecodecs.jpeg2k_decode(stream, out=buffer)
    return samples if samples.shape[:2] == header.shape else np.moveaxis(samples, 0, -1)


for _syntax in SYNTAXES:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, "decode_frame"))
