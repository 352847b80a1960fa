"""Reading and copying DICOM tags without rewriting them. Parsing one can fail, or change its bytes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydicom import DataElement, Dataset
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag
from pydicom.valuerep import format_number_as_ds

from coldpost.images.image import Array

_WORD_SIZES = {
    **dict.fromkeys(("AT", "OW", "SS", "US"), 2),
    **dict.fromkeys(("FL", "OF", "OL", "SL", "UL"), 4),
    **dict.fromkeys(("FD", "OD", "OV", "SV", "UV"), 8),
}


def value_of(dataset: Dataset, keyword: str) -> Any:
    """A tag's value, or None if it is absent or cannot be parsed."""
    try:
        return dataset.get(keyword)
    except (ValueError, BytesLengthException):
        return None


def put(dataset: Dataset, **values: Any) -> None:
    """Set tags. Unlike an assignment, this does not parse what it replaces."""
    for keyword, value in values.items():
        dataset.add_new(keyword, dictionary_VR(keyword), value)


def item_of(**values: Any) -> Dataset:
    put(item := Dataset(), **values)
    return item


def numbers(dataset: Dataset, keyword: str) -> list[float] | None:
    """A tag's values: none if it is absent or empty, and None if they are not numbers. A comma is a decimal point."""
    element = dataset.get_item(keyword)
    try:
        if isinstance(element, RawDataElement) and element.VR in ("DS", "IS", "UN", None):
            values = (element.value or b"").decode("ascii").strip("\0 ").split("\\")
        else:
            value = dataset.get(keyword)
            values = list(value) if isinstance(value, MultiValue | list) else [value]
        parsed = [float(str(each).replace(",", ".")) for each in values if each not in (None, "")]
    except (ValueError, BytesLengthException):
        return None
    return parsed if all(map(math.isfinite, parsed)) else None


def shared_group(dataset: Dataset) -> Dataset | None:
    """The functional groups of all frames of an enhanced file. A secondary capture's say too little to count."""
    groups = dataset.get("SharedFunctionalGroupsSequence")
    if groups is None or "Secondary Capture" in dataset.SOPClassUID.name:
        return None
    if not groups:
        groups.append(Dataset())
    return groups[0]


def group_of(dataset: Dataset, frame: int, sequence: str, *keywords: str) -> Dataset:
    """Where a frame's `keywords` are: in the dataset, or in an enhanced file's functional groups."""
    groups = [
        *(dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1],
        *(dataset.get("SharedFunctionalGroupsSequence") or []),
    ]
    places = [dataset, *(item for group in groups for item in group.get(sequence) or [])]
    return next((place for place in places if any(keyword in place for keyword in keywords)), dataset)


def first(dataset: Dataset, keyword: str, count: int) -> Array | None:
    """`count` numbers from the dataset or, as in an enhanced file's functional groups, from a sequence."""
    found = (numbers(item, keyword) or [] for item in nested(dataset))
    return next((np.array(values) for values in found if len(values) == count), None)


def set_decimals(dataset: Dataset, keyword: str, values: object) -> None:
    dataset.add_new(keyword, "DS", [format_number_as_ds(float(each)) for each in np.ravel(np.array(values, float))])


def drop(dataset: Dataset, *keywords: str) -> None:
    for keyword in keywords:
        dataset.pop(keyword, None)


def nested(dataset: Dataset) -> Iterator[Dataset]:
    """A `transcoded` dataset, and the items of its sequences at every depth."""
    yield dataset
    for element in list(dataset.values()):
        if isinstance(element, DataElement) and element.VR == "SQ":
            for item in element.value:
                yield from nested(item)


def transcoded(dataset: Dataset) -> Dataset:
    """A freshly read dataset in explicit little endian, with texts and odd values byte for byte as they came."""
    elements = {tag: _transcoded(dataset, tag, element) for tag, element in list(dataset.items())}
    copy = Dataset(elements, parent_encoding=dataset.original_character_set)
    copy.set_original_encoding(False, True, dataset.original_character_set)  # so that pydicom writes them unparsed
    return copy


def _transcoded(dataset: Dataset, tag: BaseTag, element: DataElement | RawDataElement) -> DataElement | RawDataElement:
    try:
        parsed = dataset[tag]
        if parsed.VR == "SQ":
            return DataElement(tag, "SQ", [transcoded(item) for item in parsed.value])
        kind = element.VR or parsed.VR[-2:]  # the last of "US or SS", where even the dataset does not decide
    except Exception:  # pydicom raises anything for a value that is not of its type
        kind = element.VR if element.VR not in (None, "SQ") else "UN"
    if isinstance(element, DataElement):
        return element
    value = element.value or b""
    if not element.is_little_endian and (size := _WORD_SIZES.get(kind or "")) and len(value) % size == 0:
        value = np.frombuffer(value, f"u{size}").byteswap().tobytes()
    return element._replace(VR=kind, value=value, is_implicit_VR=False, is_little_endian=True)
