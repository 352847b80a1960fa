"""A study as a PACS exports it: with reports beside the images, a DICOMDIR, and perhaps zipped."""

import io
import shutil
import zipfile

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.fileset import FileSet

import coldpost
from coldpost.images.series.grouping import series_among
from coldpost.images.series.series import SeriesFile
from tests.support import dicom_bytes, dicom_path

SLICES = np.random.default_rng(0).normal(1000, 30, (3, 24, 24)).astype("i2")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def slice_of(index):
    dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
    dataset.Rows, dataset.Columns, dataset.PixelData = 24, 24, SLICES[index].tobytes()
    dataset.update({"SOPInstanceUID": f"2.25.{index + 1}", "ImagePositionPatient": [0, 0, 5 * index]})
    return dataset


@pytest.fixture
def export(tmp_path):
    files = FileSet()
    for index in range(3):
        files.add(slice_of(index))
    for number, kind in enumerate((uid.XRayRadiationDoseSRStorage, uid.GrayscaleSoftcopyPresentationStateStorage)):
        other, name = slice_of(0), pydicom.Dataset()
        del other.PixelData
        name.update({"CodeValue": "113701", "CodingSchemeDesignator": "DCM", "CodeMeaning": "Dose Report"})
        other.update({"SOPClassUID": kind, "SOPInstanceUID": f"2.25.1{number}", "SeriesInstanceUID": f"2.25.2{number}"})
        other.update({"CompletionFlag": "COMPLETE", "VerificationFlag": "UNVERIFIED", "ContentLabel": "A"})
        other.update({"PresentationCreationDate": "20200101", "PresentationCreationTime": "1200"})
        other.update({"ConceptNameCodeSequence": [name], "ReferencedSeriesSequence": [pydicom.Dataset()]})
        other.file_meta.MediaStorageSOPClassUID = kind
        files.add(other)
    files.write(tmp_path / "export")
    shutil.make_archive(tmp_path / "export", "zip", tmp_path / "export")
    return tmp_path


@pytest.mark.parametrize("given", ["export", "export/DICOMDIR", "export.zip"])
def test_an_export_is_one_series_and_what_is_no_image_is_no_failure(command, export, given):
    np.testing.assert_array_equal([image.pixels for image in coldpost.read_series(export / given)], SLICES)
    arguments = "denoise", export / given, "--iterations", 1, "-o", export / "out"
    done = command(*arguments)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (0, "3 denoised, 0 skipped, 0 failed.")
    assert "no image, but DICOM's X-Ray Radiation Dose SR" in done.stderr
    assert len(coldpost.read_series(export / "out" / "PT000000" / "ST000000" / "SE000000")) == 3
    assert command(*arguments).stderr.endswith("0 denoised, 3 skipped, 0 failed.\n")


def test_an_uploaded_zip_file_is_its_series(export):
    (series,), left_out = series_among([SeriesFile("export.zip", data=(export / "export.zip").read_bytes())])
    assert (len(series), len(left_out)) == (3, 2)


def test_a_slice_that_is_cut_short_or_missing_is_a_failure(command, export):
    last = max((export / "export").rglob("IM*"))
    last.write_bytes(last.read_bytes()[:1000])
    done = command("denoise", last, *(export / "export").rglob("SR*"), "-o", export / "out")
    assert (done.returncode, "it is truncated" in done.stderr) == (1, True)
    last.unlink()
    with pytest.raises(coldpost.ColdpostError, match=r"lists the image .*IM000002, which is missing"):
        coldpost.read_series(export / "export" / "DICOMDIR")


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return file.getvalue()


def test_no_name_in_a_zip_file_leads_out_of_the_output(command, tmp_path):
    names = "../../up.dcm", f"{tmp_path}/root.dcm", "C:\\Doe^Jane\\..\\drive.dcm", "__MACOSX/._up.dcm"
    (tmp_path / "a.zip").write_bytes(zipped((name, dicom_bytes(slice_of(0))) for name in names))
    output = tmp_path / "deep" / "er" / "out"
    done = command("denoise", tmp_path / "a.zip", "--add-noise", 0.1, "--iterations", 1, "-o", output)
    assert done.returncode == 0
    written = sorted(tmp_path.rglob("*.denoised.dcm"))
    assert [path.is_relative_to(output) for path in written] == [True] * 3
    assert "Jane" not in (output / "Doe^Jane" / "drive.json").read_text()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped([("a.png", b"x"), ("./a.png", b"y")]), r"two files named a\.png"),
        (zipped([("a.png", b"x")], zipfile.ZIP_BZIP2), "another method than Deflate"),
        (zipped([("a.png", b"x")]).replace(b"PK\1\2\x14\3\x14\0\0", b"PK\1\2\x14\3\x14\0\1"), "encrypted"),
        (zipped([("a.png", b"x")])[:-9], "damaged"),
        (zipped([("README", b"words"), ("inner.zip", zipped([("a.png", b"x")]))]), "no images"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_zip_file_that_cannot_be_read_says_why(data, cause):
    with pytest.raises(coldpost.ColdpostError, match=cause):
        series_among([SeriesFile("a.zip", data=data)])
