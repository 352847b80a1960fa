"""A finer Rescale Slope for a derived instance, so that its whole numbers can hold fractions of its source's."""

from typing import NamedTuple

import numpy as np
from pydicom import Dataset, uid

from coldpost.images.dicom.reading import class_of, header_of, padding_range
from coldpost.images.dicom.tags import drop, nested, numbers, put, set_decimals, shared_group, transcoded, value_of
from coldpost.images.image import Image

_CT = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
# The others fix the slope at 1, as digital X-ray does, or the depth at 8 bits.
_ANY_SLOPE = (
    *_CT,
    uid.ComputedRadiographyImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
    uid.PositronEmissionTomographyImageStorage,
    uid.EnhancedPETImageStorage,
    uid.LegacyConvertedEnhancedPETImageStorage,
    uid.RTImageStorage,
    uid.SecondaryCaptureImageStorage,
)
# These have no rescale by the standard, but some devices add one.
_OWN_SLOPE = (uid.MRImageStorage, uid.NuclearMedicineImageStorage)
_PRIVATE_SCALES = (0x2005100E, 0x70531000, 0x70531009)  # Philips's factors on the stored values of MR and PET
_OF_STORED_VALUES = ("ModalityLUTSequence", "RealWorldValueLUTData", "RedPaletteColorLookupTableData", *_PRIVATE_SCALES)


class Rescalable(NamedTuple):
    bits: int
    is_signed: bool
    is_expected: bool
    """Whether any program that reads it must already apply a slope."""


def rescalable(image: Image) -> Rescalable | None:
    """The room for a finer slope. None if its class allows none, or if other tags depend on the stored values."""
    kind = class_of(dataset := header_of(image))
    is_allowed = kind in _ANY_SLOPE or (kind in _OWN_SLOPE and "RescaleSlope" in dataset)
    if not (is_allowed and dataset.PhotometricInterpretation.startswith("MONOCHROME")):
        return None
    if groups := dataset.get("PerFrameFunctionalGroupsSequence"):
        dataset.PerFrameFunctionalGroupsSequence = groups[:1]  # the others have the same tags, and are slow to parse
    if any(tag in item for item in nested(transcoded(dataset)) for tag in _OF_STORED_VALUES):
        return None
    return Rescalable(dataset.BitsStored, bool(dataset.PixelRepresentation), kind in _CT or image.slope != 1)


def finer_padding(dataset: Dataset, source: Image, gain: int) -> tuple[int, int] | None:
    """The lowest and highest padding value at this gain. One that no longer fits moves to the end of the 16 bits."""
    bounds = padding_range(dataset, np.dtype(source.depth))
    if bounds is None or gain == 1:
        return bounds
    return _finer(dataset, bounds[0], gain), _finer(dataset, bounds[1], gain)


def _finer(dataset: Dataset, value: int, gain: int) -> int:
    limits = np.iinfo(np.int16 if dataset.PixelRepresentation else np.uint16)
    return min(max(value * gain, limits.min), limits.max)


def refine(dataset: Dataset, source: Image, gain: int) -> None:
    """Make a `transcoded` dataset describe 16-bit values that are `gain` times its own."""
    kind = "SS" if dataset.PixelRepresentation else "US"
    if bounds := finer_padding(dataset, source, gain):
        first, last = bounds[::-1] if dataset.PhotometricInterpretation == "MONOCHROME1" else bounds
        dataset.add_new("PixelPaddingValue", kind, first)
        if "PixelPaddingRangeLimit" in dataset:
            dataset.add_new("PixelPaddingRangeLimit", kind, last)
    rescales = [item for item in nested(dataset) if "RescaleSlope" in item or "RescaleIntercept" in item]
    if not rescales:
        rescales = [dataset]
        if (shared := shared_group(dataset)) is not None:
            put(shared, PixelValueTransformationSequence=(rescales := [Dataset()]))
        if value_of(dataset, "Modality") != "CT" and dataset.SOPClassUID != uid.PositronEmissionTomographyImageStorage:
            put(rescales[0], RescaleType="US")  # unspecified
    for item in rescales:
        set_decimals(item, "RescaleSlope", next(filter(None, numbers(item, "RescaleSlope") or []), 1) / gain)
        if not numbers(item, "RescaleIntercept"):
            set_decimals(item, "RescaleIntercept", 0)
    for item in nested(dataset):
        if slope := numbers(item, "RealWorldValueSlope"):
            item.RealWorldValueSlope = slope[0] / gain
        for keyword in ("RealWorldValueFirstValueMapped", "RealWorldValueLastValueMapped"):
            if ends := numbers(item, keyword):
                item.add_new(keyword, kind, _finer(dataset, int(ends[0]), gain))
    put(dataset, BitsAllocated=16, BitsStored=16, HighBit=15)
    drop(dataset, "HistogramSequence")
