"""Which DICOM files make a series, and in what order."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from coldpost.images import dicom
from coldpost.images.files import SUFFIXES
from coldpost.images.places import Place
from coldpost.images.series.series import MAX_SLICES, Series, SeriesFile

_ACROSS = 0.7  # the cosine between two normals, below which a lone picture is a localiser


class _Member(NamedTuple):
    file: SeriesFile
    series: Hashable
    places: list[Place]
    number: tuple[float, ...]


_Slab = list[_Member]
"""Files whose slices are parallel."""


def dicom_series(files: Iterable[SeriesFile]) -> tuple[list[Series], list[SeriesFile]]:
    """The DICOM series among `files`, and the files that are in none.

    A slice has a position, so two views of a chest stay two images. A localiser that shares a series' UID differs in
    its size or lies across the slices, and becomes a series of its own.
    """
    groups: dict[Hashable, list[_Member]] = defaultdict(list)
    others = []
    for file in files:
        if member := _member(file):
            groups[member.series].append(member)
        else:
            others.append(file)
    parts = (part for group in groups.values() for part in _parts(group))
    return [
        Series.of_files([each.file for each in part], [len(each.places) for each in part]) for part in parts
    ], others


def is_cut_short(file: SeriesFile) -> bool:
    """Whether it is meant to be a DICOM image, but ends before its pixels."""
    if (dataset := file.header()) is None:
        return file.name.lower().endswith(SUFFIXES["dicom"])
    return not dicom.has_pixels(dataset) and dicom.other_kind(dataset) is None


def _member(file: SeriesFile) -> _Member | None:
    if (dataset := file.header()) is None or dicom.other_kind(dataset):
        return None
    try:
        described = len(dataset.get("PerFrameFunctionalGroupsSequence") or [None])
        places = dicom.places_in(dataset) if (dicom.numbers(dataset, "NumberOfFrames") or [1]) == [described] else []
    except Exception:  # pydicom raises anything for a damaged sequence, and reading the pixels will say so
        return None
    shape = [dicom.value_of(dataset, tag) for tag in ("Rows", "Columns", "BitsAllocated")]
    if not (all(shape) and places and all(place.corner and place.axes for place in places)):
        return None
    # Two patients' anonymised series may differ in nothing but their folders.
    folder = None if dicom.value_of(dataset, "SeriesInstanceUID") else PurePath(file.path or file.name).parent
    number = tuple((dicom.numbers(dataset, tag) or [0])[0] for tag in ("InstanceNumber", "InConcatenationNumber"))
    return _Member(file, (dicom.series_identity(dataset), folder, str(shape)), places, number)


def _parts(members: list[_Member]) -> list[list[_Member]]:
    """The slabs one after the other, then each localiser."""
    if len(members) < MAX_SLICES < sum(len(each.places) for each in members):
        return [[each] for each in members]
    slabs: list[_Slab] = []
    for member in sorted(members, key=lambda each: each.number):
        own = next((slab for slab in slabs if slab[0].places[0].is_parallel(member.places[0])), None)
        slabs.append([member]) if own is None else own.append(member)
    normals = [slab[0].places[0].normal for slab in slabs if not _is_lone(slab)]
    whole, localisers = [], []
    for slab in slabs:
        if _is_lone(slab) and normals and abs(np.dot(normals, slab[0].places[0].normal)).max() < _ACROSS:
            localisers.append(slab)
        else:
            whole += _in_order(slab)
    return [whole, *localisers]


def _is_lone(slab: _Slab) -> bool:
    return len(slab) == len(slab[0].places) == 1


def _in_order(slab: _Slab) -> _Slab:
    """Sort by volume, then along the normal, or against it if the frames in a file run that way."""
    passes: dict[float | None, set[tuple[Any, ...]]] = defaultdict(set)
    for first in (each.places[0] for each in slab):
        passes[first.level].add((first.volume, first.moment))
    ranks = {(level, *each): rank for level, found in passes.items() for rank, each in enumerate(sorted(found))}
    longest = max((each.places for each in slab), key=len)
    sense = -1 if (longest[-1].depth or 0) < (longest[0].depth or 0) else 1

    def key(member: _Member) -> tuple[Any, ...]:
        first = member.places[0]
        return ranks[first.level, first.volume, first.moment], sense * (first.level or 0), member.number

    return sorted(slab, key=key)
