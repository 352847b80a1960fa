import io
import re
import subprocess
import zlib

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate

from coldpost import ColdpostError, read_image
from coldpost.images.files import decode_image
from coldpost.images.image import Region
from coldpost.images.saving.precision import Precision
from coldpost.images.saving.writing import encode_like
from tests.support import dicom_bytes, dicom_path, program, rms

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TWINS = [
    ("MR_small_implicit.dcm", "MR_small.dcm"),
    ("MR_small_bigendian.dcm", "MR_small.dcm"),
    ("MR_small_RLE.dcm", "MR_small.dcm"),
    ("MR_small_jpeg_ls_lossless.dcm", "MR_small.dcm"),
    ("MR_small_jp2klossless.dcm", "MR_small.dcm"),
    ("693_J2KR.dcm", "693_UNCR.dcm"),
    ("RG3_J2KR.dcm", "RG3_UNCR.dcm"),
]
OTHERS = [
    "CT_small.dcm",
    "JPEG-LL.dcm",
    "JPGExtended.dcm",
    "RG1_J2KI.dcm",
    "eCT_Supplemental.dcm",
    "OBXXXX1A_expb.dcm",
    "US1_J2KR.dcm",
    "emri_small.dcm",
]


def test_a_palette_reads_the_same_in_either_byte_order():
    little, big = (read_image(dicom_path(name)).pixels for name in ("OBXXXX1A.dcm", "OBXXXX1A_expb.dcm"))
    np.testing.assert_array_equal(big, little, strict=True)


def derived(image, values=None):
    return pydicom.dcmread(
        io.BytesIO(encode_like(image.pixels if values is None else values, image, "How it was made."))
    )


def last_bytes(name, dtype):
    """The pixels of a little-endian file, found without a DICOM library."""
    data = dicom_path(name).read_bytes()
    if name == "image_dfl.dcm":
        data = zlib.decompressobj(-15).decompress(data[144 + int.from_bytes(data[140:144], "little") :])
    start = re.search(rb"\xe0\x7f\x10\0O[BW]\0\0(....)", data, re.DOTALL)
    return np.frombuffer(data[start.end() :][: int.from_bytes(start[1], "little")], dtype)


@pytest.mark.parametrize(("name", "plain"), [*TWINS, ("image_dfl.dcm", "image_dfl.dcm")])
def test_each_encoding_gives_the_bytes_of_its_plain_twin(name, plain):
    pixels = read_image(dicom_path(name)).pixels
    np.testing.assert_array_equal(pixels.ravel(), last_bytes(plain, pixels.dtype))


def lossless_jpeg(pixels, bits):
    space = "YCbCr" if pixels.ndim == 3 else None
    stream = imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=bits, colorspace=space, outcolorspace=space)
    return stream.replace(b"\3\1\0\2\0\3\0", b"\3\1\0\2\x10\3\x10", 1)  # the encoder names the wrong tables for chroma


CODECS = {
    uid.JPEGLosslessSV1: lossless_jpeg,
    uid.JPEGLSLossless: lambda pixels, bits: imagecodecs.jpegls_encode(pixels),
    uid.JPEG2000Lossless: lambda pixels, bits: imagecodecs.jpeg2k_encode(
        pixels, codecformat="j2k", reversible=True, bitspersample=bits, mct=False
    ),
}
each_codec = pytest.mark.parametrize("syntax", CODECS, ids=lambda syntax: syntax.keyword)
VALUES = np.random.default_rng(0).integers(0, 2**14, (24, 32), dtype=np.uint16)


def compressed(stream, syntax, **tags):
    dataset = changed("CT_small.dcm", Rows=24, Columns=32, PixelData=encapsulate([bytes(stream)]), **tags)
    dataset.file_meta.TransferSyntaxUID = syntax
    del dataset.PixelPaddingValue
    return decode_image(dicom_bytes(dataset), "x")


def changed(name, **tags):
    dataset = pydicom.dcmread(dicom_path(name))
    dataset.update(tags)
    return dataset


@each_codec
def test_a_stream_deeper_than_bits_stored_does_not_wrap_in_or_out(syntax):
    image = compressed(CODECS[syntax](VALUES, 14), syntax, BitsStored=12, HighBit=11, PixelRepresentation=0)
    np.testing.assert_array_equal(image.pixels, VALUES)
    np.testing.assert_array_equal(derived(image).pixel_array, VALUES)
    assert "header says 12" in image.notices[0]


@each_codec
@pytest.mark.parametrize("bits", [14, 16])
def test_signed_values_in_an_unsigned_stream(syntax, bits):
    signed = VALUES.astype(np.int16) - 2**13
    image = compressed(CODECS[syntax](signed.view(np.uint16) & (2**bits - 1), bits), syntax, BitsStored=14, HighBit=13)
    np.testing.assert_array_equal(image.pixels, signed, strict=True)
    assert image.notices == ()


@each_codec
def test_grey_saved_as_ybr_is_its_luma(syntax):
    luma = (VALUES >> 6).astype(np.uint8)
    stream = CODECS[syntax](np.dstack([luma, np.full((24, 32, 2), 128, np.uint8)]), 8)
    eight = {"BitsAllocated": 8, "BitsStored": 8, "HighBit": 7, "PixelRepresentation": 0, "PlanarConfiguration": 0}
    image = compressed(stream, syntax, SamplesPerPixel=3, PhotometricInterpretation="YBR_FULL", **eight)
    np.testing.assert_array_equal(image.pixels, luma)


def test_a_jpeg_in_rgb_that_does_not_say_so():
    plain, lossy = (
        read_image(dicom_path(f"SC_{name}.dcm")) for name in ("rgb_jpeg_app14_dcmd", "jpeg_no_color_transform_2")
    )
    assert rms(plain.pixels - lossy.pixels.astype(int)) < 1
    plain, lossy = (read_image(dicom_path(f"SC_{name}.dcm")) for name in ("rgb_jpeg_dcmd", "jpeg_no_color_transform"))
    assert rms(plain.pixels - lossy.pixels.astype(int)) < 1


@each_codec
def test_padding_after_the_end_marker_is_not_truncation(syntax):
    stream = bytes(CODECS[syntax](VALUES, 14))
    np.testing.assert_array_equal(compressed(stream + bytes(500), syntax).pixels, VALUES)
    with pytest.raises(ColdpostError, match="no end marker"):
        compressed(stream[:-90] + bytes(500), syntax)


@pytest.mark.parametrize(
    ("reversible", "tags", "flag"),
    [
        (False, {}, "01"),
        (True, {}, "01"),
        (False, {"LossyImageCompression": "00"}, "01"),
        (True, {"LossyImageCompression": "00"}, "00"),
    ],
)
def test_jpeg_2000_counts_as_lossy_unless_it_credibly_denies_it(reversible, tags, flag):
    stream = imagecodecs.jpeg2k_encode(VALUES, 60, codecformat="j2k", reversible=reversible)
    assert derived(compressed(stream, uid.JPEG2000, PixelRepresentation=0, **tags)).LossyImageCompression == flag


@pytest.mark.parametrize(("text", "window"), [(b"40,5", (-9.5, 90.5)), (b"soft", None), (b"NaN ", None)])
def test_a_window_never_refuses_an_image(text, window):
    data = dicom_bytes(changed("CT_small.dcm", WindowCenter="77.7", WindowWidth=100)).replace(b"77.7", text)
    image = decode_image(data, "x")
    assert (image.window, bool(image.notices)) == (window, window is None)
    assert derived(image).get_item("WindowCenter").value == text


@pytest.mark.parametrize("kind", ["US", "OW"])
def test_a_voi_lut_gives_the_window_and_its_curve(kind):
    table, item = (np.linspace(-1, 2, 301).clip(0, 1) ** 2 * 4000).astype("<u2"), pydicom.Dataset()
    item.add_new("LUTDescriptor", "SS", [301, -200, 12])
    item.add_new("LUTData", kind, table.tolist() if kind == "US" else table.tobytes())
    image = decode_image(dicom_bytes(changed("CT_small.dcm", VOILUTSequence=[item])), "x")
    assert image.window == pytest.approx((-100, 0), abs=1)
    np.testing.assert_allclose(image.tone, np.linspace(0, 1, 256) ** 2, atol=0.01)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian])
def test_texts_and_odd_tags_pass_through_byte_for_byte(syntax):
    other = pydicom.Dataset()
    other.PatientID = "ID-Mxller"
    dataset = changed("CT_small.dcm", SpecificCharacterSet="ISO_IR 192", OtherPatientIDsSequence=[other])
    dataset.update({"PatientName": "Name-Mxller", "SeriesDescription": "Series-Mxller", "SliceThickness": "77.7"})
    dataset.add_new("DiffusionBValue", "OB", b"odd?")
    dataset.file_meta.TransferSyntaxUID, file = syntax, io.BytesIO()
    pydicom.dcmwrite(
        file, dataset, implicit_vr=syntax.is_implicit_VR, little_endian=syntax.is_little_endian, force_encoding=True
    )
    data = file.getvalue().replace(b"Mxller", b"M\xfcller").replace(b"77.7", b"7;7!")
    image = decode_image(data, "x").cropped(Region(0, 0, 32, 32))
    written = encode_like(image.pixels, image, "")
    for kept in b"ID-M\xfcller", b"Name-M\xfcller", b"Denoised Series-M\xfcller", b"7;7!", b"odd?":
        assert kept in written
    np.testing.assert_array_equal(pydicom.dcmread(io.BytesIO(written)).pixel_array, image.pixels)


def with_overlay(dataset, bits=16, position=12):
    for element, kind, value in (0x10, "US", 24), (0x11, "US", 32), (0x100, "US", bits), (0x102, "US", position):
        dataset.add_new((0x6002, element), kind, value)
    return dataset


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, *CODECS], ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("gain", [1, 16])
def test_an_overlay_in_the_unused_bits_is_in_neither_the_pixels_nor_the_result(syntax, gain):
    words = VALUES >> 2 | np.eye(24, 32, dtype="u2") << 12
    data = encapsulate([bytes(CODECS[syntax](words, 16))]) if syntax in CODECS else words.tobytes()
    dataset = changed("CT_small.dcm", Rows=24, Columns=32, PixelData=data, BitsStored=12, HighBit=11)
    dataset.PixelRepresentation, dataset.file_meta.TransferSyntaxUID = 0, syntax
    del dataset.PixelPaddingValue
    image = decode_image(dicom_bytes(with_overlay(dataset)), "x")
    np.testing.assert_array_equal(image.pixels, VALUES >> 2)
    assert "overlay" in image.notices[0]
    output = pydicom.dcmread(io.BytesIO(encode_like(image.pixels, image, "", precision=Precision(gain=gain))))
    assert not output.group_dataset(0x6002)


def test_an_overlay_whose_data_were_removed_is_not_said_to_lie_in_the_pixels():
    assert decode_image(dicom_bytes(with_overlay(changed("CT_small.dcm"), 1, 0)), "x").notices == ()


def test_an_overlay_with_data_of_its_own_stays_unless_it_is_of_other_frames():
    dataset = with_overlay(changed("emri_small.dcm"), 1, 0)
    dataset.add_new(0x60023000, "OW", np.packbits(np.eye(24, 32, dtype=bool), bitorder="little").tobytes())
    np.testing.assert_array_equal(
        derived(decode_image(dicom_bytes(dataset), "x")).overlay_array(0x6002), np.eye(24, 32)
    )
    dataset.add_new(0x60020051, "US", 3)  # Image Frame Origin
    assert not derived(decode_image(dicom_bytes(dataset), "x")).group_dataset(0x6002)


@pytest.mark.parametrize("shift", [0, 4], ids=["as it is often misstated", "as it says"])
def test_values_in_the_high_bits(shift):
    values = (VALUES >> 2).astype("i2") - 2048
    dataset = changed("CT_small.dcm", Rows=24, Columns=32, PixelData=(values << shift).tobytes(), BitsStored=12)
    image = decode_image(dicom_bytes(dataset), "x")
    np.testing.assert_array_equal((image.pixels, derived(image).pixel_array), (values, values))


@pytest.mark.parametrize(
    ("kind", "shape", "inverted"),
    [("MONOCHROME2", "INVERSE", True), ("MONOCHROME1", "INVERSE", True), ("MONOCHROME2", "IDENTITY", False)],
)
def test_the_presentation_lut_shape_gives_the_polarity(kind, shape, inverted):
    dataset = changed("CT_small.dcm", PhotometricInterpretation=kind, PresentationLUTShape=shape)
    image = decode_image(dicom_bytes(dataset), "x")
    assert image.inverted == decode_image(encode_like(image.pixels, image, ""), "x").inverted == inverted


@pytest.mark.parametrize(
    ("kind", "power", "window"),
    [
        (uid.XRayAngiographicImageStorage, 2, (100, 400)),  # in stored values
        (uid.XRayAngiographicImageStorage, 1, (200, 800)),  # the same, through what is a rescale
        (uid.ComputedRadiographyImageStorage, 2, (100, 200)),  # where the table gives 100 and 400
        (uid.ComputedRadiographyImageStorage, 1, (100, 400)),
    ],
)
def test_a_window_survives_a_modality_lut(kind, power, window):
    table, inputs = pydicom.Dataset(), np.arange(512)
    table.add_new("LUTDescriptor", "US", [512, 0, 16])
    table.add_new("LUTData", "US", (2 * inputs if power == 1 else inputs**2 // 100).tolist())
    dataset = changed("CT_small.dcm", SOPClassUID=kind, ModalityLUTSequence=[table], BitsStored=9, HighBit=8)
    dataset.update({"WindowCenter": 250, "WindowWidth": 300, "PixelRepresentation": 0})
    assert decode_image(dicom_bytes(dataset), "x").window == pytest.approx(window)


def test_a_private_tag_of_the_wrong_length_is_copied():
    odd = b"\x19\0\x02\x10UN\0\0\x02\0\0\0ab"
    image = decode_image(
        dicom_path("CT_small.dcm").read_bytes().replace(b"\x19\0\x02\x10SL\x04\0\x90\x03\0\0", odd), "x"
    )
    assert odd in encode_like(image.pixels, image, "")


def test_only_the_tags_that_give_the_pixels_their_meaning_must_be_parsable():
    refused = set()
    for element in pydicom.dcmread(dicom_path("CT_small.dcm")):
        if element.is_private or element.keyword in ("SpecificCharacterSet", "PixelData"):
            continue
        dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
        dataset[element.tag] = RawDataElement(element.tag, "FD", 2, b"ab", 0, False, True)
        try:
            image = decode_image(dicom_bytes(dataset), "x").cropped(Region(0, 0, 16, 16))
        except ColdpostError:
            refused.add(element.tag.group)
        else:
            assert encode_like(image.pixels, image, "")
    assert refused == {0x28}


def test_a_long_description_is_cut_between_characters():
    dataset = changed("CT_small.dcm", SpecificCharacterSet="ISO_IR 192", SeriesDescription="é" * 60)
    assert derived(decode_image(dicom_bytes(dataset), "x")).SeriesDescription == "Denoised " + "é" * 55


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("flip", ["NO", "YES"])
def test_a_crop_moves_the_field_of_view(turns, flip):
    detector = np.arange(64 * 48, dtype=np.int16).reshape(64, 48)  # each value says where it was measured
    pixels = np.rot90(detector, -turns)[:, :: -1 if flip == "YES" else 1]
    dataset = changed("CT_small.dcm", Rows=pixels.shape[0], Columns=pixels.shape[1], PixelData=pixels.tobytes())
    dataset.update({"ImagerPixelSpacing": [2, 2], "DetectorElementSpacing": [1, 1], "FieldOfViewOrigin": [100, 200]})
    dataset.update({"FieldOfViewRotation": 90 * turns, "FieldOfViewHorizontalFlip": flip})
    dataset.update({"FieldOfViewShape": "ROUND", "FieldOfViewDimensions": 128})
    output = derived(decode_image(dicom_bytes(dataset), "x").cropped(Region(3, 7, 20, 30)))
    row, column = divmod(int(output.pixel_array.min()), 48)
    assert output.FieldOfViewOrigin == [100 + 2 * row, 200 + 2 * column]
    assert (output.FieldOfViewShape, output.FieldOfViewDimensions) == ("RECTANGLE", [40, 60])


@pytest.mark.parametrize("increments", [2.5, [2.5 * frame for frame in range(10)]])
def test_a_frame_of_a_rotation_has_its_own_angle(increments):
    dataset = changed("emri_small.dcm", SOPClassUID=uid.XRayAngiographicImageStorage, PositionerMotion="DYNAMIC")
    dataset.update({"PositionerPrimaryAngle": -30, "PositionerPrimaryAngleIncrement": increments})
    output = derived(decode_image(dicom_bytes(dataset), "x", frame=4))
    assert (output.PositionerPrimaryAngle, output.PositionerMotion) == (-20, "STATIC")
    assert "PositionerPrimaryAngleIncrement" not in output


def test_a_slice_of_a_nuclear_medicine_volume_is_valid_and_in_its_place(tmp_path):
    detector = pydicom.Dataset()
    detector.update({"ImagePositionPatient": [1, 2, 3], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]})
    dataset = changed("emri_small.dcm", SOPClassUID=uid.NuclearMedicineImageStorage, SpacingBetweenSlices=-2)
    dataset.update({"ImageType": ["ORIGINAL", "PRIMARY", "RECON TOMO", "EMISSION"], "FrameIncrementPointer": 0x540080})
    dataset.update({"SliceVector": list(range(1, 11)), "NumberOfSlices": 10, "DetectorInformationSequence": [detector]})
    dataset.save_as(tmp_path / "in.dcm")
    assert new_errors(tmp_path / "in.dcm", tmp_path, frame=4) == set()
    assert pydicom.dcmread(tmp_path / "out.dcm").DetectorInformationSequence[0].ImagePositionPatient == [1, 2, -5]


@pytest.mark.parametrize("kind", [uid.PositronEmissionTomographyImageStorage, uid.BreastTomosynthesisImageStorage])
def test_classes_that_may_only_be_primary_stay_so(kind, tmp_path):
    changed("CT_small.dcm", SOPClassUID=kind).save_as(tmp_path / "in.dcm")
    assert new_errors(tmp_path / "in.dcm", tmp_path) == set()


def test_a_file_without_preamble_meta_or_suffix():
    dataset = pydicom.dcmread(dicom_path("MR_small_implicit.dcm"))
    file = io.BytesIO()
    pydicom.Dataset(dataset).save_as(file, implicit_vr=True, little_endian=True)
    assert b"DICM" not in file.getvalue()[:132]
    image = decode_image(file.getvalue(), "IM0001")
    np.testing.assert_array_equal(derived(image).pixel_array, dataset.pixel_array)


def test_units_window_and_polarity():
    ct, chest = read_image(dicom_path("CT_small.dcm")), read_image(dicom_path("RG1_UNCR.dcm"))
    assert (ct.slope, ct.intercept, ct.units, ct.inverted) == (1, -1024, "HU", False)
    assert (chest.window, chest.inverted) == ((0, 30000), True)
    assert read_image(dicom_path("eCT_Supplemental.dcm")).intercept == -1024


@pytest.mark.parametrize("name", ["emri_small_RLE.dcm", "emri_small_big_endian.dcm", "emri_small_jpeg_ls_lossless.dcm"])
def test_the_chosen_frame_goes_in_and_out(name):
    output = derived(read_image(dicom_path(name), frame=7))
    np.testing.assert_array_equal(output.pixel_array, pydicom.dcmread(dicom_path("emri_small.dcm")).pixel_array[7])
    assert output.SourceImageSequence[0].ReferencedFrameNumber == 8


def test_what_cannot_be_read_names_its_cause():
    for name, cause in ("rtplan.dcm", "no pixel data"), ("MR_truncated.dcm", "truncated"):
        with pytest.raises(ColdpostError, match=cause):
            read_image(dicom_path(name))
    dataset = pydicom.dcmread(dicom_path("MR_small_jp2klossless.dcm"))
    for side, cause in (60_000, "limit of 64 megapixels"), (16, "damaged"):
        dataset.Rows = dataset.Columns = side
        with pytest.raises(ColdpostError, match=cause):
            decode_image(dicom_bytes(dataset), "x")


def test_a_derived_file_says_what_it_is():
    source = pydicom.dcmread(dicom_path("RG1_J2KI.dcm"))
    output = derived(read_image(dicom_path("RG1_J2KI.dcm")))
    assert output.ImageType[0] == "DERIVED"
    assert output.SOPInstanceUID == output.file_meta.MediaStorageSOPInstanceUID != source.SOPInstanceUID
    assert output.SeriesInstanceUID != source.SeriesInstanceUID
    assert output.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert output.DerivationDescription.startswith("How it was made.")
    assert output.LossyImageCompression == "01"
    for keyword in ("StudyInstanceUID", "PatientID", "PhotometricInterpretation", "BitsStored", "Rows", "WindowWidth"):
        assert output[keyword].value == source[keyword].value


def test_padding_is_kept_and_never_made():
    dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
    pixels = dataset.pixel_array.copy()
    pixels[:10] = -2000
    dataset.PixelData = pixels.tobytes()
    image = decode_image(dicom_bytes(dataset), "x")
    assert image.limits[0] > 0
    output = derived(image, np.full(pixels.shape, -2000.2)).pixel_array
    np.testing.assert_array_equal(output == -2000, pixels == -2000)


def test_geometry_stays_true_after_cropping_and_shrinking():
    source = pydicom.dcmread(dicom_path("CT_small.dcm"))
    output = derived(read_image(dicom_path("CT_small.dcm")).shrunk(64).cropped(Region(10, 4, 32, 40)))
    spacing = source.PixelSpacing[0]
    assert output.pixel_array.shape == (32, 40)
    assert output.PixelSpacing == pytest.approx([2 * spacing] * 2)
    assert output.ImagePositionPatient == pytest.approx(
        np.add(source.ImagePositionPatient, [8.5 * spacing, 20.5 * spacing, 0])
    )


def errors(file, pattern="^Error.*"):
    report = subprocess.run([program("dciodvfy"), file], capture_output=True, text=True, errors="replace", check=False)
    return set(re.findall(pattern, report.stderr, re.MULTILINE))


def new_errors(path, folder, frame=0):
    image = read_image(path, frame)
    (folder / "out.dcm").write_bytes(encode_like(image.pixels, image, "How it was made."))
    np.testing.assert_array_equal(pydicom.dcmread(folder / "out.dcm").pixel_array, image.pixels)
    return errors(folder / "out.dcm") - errors(path)


@pytest.mark.parametrize("name", [name for name, _ in TWINS] + OTHERS)
def test_dciodvfy_finds_no_new_error(name, tmp_path):
    assert new_errors(dicom_path(name), tmp_path) == set()


CLASSES = {
    "CR": ["ComputedRadiographyImageStorage"],
    "DX": ["DigitalXRayImageStorageForPresentation", "XRay3DCraniofacialImageStorage"],
    "MG": ["DigitalMammographyXRayImageStorageForProcessing", "BreastTomosynthesisImageStorage"],
    "CT": ["CTImageStorage", "EnhancedCTImageStorage", "LegacyConvertedEnhancedCTImageStorage"],
    "MR": ["MRImageStorage", "EnhancedMRImageStorage", "LegacyConvertedEnhancedMRImageStorage"],
    "PT": ["PositronEmissionTomographyImageStorage", "EnhancedPETImageStorage"],
    "NM": ["NuclearMedicineImageStorage"],
    "XA": ["XRayAngiographicImageStorage", "EnhancedXAImageStorage", "XRay3DAngiographicImageStorage"],
    "RF": ["XRayRadiofluoroscopicImageStorage", "EnhancedXRFImageStorage"],
    "US": ["UltrasoundImageStorage", "EnhancedUSVolumeStorage"],
    "RTIMAGE": ["RTImageStorage"],
    "OT": ["SecondaryCaptureImageStorage", "MultiFrameGrayscaleWordSecondaryCaptureImageStorage"],
}


@pytest.mark.parametrize(("modality", "kind"), [(key, kind) for key, kinds in CLASSES.items() for kind in kinds])
def test_a_result_of_few_counts_is_valid_in_every_class(modality, kind, tmp_path):
    has_groups = re.search("Enhanced|3D|Tomosynthesis|MultiFrame", kind)
    dataset = changed("eCT_Supplemental.dcm" if has_groups else "MR_small.dcm", Modality=modality, Rows=32, Columns=32)
    dataset.SOPClassUID = dataset.file_meta.MediaStorageSOPClassUID = getattr(uid, kind)
    dataset.PixelData = np.random.default_rng(0).poisson(2, (2 if has_groups else 1, 32, 32)).astype("u2").tobytes()
    dataset.update({"PixelRepresentation": 0, "ImageType": ["ORIGINAL", "PRIMARY", *dataset.ImageType[2:]]})
    for keyword in dataset.dir("Palette"):
        del dataset[keyword]
    dataset.save_as(tmp_path / "in.dcm")
    image = read_image(tmp_path / "in.dcm")
    precision = Precision.of([image])
    assert precision.is_float or kind != "NuclearMedicineImageStorage"
    assert precision == Precision() or kind != "MRImageStorage"
    (tmp_path / "out.dcm").write_bytes(encode_like(image.pixels, image, "", precision=Precision(gain=precision.gain)))
    faults = "^Error.*|^Warning - Attribute is not present in standard.*"
    assert errors(tmp_path / "out.dcm", faults) - errors(tmp_path / "in.dcm", faults) == set()


def test_an_enhanced_result_says_in_its_functional_groups_what_it_is_derived_from():
    source = pydicom.dcmread(dicom_path("eCT_Supplemental.dcm"))
    first = derived(read_image(dicom_path("eCT_Supplemental.dcm"), 1))
    (derivation,) = first.SharedFunctionalGroupsSequence[0].DerivationImageSequence
    (reference,) = derivation.SourceImageSequence
    assert (reference.ReferencedSOPInstanceUID, reference.ReferencedFrameNumber) == (source.SOPInstanceUID, 2)
    (series,) = first.SourceImageEvidenceSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == source.SeriesInstanceUID
    assert not {"SourceImageSequence", "DerivationDescription"} & set(first.dir())
    (again,) = derived(decode_image(dicom_bytes(first), "x")).SharedFunctionalGroupsSequence[0].DerivationImageSequence
    assert again.DerivationDescription == "How it was made. Before: How it was made."


@pytest.mark.parametrize("name", ["RG2_JPLL", "RG2_JPLY", "XA1_JLSL", "CT1_RLE", "MG1_J2KI"])
def test_files_as_devices_write_them(name, external, tmp_path):
    assert new_errors(external / "dicom" / f"{name}.dcm", tmp_path) == set()


def test_twelve_bit_lossy_jpeg_is_near_its_lossless_twin(external):
    lossless, lossy = (read_image(external / "dicom" / f"RG2_{kind}.dcm").pixels for kind in ("JPLL", "JPLY"))
    assert np.mean(lossless == 0) == pytest.approx(0.22, abs=0.01)
    assert 0 < rms(lossless.astype(int) - lossy) < 10
