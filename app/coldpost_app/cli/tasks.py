"""From the flags of a task to its operator, and to the data that it made."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from coldpost.errors import ImageError, SettingsError
from coldpost.images.companions import Sinogram, decode_angles, decode_mask, decode_sinogram, parse_angles, parse_fan
from coldpost.images.files import check_bytes, open_frames, opened, stem_of
from coldpost.images.image import from_samples, not_blank
from coldpost.images.projections import is_hdf5, read_row
from coldpost.operators import Downsample, Identity, Inpaint, Operator
from coldpost.operators.fan_beam import scan_of
from coldpost.operators.flat_field import line_integrals
from coldpost_app.cli.flags import TaskFlags


def bundled_sinogram(path: Path, flags: TaskFlags) -> Sinogram | None:
    """That of an `.npz` file or of raw projections, which may come with their angles. None for any other image."""
    is_raw = any(each is not None for each in (flags.flats, flags.darks, flags.row))
    if path.suffix.lower() == ".npz":
        if is_raw:
            raise SettingsError("--flats, --darks and --row go with raw projections, not with an .npz file.")
        return decode_sinogram(_content(path), path.name)
    if not (is_raw or os.path.isdir(path) or is_hdf5(path) or (flags.angles is not None and _is_stack(path))):  # noqa: PTH112
        return None
    index, counts, flats, darks, degrees = read_row(path, flags.row)
    flats, darks = (
        held if given is None else read_row(given, index).projections
        for held, given in ((flats, flags.flats), (darks, flags.darks))
    )
    if flats is not None:
        counts = line_integrals(counts, flats, darks)
    elif darks is not None:
        counts = np.maximum(counts - darks.mean(0), 0)
    name, notice = (
        f"{path.stem if is_hdf5(path) else stem_of(path.resolve().name)}.row{index}.tif",
        f"This is row {index} of the projections.",
    )
    return Sinogram(not_blank(from_samples(counts, name, "tiff", [notice])), degrees)


def _is_stack(path: Path) -> bool:
    with suppress(ImageError), opened(path) as file:  # reading it in earnest will name the cause
        return open_frames(file, path.name).total > 1
    return False


def operator_of(flags: TaskFlags, bundle: Sinogram | None) -> Operator:
    """The flags take the place of what `bundle` holds."""
    is_scan = flags.angles is not None or bundle is not None
    if (flags.mask is not None) + (flags.factor is not None) + is_scan > 1:
        raise SettingsError("Give one task: --mask, --factor, or a sinogram and its angles.")
    if flags.blur is not None and flags.factor is None:
        raise SettingsError("--blur goes with --factor.")
    if (flags.centre, flags.fan) != (None, None) and not is_scan:
        raise SettingsError(f"--{'fan' if flags.centre is None else 'centre'} goes with --angles.")
    if flags.mask is not None:
        return Inpaint(decode_mask(_content(flags.mask), flags.mask.name))
    if flags.factor is not None:
        return Downsample(flags.factor, flags.blur or 0)
    if not is_scan:
        return Identity()
    angles, centre, fan = bundle[1:] if bundle else (None, None, ())
    if flags.angles is not None:
        file = Path(flags.angles)
        is_file = os.path.lexists(file) or file.suffix[1:].isalpha()
        angles = decode_angles(_content(file), file.name) if is_file else parse_angles(flags.angles)
    if angles is None:
        raise SettingsError("The input holds no angles, so give --angles.")
    return scan_of(angles, centre if flags.centre is None else flags.centre, parse_fan(flags.fan) if flags.fan else fan)


def _content(path: Path) -> bytes:
    with opened(path) as file:
        check_bytes(os.fstat(file.fileno()).st_size, path.name)
        return file.read()
