"""A DICOM file's overlay planes, each of which is one group of tags."""

from collections.abc import Collection

from pydicom import Dataset

_GROUPS = range(0x6000, 0x6020, 2)
_ROWS, _FRAMES, _FIRST_FRAME, _BITS_ALLOCATED, _DATA = 0x10, 0x15, 0x51, 0x100, 0x3000


def overlays_without_data(dataset: Dataset) -> list[int]:
    """The groups of overlays that lie in the pixels' unused bits, or whose data an anonymiser has removed."""
    return [group for group in _GROUPS if (group, _ROWS) in dataset and (group, _DATA) not in dataset]


def has_embedded_overlay(dataset: Dataset) -> bool:
    stated = (dataset.get((group, _BITS_ALLOCATED)) for group in overlays_without_data(dataset))
    return any(bits is not None and bits.value == dataset.BitsAllocated for bits in stated)


def overlays_by_frame(dataset: Dataset) -> list[int]:
    """The groups of overlays that belong to certain frames, and not to all alike."""
    return [group for group in _GROUPS if (group, _FRAMES) in dataset or (group, _FIRST_FRAME) in dataset]


def drop_overlays(dataset: Dataset, groups: Collection[int] = _GROUPS) -> None:
    for tag in [tag for tag in dataset.keys() if tag.group in groups]:  # noqa: SIM118  (iterating would parse them)
        del dataset[tag]
