"""A decoder plug-in for pydicom: the JPEG family through imagecodecs."""

from typing import Any

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

from coldpost.images.image import Array
from coldpost.images.raster.jpeg import StreamHeader, read_header

PLUGIN = "coldpost"
SYNTAXES = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *(syntax for syntax in uid.JPEG2000TransferSyntaxes if syntax not in (uid.JPEG2000MC, uid.JPEG2000MCLossless)),
)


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


def _decompressed(stream: bytes, header: StreamHeader, runner: DecodeRunner) -> Array:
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
