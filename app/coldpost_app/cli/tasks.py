"""From the flags of a task to its operator, and to the data that it made."""

import os
from pathlib import Path

from coldpost.errors import SettingsError
from coldpost.images.companions import Sinogram, decode_angles, decode_mask, decode_sinogram, parse_angles
from coldpost.images.files import check_bytes, opened
from coldpost.operators import Downsample, Identity, Inpaint, Operator, Radon
from coldpost_app.cli.flags import TaskFlags


def bundled_sinogram(path: Path) -> Sinogram | None:
    """That of an `.npz` file, which may hold its angles and centre too."""
    return decode_sinogram(_content(path), path.name) if path.suffix.lower() == ".npz" else None


def operator_of(flags: TaskFlags, bundle: Sinogram | None) -> Operator:
    """The flags take the place of what `bundle` holds."""
    is_scan = flags.angles is not None or bundle is not None
    if (flags.mask is not None) + (flags.factor is not None) + is_scan > 1:
        raise SettingsError("Give one task: --mask, --factor, or a sinogram and its angles.")
    if flags.blur is not None and flags.factor is None:
        raise SettingsError("--blur goes with --factor.")
    if flags.centre is not None and not is_scan:
        raise SettingsError("--centre goes with --angles.")
    if flags.mask is not None:
        return Inpaint(decode_mask(_content(flags.mask), flags.mask.name))
    if flags.factor is not None:
        return Downsample(flags.factor, flags.blur or 0)
    if not is_scan:
        return Identity()
    angles, centre = bundle[1:] if bundle else (None, None)
    if flags.angles is not None:
        file = Path(flags.angles)
        is_file = os.path.lexists(file) or file.suffix[1:].isalpha()
        angles = decode_angles(_content(file), file.name) if is_file else parse_angles(flags.angles)
    if angles is None:
        raise SettingsError("The .npz file holds no array named angles, so give --angles.")
    return Radon(angles, centre if flags.centre is None else flags.centre)


def _content(path: Path) -> bytes:
    with opened(path) as file:
        check_bytes(os.fstat(file.fileno()).st_size, path.name)
        return file.read()
