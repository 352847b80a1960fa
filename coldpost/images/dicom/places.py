"""Where the frames of a DICOM file lie, in space and time."""

import numpy as np
from pydicom import Dataset

from coldpost.images.dicom.tags import group_of, numbers, value_of
from coldpost.images.places import Place

_OF_A_SERIES = (
    *("PatientID", "StudyInstanceUID", "FrameOfReferenceUID", "Modality", "SeriesNumber", "SeriesDescription"),
    *("SeriesDate", "SeriesTime", "ConvolutionKernel", "PixelSpacing"),
)
# Each is a keyword, and the functional group that holds it in an enhanced file.
_OF_A_VOLUME = {
    "EchoNumbers": "",
    "EchoTime": "",
    "EffectiveEchoTime": "MREchoSequence",
    "DiffusionBValue": "MRDiffusionSequence",
}
_OF_A_MOMENT = {
    "TemporalPositionIdentifier": "",
    "TemporalPositionIndex": "FrameContentSequence",
    "TriggerTime": "",
    "NominalCardiacTriggerDelayTime": "CardiacSynchronizationSequence",
    "FrameReferenceTime": "",
    "AcquisitionNumber": "",
    "FrameAcquisitionNumber": "FrameContentSequence",
}
_TIMES = {"AcquisitionTime": "", "FrameAcquisitionDateTime": "FrameContentSequence"}
_NUCLEAR_VOLUMES = ("EnergyWindowVector", "DetectorVector", "PhaseVector", "RotationVector", "RRIntervalVector")
_AXIAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


def series_identity(dataset: Dataset) -> str:
    """A key that the files of one series share: its UID or, where an anonymiser has emptied that, other tags."""
    keywords = ("SeriesInstanceUID",) if value_of(dataset, "SeriesInstanceUID") else _OF_A_SERIES
    return str([value_of(dataset, keyword) for keyword in keywords])


def places_in(dataset: Dataset) -> list[Place]:
    """The position of each frame."""
    frames = int((numbers(dataset, "NumberOfFrames") or [1])[0]) or 1
    places = [_place(dataset, frame) for frame in range(frames)]
    if frames == 1 or "PerFrameFunctionalGroupsSequence" in dataset:
        return places
    # Any position is the first frame's, and vectors describe the others.
    vectors = [*_NUCLEAR_VOLUMES, *["TimeSlotVector"] * ("SliceVector" in dataset)]
    volumes = [values for keyword in vectors if len(values := numbers(dataset, keyword) or []) == frames]
    offsets = _offsets(dataset, frames)
    return [
        place._replace(
            depth=None if offsets is None else (place.depth or 0) + offsets[frame],
            volume=tuple(each[frame] for each in volumes),
        )
        for frame, place in enumerate(places)
    ]


def _place(dataset: Dataset, frame: int) -> Place:
    def read(keyword: str, sequence: str) -> list[float]:
        return numbers(group_of(dataset, frame, sequence, keyword), keyword) or []

    position = read("ImagePositionPatient", "PlanePositionSequence")
    axes = tuple(read("ImageOrientationPatient", "PlaneOrientationSequence"))
    axes = axes if len(axes) == 6 else ()
    normal = np.cross(*np.reshape(axes or _AXIAL, (2, 3)))
    kinds = value_of(group_of(dataset, frame, "MRImageFrameTypeSequence", "FrameType"), "FrameType")
    times = (value_of(group_of(dataset, frame, group, keyword), keyword) for keyword, group in _TIMES.items())
    return Place(
        depth=float(normal @ position) if len(position) == 3 else None,
        thickness=next(iter(read("SliceThickness", "PixelMeasuresSequence")), None),
        axes=axes,
        volume=(
            *(tuple(read(*each)) for each in _OF_A_VOLUME.items()),
            str(kinds or value_of(dataset, "ImageType")) if value_of(dataset, "Modality") == "MR" else "",
        ),
        moment=(*(value for each in _OF_A_MOMENT.items() for value in read(*each)), *map(_as_number, times)),
        corner=tuple(position) if len(position) == 3 else (),
    )


def _as_number(time: object) -> float:
    """A number that grows with a TM or DT value."""
    try:
        return float(str(time).replace(":", "").replace("-", "+").partition("+")[0])
    except ValueError:
        return 0.0


def _offsets(dataset: Dataset, frames: int) -> list[float] | None:
    """Each frame's distance from the first, in a dose grid or a nuclear-medicine volume."""
    if len(grid := numbers(dataset, "GridFrameOffsetVector") or []) == frames:
        return [offset - grid[0] for offset in grid]
    slices, spacing = numbers(dataset, "SliceVector") or [], numbers(dataset, "SpacingBetweenSlices")
    return [(number - 1) * spacing[0] for number in slices] if len(slices) == frames and spacing else None
