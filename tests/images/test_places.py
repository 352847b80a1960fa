"""Which slices follow each other, by their headers."""

import numpy as np
import pydicom
import pytest
import SimpleITK

import coldpost
from coldpost.images.places import Place, steps_between
from coldpost.images.series.series import as_series
from tests.support import dicom_path


def joins(series):
    return [series.are_neighbours(index) for index in range(len(series) - 1)]


@pytest.mark.parametrize(
    ("places", "breaks", "warned"),
    [
        ([Place(z) for z in (0, 2, 4, 8, 10)], [2], [2]),
        ([Place(z) for z in (10, 8, 4, 2, 0)], [1], [1]),
        ([Place(z) for z in (0, 1, 2, 4, 6, 7, 8)], [2, 3], [2, 3]),
        ([Place(z) for z in (0, 1, 2, 3, 4, 9, 14, 19)], [], []),
        ([Place(*each) for each in ((0, 4), (4, 4), (8, 4), (9, 7), (16, 7), (23, 7))], [], []),
        ([Place(*each) for each in ((0, 4), (4, 4), (8, 4), (9, 7), (16, 7), (30, 7))], [4], [4]),
        ([Place(z, moment=(t,)) for t in range(2) for z in (0, 1, 2)], [2], []),
        ([Place(z, moment=(t,)) for z in (0, 1) for t in range(2)], [0, 1, 2], []),
        ([Place(5, moment=(t,)) for t in range(3)], [], []),
        ([Place(5, volume=echo) for echo in range(3)], [0, 1], []),
        ([Place(5)] * 2, [0], [0]),
        ([Place(z, axes=(1, 0, 0, 0, np.cos(a), np.sin(a))) for z, a in ((0, 0), (1, 0), (30, 1), (31, 1))], [1], []),
    ],
)
def test_steps(places, breaks, warned):
    steps = steps_between(places)
    assert [index for index, step in enumerate(steps) if not step.joins] == breaks
    assert [index for index, step in enumerate(steps) if step.warning] == warned


def test_an_array_says_nothing():
    series = as_series(np.zeros((3, 16, 16)))
    assert (series.slice_positions(), joins(series)) == (None, [True, True])
    assert not series.are_neighbours(-1)
    assert not series.are_neighbours(2)


def test_the_frames_of_an_enhanced_file_lie_where_itk_finds_them():
    path = dicom_path("eCT_Supplemental.dcm")
    series = coldpost.read_series(path)
    assert abs(np.diff(series.slice_positions())) == pytest.approx([SimpleITK.ReadImage(path).GetSpacing()[2]])
    assert joins(series) == [True]


def test_the_energy_windows_of_a_nuclear_medicine_file_are_apart(tmp_path):
    dataset = pydicom.dcmread(dicom_path("emri_small.dcm"))
    dataset.EnergyWindowVector, dataset.SliceVector = [1] * 5 + [2] * 5, [1, 2, 3, 4, 5] * 2
    dataset.SpacingBetweenSlices = 4
    dataset.save_as(tmp_path / "a.dcm")
    series = coldpost.read_series(tmp_path / "a.dcm")
    assert list(series.slice_positions()) == [0, 4, 8, 12, 16] * 2
    assert joins(series) == [True] * 4 + [False] + [True] * 4


def test_a_tilted_head_that_changes_its_thickness_lacks_no_slice(external):
    series = coldpost.read_series(external / "series" / "tilted_head")
    assert (series.irregularities(), joins(series)) == ({}, [True] * 5)
    assert np.diff(series.slice_positions())[[0, -1]] == pytest.approx([4, 7], abs=0.01)
