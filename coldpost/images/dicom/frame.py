"""Keeping a derived instance's tags true when it holds one frame of several."""

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue

from coldpost.images.dicom.overlays import drop_overlays, overlays_by_frame
from coldpost.images.dicom.tags import drop, first, nested, numbers, set_decimals
from coldpost.images.image import Array

_ABOUT_OTHER_FRAMES = (
    *("RepresentativeFrameNumber", "StartTrim", "StopTrim", "FrameNumbersOfInterest", "FrameOfInterestDescription"),
    *("FrameOfInterestType", "RWavePointer", "FrameDisplaySequence", "MaskSubtractionSequence"),
    "RecommendedViewingMode",
)
# Nuclear medicine numbers each frame along several axes: by vector, the axis's length and its descriptions.
_AXES = {
    "EnergyWindowVector": ("NumberOfEnergyWindows", "EnergyWindowInformationSequence"),
    "DetectorVector": ("NumberOfDetectors", "DetectorInformationSequence"),
    "PhaseVector": ("NumberOfPhases", "PhaseInformationSequence"),
    "RotationVector": ("NumberOfRotations", "RotationInformationSequence"),
    "RRIntervalVector": ("NumberOfRRIntervals", "GatedInformationSequence"),
    "TimeSlotVector": ("NumberOfTimeSlots", "TimeSlotInformationSequence"),
    "SliceVector": ("NumberOfSlices", None),
    "AngularViewVector": ("NumberOfFramesInRotation", None),
    "TimeSliceVector": ("NumberOfFramesInPhase", None),
}


def keep_frame(dataset: Dataset, frame: int, frames: int) -> None:
    dataset.NumberOfFrames = 1
    if groups := dataset.get("PerFrameFunctionalGroupsSequence"):
        dataset.PerFrameFunctionalGroupsSequence = groups[frame : frame + 1]
    pointers = dataset.get("FrameIncrementPointer") or []
    for tag in pointers if isinstance(pointers, MultiValue | list) else [pointers]:
        if tag in dataset and frames == dataset[tag].VM:
            dataset[tag].value = dataset[tag].value[frame]
    if "FrameTimeVector" in dataset:
        dataset.FrameTimeVector = 0  # the time since the frame before
    _stop_positioner(dataset, frame, frames)
    _collapse_axes(dataset)
    drop(dataset, *_ABOUT_OTHER_FRAMES)
    drop_overlays(dataset, overlays_by_frame(dataset))


def _stop_positioner(dataset: Dataset, frame: int, frames: int) -> None:
    """An angiogram gives its first frame's angles, and increments: one for each frame, or the mean step."""

    def moved(keyword: str) -> float | None:
        values = numbers(dataset, keyword) or []
        return values[frame] if len(values) == frames else values[0] * frame if len(values) == 1 else None

    for angle in ("PositionerPrimaryAngle", "PositionerSecondaryAngle"):
        if (start := numbers(dataset, angle)) and (turn := moved(f"{angle}Increment")) is not None:
            turned = start[0] + turn
            set_decimals(dataset, angle, turned if abs(turned) <= 180 else (turned + 180) % 360 - 180)
        drop(dataset, f"{angle}Increment")
    if "PositionerMotion" in dataset:
        dataset.PositionerMotion = "STATIC"
    for increment in ("TableVerticalIncrement", "TableLateralIncrement", "TableLongitudinalIncrement"):
        if (distance := moved(increment)) is not None:
            set_decimals(dataset, increment, distance)


def _collapse_axes(dataset: Dataset) -> None:
    """Make the frame the first and only one along each of `_AXES`, at the position and angle that it had."""
    before = {vector: int(values[0]) - 1 for vector in _AXES if (values := numbers(dataset, vector))}
    for vector, index in before.items():
        length, descriptions = _AXES[vector]
        setattr(dataset, vector, 1)
        for item in nested(dataset):
            if length in item:
                setattr(item, length, 1)
            if descriptions and item.get(descriptions):
                setattr(item, descriptions, item[descriptions].value[index : index + 1])
    orientation, spacing = first(dataset, "ImageOrientationPatient", 6), first(dataset, "SpacingBetweenSlices", 1)
    if before.get("SliceVector") and orientation is not None and spacing is not None:
        _advance(
            dataset, "ImagePositionPatient", before["SliceVector"] * spacing * np.cross(*orientation.reshape(2, 3))
        )
    if before.get("AngularViewVector") and (step := first(dataset, "AngularStep", 1)) is not None:
        clockwise = any(item.get("RotationDirection") == "CW" for item in nested(dataset))
        _advance(dataset, "StartAngle", before["AngularViewVector"] * (-step if clockwise else step), period=360)


def _advance(dataset: Dataset, keyword: str, change: Array, period: float | None = None) -> None:
    for item in nested(dataset):
        if len(values := numbers(item, keyword) or []) == len(change):
            set_decimals(item, keyword, (values + change) % period if period else values + change)
