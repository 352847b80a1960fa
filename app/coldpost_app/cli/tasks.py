"""From the flags of a task to its operator, and to the data that it made."""

import os
import re
from pathlib import Path
from typing import Any

from coldpost.errors import SettingsError
from coldpost.images.files import check_bytes, opened
from coldpost.images.scans import hdf5
from coldpost.images.scans.angles import decode_angles, parse_angles
from coldpost.images.scans.companions import Sinogram, decode_mask, decode_sinogram, parse_fan
from coldpost.images.scans.projections import holds_frames
from coldpost.images.series.folders import is_collection
from coldpost.operators import Operator, Radon
from coldpost.operators.choice import operator_of, options_in
from coldpost.operators.flat_field import RawScan
from coldpost.options import OperatorOptions
from coldpost_app.cli.flags import TaskFlags, given

_FLAG_OF = {"inpaint": "--mask", "enlarge": "--factor", "ct": "--angles"}


def bundled_sinogram(path: Path, flags: TaskFlags) -> Sinogram | None:
    """The sinogram of an `.npz` file or of raw projections, with any geometry. None for other images."""
    is_raw = any(each is not None for each in (flags.flats, flags.darks, flags.row))
    if path.suffix.lower() == ".npz":
        if is_raw:
            raise SettingsError("--flats, --darks and --row go with raw projections, not with an .npz file.")
        return decode_sinogram(_content(path), path.name)
    if len(rows := rows_of(flags)) > 1:
        raise SettingsError("A range of rows goes with restore alone; choose one row here.")
    is_scan = flags.angles is not None or path.suffix.lower() in hdf5.SUFFIXES or is_collection(path)
    if is_raw or (is_scan and os.path.lexists(path)):
        scan = RawScan.at(path, flags.flats, flags.darks)
        if is_raw or holds_frames(scan.projections):
            return scan.sinogram_of(next(iter(rows), None))
    return None


def files_named(flags: TaskFlags) -> list[Path | None]:
    return [flags.mask, flags.flats, flags.darks]


def rows_of(flags: TaskFlags) -> range:
    """The rows that --row names; empty without that flag."""
    if flags.row is None:
        return range(0)
    found = re.fullmatch(r"(\d{1,6})(?::(\d{1,6}))?", flags.row)
    if found and (rows := range(int(found[1]), int(found[2] or int(found[1]) + 1))):
        return rows
    raise SettingsError(f"--row takes a row from 0, or FIRST:STOP without STOP itself, not {flags.row!r}.")


def operator_from(flags: TaskFlags, bundle: Sinogram | None) -> Operator:
    """The flags take the place of what `bundle` holds."""
    signs = {"inpaint": flags.mask, "enlarge": flags.factor, "ct": flags.angles if bundle is None else bundle}
    kind, *others = [name for name, sign in signs.items() if sign is not None] or ["denoise"]
    if others:
        raise SettingsError("Give one task: --mask, --factor, or a sinogram and its angles.")
    options: dict[str, Any] = given(flags, OperatorOptions) | ({"fan": parse_fan(flags.fan)} if flags.fan else {})
    options |= {"skip": tuple(flags.skip.replace(",", " ").split())} if flags.skip else {}
    for name in options:
        if (task := OperatorOptions.tasks().get(name, "ct")) != kind:
            raise SettingsError(f"--{name} goes with {_FLAG_OF[task]}.")
    if flags.angles is not None:
        file = Path(flags.angles)
        is_file = os.path.lexists(file) or file.suffix[1:].isalpha()
        angles = decode_angles(_content(file), file.name) if is_file else parse_angles(flags.angles)
        options["angles"], bundle = Radon(angles).angles, bundle and bundle._replace(angles=None)
    chosen = OperatorOptions.of((options_in(bundle) if bundle else {}) | options | {"kind": kind})
    if kind == "ct" and not chosen.angles:
        raise SettingsError("The input holds no angles, so give --angles.")
    if chosen.sense is not None and not chosen.fan:
        raise SettingsError("--sense goes with --fan.")
    return operator_of(chosen, flags.mask and decode_mask(_content(flags.mask), flags.mask.name))


def _content(path: Path) -> bytes:
    with opened(path) as file:
        check_bytes(os.fstat(file.fileno()).st_size, path.name)
        return file.read()
