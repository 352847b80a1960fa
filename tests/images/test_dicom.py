import io
import re
import subprocess

import numpy as np
import pydicom
import pytest

from coldpost import ColdpostError, read_image
from coldpost.images.files import decode_image, encode_like
from coldpost.images.image import Region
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
    ("image_dfl.dcm", "image_dfl.dcm"),
]
OTHERS = [
    "CT_small.dcm",
    "JPEG-LL.dcm",
    "JPGExtended.dcm",
    "RG1_J2KI.dcm",
    "eCT_Supplemental.dcm",
    "OBXXXX1A_expb.dcm",
    "US1_J2KR.dcm",
]


def test_a_palette_reads_the_same_in_either_byte_order():
    little, big = (read_image(dicom_path(name)).pixels for name in ("OBXXXX1A.dcm", "OBXXXX1A_expb.dcm"))
    np.testing.assert_array_equal(big, little, strict=True)


def derived(image, values=None):
    return pydicom.dcmread(
        io.BytesIO(encode_like(image.pixels if values is None else values, image, "How it was made."))
    )


@pytest.mark.parametrize(("name", "plain"), TWINS)
def test_each_encoding_gives_the_pixels_of_its_plain_twin(name, plain):
    np.testing.assert_array_equal(read_image(dicom_path(name)).pixels, pydicom.dcmread(dicom_path(plain)).pixel_array)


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


def new_errors(path, folder):
    def errors(file):
        report = subprocess.run(
            [program("dciodvfy"), file], capture_output=True, text=True, errors="replace", check=False
        )
        return set(re.findall("^Error.*", report.stderr, re.MULTILINE))

    image = read_image(path)
    (folder / "out.dcm").write_bytes(encode_like(image.pixels, image, "How it was made."))
    np.testing.assert_array_equal(pydicom.dcmread(folder / "out.dcm").pixel_array, image.pixels)
    return errors(folder / "out.dcm") - errors(path)


@pytest.mark.parametrize("name", [name for name, _ in TWINS[:-1]] + OTHERS)
def test_dciodvfy_finds_no_new_error(name, tmp_path):
    assert new_errors(dicom_path(name), tmp_path) == set()


@pytest.mark.parametrize("name", ["RG2_JPLL", "RG2_JPLY", "XA1_JLSL", "CT1_RLE", "MG1_J2KI"])
def test_files_as_devices_write_them(name, external, tmp_path):
    assert new_errors(external / "dicom" / f"{name}.dcm", tmp_path) == set()


def test_twelve_bit_lossy_jpeg_is_near_its_lossless_twin(external):
    lossless, lossy = (read_image(external / "dicom" / f"RG2_{kind}.dcm").pixels for kind in ("JPLL", "JPLY"))
    assert np.mean(lossless == 0) == pytest.approx(0.22, abs=0.01)
    assert 0 < rms(lossless.astype(int) - lossy) < 10
