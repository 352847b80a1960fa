"""Which files make a series, and in what order."""

import hashlib
from pathlib import Path

import numpy as np
import PIL.Image
import pydicom
import pytest
import tifffile

import coldpost
from coldpost.images.places import steps_between
from coldpost.images.saving.writing import encode_like
from coldpost.images.series.grouping import series_among
from coldpost.images.series.numbering import places_by_name
from coldpost.images.series.series import SeriesFile, as_series
from tests.images.test_places import joins
from tests.support import dicom_path

SLICES = np.random.default_rng(0).integers(0, 1000, (6, 20, 24), np.uint16)


def write_enhanced(folder, slices):
    """Two frames to a file, whose names run against their positions."""
    folder.mkdir(exist_ok=True)
    for index, frames in enumerate(slices.reshape(-1, 2, *slices.shape[1:])):
        dataset = pydicom.dcmread(dicom_path("eCT_Supplemental.dcm"))
        dataset.Rows, dataset.Columns, dataset.PixelData = *frames.shape[1:], frames.tobytes()
        dataset.SOPInstanceUID += f".{index}"
        for frame, group in enumerate(dataset.PerFrameFunctionalGroupsSequence):
            group.PlanePositionSequence[0].ImagePositionPatient = [0, 0, 10 * (2 * index + frame)]
        dataset.save_as(folder / f"e{9 - index}.dcm")


def write_slices(folder, tags):
    folder.mkdir(exist_ok=True)
    for index, (pixels, own) in enumerate(zip(SLICES, tags, strict=False)):
        dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
        dataset.Rows, dataset.Columns, dataset.PixelData = *pixels.shape, pixels.tobytes()
        dataset.update({"InstanceNumber": index, "ImagePositionPatient": [0, 0, 5 * index]} | own)
        dataset.save_as(folder / f"{9 - index}.dcm")
    return folder


def pixels_of(series):
    return [image.pixels for image in series]


def test_enhanced_files_are_one_series(tmp_path):
    write_enhanced(tmp_path, SLICES)
    series = coldpost.read_series(tmp_path)
    np.testing.assert_array_equal(pixels_of(series), SLICES)
    assert (list(abs(series.slice_positions())), all(joins(series))) == ([0, 10, 20, 30, 40, 50], True)


def test_angled_slabs_are_one_series_without_their_localiser(tmp_path):
    turned = [{"ImageOrientationPatient": [1, 0, 0, 0, np.cos(a).round(6), np.sin(a).round(6)]} for a in (0, 0.3, 1.57)]
    series, localiser = coldpost.read_all_series(write_slices(tmp_path, [turned[0]] * 3 + [turned[1]] * 2 + turned[2:]))
    np.testing.assert_array_equal([*pixels_of(series), *pixels_of(localiser)], SLICES)
    assert (joins(series), series.irregularities()) == ([True, True, False, True], {})


@pytest.mark.parametrize("tag", ["EchoNumbers", "TemporalPositionIdentifier"])
def test_echoes_and_times_come_volume_by_volume(tmp_path, tag):
    tags = [{"ImagePositionPatient": [0, 0, z], tag: volume} for z in (0, 2, 4) for volume in (1, 2)]
    series = coldpost.read_series(write_slices(tmp_path, tags))
    np.testing.assert_array_equal(pixels_of(series), SLICES[[0, 2, 4, 1, 3, 5]])
    assert (joins(series), series.irregularities()) == ([True, True, False, True, True], {})
    assert series.slice_positions()[series.middle] == 2


def test_series_without_a_uid_are_told_apart_by_their_other_tags_and_their_folders(tmp_path):
    write_slices(tmp_path / "a", [{"SeriesInstanceUID": "", "SeriesNumber": number} for number in (1, 1, 1, 2, 2)])
    write_slices(tmp_path / "b", [{"SeriesInstanceUID": "", "SeriesNumber": 1}] * 4)
    assert sorted(map(len, coldpost.read_all_series(tmp_path))) == [2, 3, 4]


def test_a_real_anonymised_body_is_one_series_in_and_out(external, tmp_path):
    series = coldpost.read_series(external / "series" / "body_without_uid")
    assert (list(np.diff(series.slice_positions())), joins(series)) == ([2] * 3, [True] * 3)
    for index, image in enumerate(series):
        (tmp_path / f"{index}.dcm").write_bytes(encode_like(image.pixels, image, ""))
    assert len(coldpost.read_series(tmp_path)) == 4


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_numbered_pictures_are_read_in_natural_order(tmp_path, suffix):
    for number, pixels in zip((8, 9, 10, 12, 13), SLICES, strict=False):
        PIL.Image.fromarray(pixels).save(tmp_path / f"scan2_{number}{suffix}")
    PIL.Image.fromarray(SLICES[5]).save(tmp_path / f"overview{suffix}")
    uploads = [SeriesFile(path.name, data=path.read_bytes()) for path in sorted(tmp_path.iterdir())]
    for series in coldpost.read_series(tmp_path), series_among(uploads)[0][0]:
        np.testing.assert_array_equal(pixels_of(series), SLICES[:5])
        assert (series.slice_positions(), joins(series)) == (None, [True, True, False, True])
        assert "number 12, after 10" in series.irregularities()[3]
    PIL.Image.fromarray(SLICES[5].T).save(odd := tmp_path / f"scan2_11{suffix}")
    with pytest.raises(coldpost.ColdpostError, match=r"holds 2 series.*scan2_11"):
        coldpost.read_series(tmp_path)
    odd.write_bytes(odd.read_bytes()[:300])
    with pytest.raises(coldpost.ColdpostError, match=r"scan2_11\.\w+ is (damaged|truncated)"):
        coldpost.read_series(tmp_path)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a0 a10 a20", [True, True]),
        ("t1_z1 t1_z2 t2_z1 t2_z2", [True, False, True]),
        ("z1_c0 z1_c1 z2_c0 z2_c1", [False] * 3),
        ("s1_c0 s1_c1 s2_c0 s2_c1", [False] * 3),
        ("a1_120359 a2_120400 a3_120401", [True, True]),
    ],
)
def test_other_numbers_in_a_name(names, expected):
    assert [step.joins for step in steps_between(places_by_name(names.split()))] == expected


def test_slices_that_come_last_get_a_message_that_names_the_axis_order(tmp_path):
    np.save(tmp_path / "a.npy", SLICES.T)
    tifffile.imwrite(tmp_path / "a.tif", SLICES.T)
    for name in "a.npy", "a.tif":
        with pytest.raises(coldpost.ColdpostError, match=r"axis order is \(slices, rows, columns\)"):
            coldpost.read_series(tmp_path / name)
    np.save(tmp_path / "a.npy", SLICES[:2].T)
    assert "axis order" in coldpost.read_image(tmp_path / "a.npy").notices[0]
    assert "axis order" in as_series(np.zeros((40, 40, 20))).irregularities()[0]
    assert not as_series(np.zeros((20, 40, 40))).irregularities()


def test_a_series_digest_reads_each_file_once_and_holds_it_to_its_content(tmp_path, monkeypatch):
    series, opened, real = coldpost.read_series(write_slices(tmp_path, [{}] * 3)), [], SeriesFile.open
    contents = [Path(file.path).read_bytes() for file in series.files]
    monkeypatch.setattr(SeriesFile, "open", lambda file: opened.append(file) or real(file))
    assert series.digest == hashlib.sha256(b"".join(contents)).hexdigest()
    assert [file.digest for file in series.files] == [hashlib.sha256(each).hexdigest() for each in contents]
    assert opened == list(series.files)
    Path(series.files[1].path).write_bytes(contents[0])
    with pytest.raises(coldpost.ColdpostError, match="changed while it was in use"):
        series[1]
