"""From the flags of a task to its operator, and to the data that it made."""

import os
import re
from pathlib import Path

from coldpost.errors import SettingsError
from coldpost.images.files import check_bytes, opened
from coldpost.images.scans import hdf5
from coldpost.images.scans.angles import decode_angles, parse_angles
from coldpost.images.scans.companions import Sinogram, decode_mask, decode_sinogram, parse_fan
from coldpost.images.scans.projections import holds_frames
from coldpost.images.series.folders import files_at, is_collection
from coldpost.operators import Downsample, Identity, Inpaint, Operator
from coldpost.operators.fan_beam import scan_of
from coldpost.operators.flat_field import RawScan
from coldpost_app.cli.flags import TaskFlags


def bundled_sinogram(path: Path, flags: TaskFlags) -> Sinogram | None:
    """That of an `.npz` file or of raw projections, which may come with their angles. None for any other image."""
    is_raw = any(each is not None for each in (flags.flats, flags.darks, flags.row))
    if path.suffix.lower() == ".npz":
        if is_raw:
            raise SettingsError("--flats, --darks and --row go with raw projections, not with an .npz file.")
        return decode_sinogram(_content(path), path.name)
    if len(rows := rows_of(flags)) > 1:
        raise SettingsError("A range of rows goes with restore alone; choose one row here.")
    is_scan = flags.angles is not None or path.suffix.lower() in hdf5.SUFFIXES or is_collection(path)
    files = files_at(path) if is_raw or (is_scan and os.path.lexists(path)) else ()
    if is_raw or (files and holds_frames(files)):
        name = path.resolve().name if os.path.isdir(path) else path.stem  # noqa: PTH112
        return RawScan(name, files, files_at(flags.flats), files_at(flags.darks), next(iter(rows), None)).sinogram()
    return None


def rows_of(flags: TaskFlags) -> range:
    """Empty if none is named."""
    if flags.row is None:
        return range(0)
    found = re.fullmatch(r"(\d{1,6})(?::(\d{1,6}))?", flags.row)
    if found and (rows := range(int(found[1]), int(found[2] or int(found[1]) + 1))):
        return rows
    raise SettingsError(f"--row takes a row from 0, or FIRST:STOP without STOP itself, not {flags.row!r}.")


def operator_of(flags: TaskFlags, bundle: Sinogram | None) -> Operator:
    """The flags take the place of what `bundle` holds."""
    is_scan = flags.angles is not None or bundle is not None
    if (flags.mask is not None) + (flags.factor is not None) + is_scan > 1:
        raise SettingsError("Give one task: --mask, --factor, or a sinogram and its angles.")
    if flags.blur is not None and flags.factor is None:
        raise SettingsError("--blur goes with --factor.")
    for name, is_given in ("centre", flags.centre is not None), ("fan", flags.fan), ("no-mend", flags.no_mend):
        if is_given and not is_scan:
            raise SettingsError(f"--{name} goes with --angles.")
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
    axis = centre if flags.centre is None else flags.centre
    return scan_of(angles, axis, parse_fan(flags.fan) if flags.fan else fan, mend=not flags.no_mend)


def _content(path: Path) -> bytes:
    with opened(path) as file:
        check_bytes(os.fstat(file.fileno()).st_size, path.name)
        return file.read()
