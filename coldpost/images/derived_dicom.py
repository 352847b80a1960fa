"""DICOM files out: a new, uncompressed instance that is marked as derived from its source."""

import io
from datetime import datetime

import numpy as np
import pydicom
from pydicom import DataElement, Dataset, FileMetaDataset, uid
from pydicom.multival import MultiValue
from pydicom.valuerep import format_number_as_ds

from coldpost.images.dicom import padding_range
from coldpost.images.image import Array, Image

_LOSSY_METHODS = {
    uid.JPEGBaseline8Bit: "ISO_10918_1",
    uid.JPEGExtended12Bit: "ISO_10918_1",
}
_STALE_TAGS = (
    *("SmallestImagePixelValue", "LargestImagePixelValue", "SmallestPixelValueInSeries", "LargestPixelValueInSeries"),
    *(
        "IconImageSequence",
        "ExtendedOffsetTable",
        "ExtendedOffsetTableLengths",
        "EncapsulatedPixelDataValueTotalLength",
    ),
    *("DigitalSignaturesSequence", "MACParametersSequence", "DataSetTrailingPadding", "InstanceCreatorUID"),
)
_WORD_SIZES = {"OW": 2, "OF": 4, "OL": 4, "OD": 8, "OV": 8}


def encode_derived(pixels: Array, source: Image, description: str) -> bytes:
    """`pixels`, already of the source's dtype, under a copy of the source's header."""
    assert source.header is not None
    dataset: Dataset = pydicom.dcmread(io.BytesIO(source.header))
    syntax = dataset.file_meta.TransferSyntaxUID
    dataset.walk(_to_little_endian if syntax == uid.ExplicitVRBigEndian else lambda *_: None)
    dataset = Dataset(dataset)  # forgets the encoding that it was read in
    if syntax in _LOSSY_METHODS and dataset.get("LossyImageCompression") != "01":
        dataset.LossyImageCompression = "01"
        dataset.LossyImageCompressionMethod = _LOSSY_METHODS[syntax]
    for keyword in _STALE_TAGS:
        dataset.pop(keyword, None)
    _mark_derived(dataset, source, description)
    if source.frames > 1:
        _keep_frame(dataset, source)
    if source.extent is not None:
        _move_geometry(dataset, source)
    _set_pixels(dataset, pixels, source)

    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    file = io.BytesIO()
    pydicom.dcmwrite(file, dataset, enforce_file_format=True)
    return file.getvalue()


def _to_little_endian(_: Dataset, element: DataElement) -> None:
    if element.VR in _WORD_SIZES and element.value:
        element.value = np.frombuffer(element.value, f"u{_WORD_SIZES[element.VR]}").byteswap().tobytes()


def _mark_derived(dataset: Dataset, source: Image, description: str) -> None:
    dataset.SOPClassUID = dataset.get("SOPClassUID") or uid.SecondaryCaptureImageStorage
    if dataset.get("SOPInstanceUID"):
        reference = Dataset()
        reference.ReferencedSOPClassUID = dataset.SOPClassUID
        reference.ReferencedSOPInstanceUID = dataset.SOPInstanceUID
        if source.frames > 1:
            reference.ReferencedFrameNumber = source.frame + 1
        dataset.SourceImageSequence = [reference]
    dataset.SOPInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(None), uid.generate_uid(None)
    kinds = dataset.get("ImageType")
    kinds = list(kinds) if isinstance(kinds, MultiValue) else []
    enhanced = (
        "SharedFunctionalGroupsSequence" in dataset or "Enhanced" in dataset.SOPClassUID.name
    )  # these may only be PRIMARY
    dataset.ImageType = ["DERIVED", "PRIMARY" if enhanced else "SECONDARY", *kinds[2:]]
    for element in dataset.iterall():
        if element.keyword == "FrameType":
            element.value = ["DERIVED", *element.value[1:]]
    earlier = dataset.get("DerivationDescription")
    dataset.DerivationDescription = (f"{description} Before: {earlier}" if earlier else description)[:1024]
    dataset.SeriesDescription = f"Denoised {dataset.get('SeriesDescription') or ''}".strip()[:64]
    dataset.InstanceCreationDate, dataset.InstanceCreationTime = datetime.now().strftime("%Y%m%d %H%M%S").split()


def _keep_frame(dataset: Dataset, source: Image) -> None:
    dataset.NumberOfFrames = 1
    if "PerFrameFunctionalGroupsSequence" in dataset:
        dataset.PerFrameFunctionalGroupsSequence = [dataset.PerFrameFunctionalGroupsSequence[source.frame]]
    pointers = dataset.get("FrameIncrementPointer") or []
    for tag in pointers if isinstance(pointers, MultiValue | list) else [pointers]:
        if tag in dataset and source.frames == dataset[tag].VM:
            dataset[tag].value = dataset[tag].value[source.frame]
    for keyword in ("RepresentativeFrameNumber", "StartTrim", "StopTrim"):
        dataset.pop(keyword, None)


def _move_geometry(dataset: Dataset, source: Image) -> None:
    """Keep distances and positions true after cropping or shrinking."""
    assert source.extent is not None
    scale = np.divide(source.extent[2:], source.pixels.shape)
    offset = np.add(source.extent[:2], (scale - 1) / 2)
    found = {element.keyword: element.value for element in dataset.iterall() if element.value}
    shift = np.zeros(3)
    if "PixelSpacing" in found and "ImageOrientationPatient" in found:
        across, down = np.array(found["ImageOrientationPatient"], float).reshape(2, 3)
        shift = (offset * np.array(found["PixelSpacing"], float)) @ np.stack([down, across])

    def move(parent: Dataset, element: DataElement) -> None:
        if element.keyword in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing") and element.VM == 2:
            element.value = [format_number_as_ds(float(value)) for value in np.array(element.value, float) * scale]
        elif element.keyword == "ImagePositionPatient" and element.VM == 3:
            element.value = [format_number_as_ds(float(value)) for value in np.array(element.value, float) + shift]
        elif element.tag.group >> 8 == 0x60 or any(
            word in element.keyword
            for word in ("Shutter", "CollimatorShape", "Edge", "Circular", "Polygonal", "Regions")
        ):  # overlays and outlines are given in the old pixels
            del parent[element.tag]

    dataset.walk(move)


def _set_pixels(dataset: Dataset, pixels: Array, source: Image) -> None:
    dataset.Rows, dataset.Columns = pixels.shape
    if not dataset.PhotometricInterpretation.startswith("MONOCHROME"):
        dataset.PhotometricInterpretation, dataset.SamplesPerPixel = "MONOCHROME2", 1
        dataset.BitsStored = 8 * pixels.itemsize
        for element in list(dataset):
            if "Palette" in element.keyword or element.keyword in ("PlanarConfiguration", "ICCProfile"):
                del dataset[element.tag]
    if pixels.dtype.kind == "f":
        setattr(dataset, "FloatPixelData" if pixels.itemsize == 4 else "DoubleFloatPixelData", pixels.tobytes())
        return
    dataset.BitsAllocated, dataset.HighBit = 8 * pixels.itemsize, dataset.BitsStored - 1
    lowest = -(2**dataset.HighBit) if dataset.PixelRepresentation else 0
    pixels = pixels.clip(lowest, lowest + 2**dataset.BitsStored - 1)
    if bounds := padding_range(dataset, pixels.dtype):  # a denoised pixel must not turn into padding
        original = source.pixels
        strayed = (pixels >= bounds[0]) & (pixels <= bounds[1]) & ((original < bounds[0]) | (original > bounds[1]))
        pixels[strayed] = np.where(original[strayed] > bounds[1], bounds[1] + 1, bounds[0] - 1)
    dataset.add_new(
        "PixelData", "OB" if pixels.itemsize == 1 else "OW", pixels.astype(pixels.dtype.newbyteorder("<")).tobytes()
    )
