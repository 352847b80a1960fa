"""Reformats' geometry, against spheres."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldpost.images.places import Place
from coldpost.images.series.sections import Section, is_spatial, plane_name, volume_around

PITCH = 0.5


def scan(heights, tilt=0.0, **details):
    """Slices whose first pixels lie on the table's axis, from a gantry that is tilted by so many degrees."""
    down = np.array([0, np.cos(np.radians(tilt)), np.sin(np.radians(tilt))])
    normal = np.cross([1, 0, 0], down)
    corners = [(-50.0, -50.0, float(height)) for height in heights]
    return [Place(normal @ corner, axes=(1, 0, 0, *down), corner=corner, **details) for corner in corners]


def lines_of(places, axis, position):
    """The patient's coordinates of one row or column of each slice, (slices, 200, 3)."""
    directions = np.reshape(places[0].axes, (2, 3)) * PITCH
    line = position * directions[1 - axis] + np.outer(np.arange(200), directions[axis])
    return np.array([place.corner + line for place in places])


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("tilt", [0, 25])
@pytest.mark.parametrize("heights", [np.arange(0, 90, 1.5), np.r_[90:40:-0.8, 40:0:-2.0]])
def test_a_sphere_comes_out_round_and_the_head_is_at_the_top(heights, tilt, axis):
    places = scan(heights, tilt)
    section, points = Section.of(places, axis, PITCH), lines_of(places, axis, 100)
    centre = points[np.argmin(abs(heights - 40)), 100]
    rows, columns = np.nonzero(section.picture(np.linalg.norm(points - centre, axis=-1)) < 25)
    spread = np.cov(rows * section.aspect * PITCH, columns * PITCH)
    np.testing.assert_allclose(spread / (25**2 / 4), np.eye(2), atol=0.025)  # a disc's second moments
    assert section.middle_of(int(heights.argmax())) < section.middle_of(int(heights.argmin()))


def test_even_slices_take_a_row_each_and_a_missing_one_leaves_a_gap():
    even = Section.of(scan([0, 3, 6, 9]), 0, PITCH)
    assert (even.sources.tolist(), even.aspect) == ([3, 2, 1, 0], 6)
    broken = Section.of(scan([0, 3, 6, 12, 15]), 0, PITCH)
    assert broken.sources.tolist() == np.repeat([4, 3, -1, 2, 1, 0], 8).tolist()
    assert np.isnan(broken.picture(np.ones((5, 16)))).all(1).mean() == 1 / 6


@given(st.lists(st.integers(-60, 60), min_size=2, max_size=12, unique=True))
def test_each_slice_shows_at_its_own_height(heights):
    section = Section.of(scan(heights), 1, 1.0)
    shown = [heights[number] for number in dict.fromkeys(section.sources.tolist()) if number >= 0]
    assert shown == sorted(heights, reverse=True)
    assert np.ptp(heights) < section.height <= 2 * np.ptp(heights) + 1e-9


def test_echoes_and_passes_are_volumes_of_their_own_and_a_cine_is_one():
    echoes = [
        place for pair in zip(scan([0, 2, 4], volume=1), scan([0, 2, 4], volume=2), strict=True) for place in pair
    ]
    assert volume_around(echoes, 3) == [1, 3, 5]
    assert volume_around(scan([0, 2, 4, 0, 2, 4]), 4) == [3, 4, 5]
    for cine in scan([7, 7, 7]), [Place()] * 3:
        assert (volume_around(cine, 1), is_spatial(cine)) == ([0, 1, 2], False)


@pytest.mark.parametrize(
    ("axes", "names"),
    [
        ((), ["Coronal", "Sagittal"]),
        ((1, 0, 0, 0, 0, -1), ["Axial", "Sagittal"]),
        ((0, 1, 0, 0, 0.1, -0.99), ["Axial", "Coronal"]),
    ],
)
def test_planes_are_named_by_the_patient(axes, names):
    assert [plane_name(Place(axes=axes), axis) for axis in (0, 1)] == names
