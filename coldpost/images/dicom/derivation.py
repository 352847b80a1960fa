"""The tags that say that an instance is derived, from which source, and how."""

from datetime import datetime

from pydicom import Dataset, uid
from pydicom.multival import MultiValue

from coldpost.images.dicom.tags import drop, item_of, nested, put, shared_group, value_of

_ONLY_PRIMARY = (
    uid.PositronEmissionTomographyImageStorage,
    uid.NuclearMedicineImageStorage,
    uid.BreastTomosynthesisImageStorage,
    uid.XRay3DAngiographicImageStorage,
    uid.XRay3DCraniofacialImageStorage,
)
# An enhanced instance needs these only if it is original, and dciodvfy forbids them if it is not.
_ONLY_IF_ORIGINAL = (
    *("BulkMotionCompensationTechnique", "BulkMotionSignalSource", "CardiacRRIntervalSpecified", "IntervalsAcquired"),
    *("IntervalsRejected", "CoverageOfKSpace", "EchoPlanarPulseSequence", "EchoPulseSequence", "MRAcquisitionType"),
    *("GeometryOfKSpaceTraversal", "MultiPlanarExcitation", "MultipleSpinEcho", "NumberOfKSpaceTrajectories"),
    *("OversamplingPhase", "PhaseContrast", "PulseSequenceName", "RectilinearPhaseEncodeReordering"),
    *("SaturationRecovery", "SegmentedKSpaceTraversal", "SpectrallySelectedSuppression", "SteadyStatePulseSequence"),
    *("TimeOfFlightContrast", "VelocityEncodingAcquisitionSequence"),
)
_SMOOTHING = ("113087", "Smoothing")
_PROCESSED = ("121322", "Source image for image processing operation")


def mark_derived(dataset: Dataset, frame: int | None, label: str, description: str) -> None:
    """Mark a `transcoded` dataset that still has its source's UIDs. `frame` is the one that it keeps, if any."""
    kinds = value_of(dataset, "ImageType")
    kinds = list(kinds) if isinstance(kinds, MultiValue) else []
    shared = shared_group(dataset)
    if is_enhanced := shared is not None or "Enhanced" in dataset.SOPClassUID.name:
        drop(dataset, *_ONLY_IF_ORIGINAL)
    primary = is_enhanced or dataset.SOPClassUID in _ONLY_PRIMARY
    put(dataset, ImageType=["DERIVED", "PRIMARY" if primary else "SECONDARY", *kinds[2:]])
    for item in nested(dataset):
        if isinstance(kinds := value_of(item, "FrameType"), MultiValue):
            item.FrameType = ["DERIVED", *kinds[1:]]
    references = [_reference(dataset, frame)] if value_of(dataset, "SOPInstanceUID") else []
    if shared is not None:
        _derive_frames(dataset, shared, references, description)
    else:
        if references:
            put(dataset, SourceImageSequence=references)
        _describe(dataset, description)
    _prefix(dataset, "SeriesDescription", label, " ", 64)
    now = datetime.now()
    put(dataset, InstanceCreationDate=f"{now:%Y%m%d}", InstanceCreationTime=f"{now:%H%M%S}")


def _derive_frames(dataset: Dataset, shared: Dataset, references: list[Dataset], description: str) -> None:
    """Put the derivation in the shared functional groups alone, as each frame may draw on the others."""
    groups = [shared, *(dataset.get("PerFrameFunctionalGroupsSequence") or [])]
    earlier = (item for group in groups for item in group.get("DerivationImageSequence") or [])
    derivation = next(earlier, Dataset())
    for group in groups:
        drop(group, "DerivationImageSequence")
    for reference in references:
        put(reference, PurposeOfReferenceCodeSequence=[_code(*_PROCESSED)])
    put(derivation, DerivationCodeSequence=[_code(*_SMOOTHING)], SourceImageSequence=references)
    _describe(derivation, description)
    put(shared, DerivationImageSequence=[derivation])
    drop(dataset, "SourceImageSequence", "DerivationDescription", "SourceImageEvidenceSequence")
    if references and dataset.SOPClassUID == uid.EnhancedUSVolumeStorage:
        put(dataset, SourceImageSequence=references)
    elif references and "Enhanced" in dataset.SOPClassUID.name:  # tomosynthesis and 3-D X-ray have no such tag
        series = item_of(SeriesInstanceUID=value_of(dataset, "SeriesInstanceUID"))
        put(series, ReferencedSOPSequence=[_reference(dataset, None)])
        study = item_of(StudyInstanceUID=value_of(dataset, "StudyInstanceUID"), ReferencedSeriesSequence=[series])
        put(dataset, SourceImageEvidenceSequence=[study])


def _reference(dataset: Dataset, frame: int | None) -> Dataset:
    reference = item_of(ReferencedSOPClassUID=dataset.SOPClassUID, ReferencedSOPInstanceUID=dataset.SOPInstanceUID)
    if frame is not None:
        reference.ReferencedFrameNumber = frame + 1
    return reference


def _code(value: str, meaning: str) -> Dataset:
    return item_of(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)


def _describe(item: Dataset, description: str) -> None:
    _prefix(item, "DerivationDescription", description, " Before: ", 1024)


def _prefix(dataset: Dataset, keyword: str, text: str, joint: str, limit: int) -> None:
    """Put `text` before a tag's bytes. They are only decoded if they must be cut, between two characters."""
    element = dataset.get_item(keyword)
    earlier = (element and element.value) or b""
    value: str | bytes = (text + joint).encode() + earlier.rstrip(b"\0 ") if earlier.strip(b"\0 ") else text
    if len(value) > limit:
        value = f"{text}{joint}{dataset.get(keyword)}"[:limit]
    put(dataset, **{keyword: value})
