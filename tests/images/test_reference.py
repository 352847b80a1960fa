from dataclasses import replace

import numpy as np
import pytest

from coldpost.errors import ImageError
from coldpost.images.image import as_image
from coldpost.images.reference import converted

HU = np.add.outer(np.linspace(-1000, 1000, 48), np.linspace(0, 1000, 40)).round()
NOISE = np.random.default_rng(0).normal(0, 20, HU.shape)


def scan(units, slope=1.0, intercept=-1024.0):
    return replace(as_image((units - intercept) / slope), format="dicom", slope=slope, intercept=intercept, units="HU")


@pytest.mark.parametrize(
    ("reference", "units"),
    [
        (scan(HU, 1, -1000), None),
        (scan(HU, -0.25, 7), None),
        (scan(HU, 1, 0), "stored"),
        (as_image(HU), "rescaled"),
        (as_image((HU + 1024) / 2), None),
    ],
)
def test_a_reference_arrives_in_the_images_stored_values(reference, units):
    image = scan(HU + NOISE, 2)
    once = converted(reference, image, units)
    for each in once, converted(once, image), converted(once, image, units):
        np.testing.assert_allclose(each.pixels, (HU + 1024) / 2)
        assert each.limits == (12, 1512)
        assert not each.notices


def test_an_image_without_units_can_hold_either_kind():
    np.testing.assert_allclose(converted(scan(HU), as_image(HU + NOISE), "rescaled").pixels, HU)
    np.testing.assert_allclose(converted(scan(HU), as_image(HU + 1024 + NOISE)).pixels, HU + 1024)


def test_a_plain_disagreement_is_said_once():
    image = scan(HU + NOISE)
    (notice,) = converted(converted(as_image(HU), image), image).notices
    assert "brightness by 102" in notice
    assert "rescaled" in notice
    (notice,) = converted(scan((HU - HU.mean()) * 2 + HU.mean()), image, role="repeat exposure").notices
    assert "repeat exposure and the image differ in contrast" in notice


def test_two_exposures_of_a_flat_field_agree():
    assert not converted(as_image(NOISE + 100), as_image(NOISE[::-1] + 100)).notices


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (as_image(HU[1:]), "47x40 pixels, but the image has 48x40"),
        (as_image(HU + 9000), "far apart"),
        (replace(as_image(HU), inverted=True), "polarity"),
    ],
)
def test_a_reference_of_something_else_is_refused(reference, message):
    with pytest.raises(ImageError, match=message):
        converted(reference, as_image(HU + NOISE))


def test_a_hot_pixel_does_not_set_a_reference_apart():
    hot = HU + 1024 + NOISE
    hot[5, 5] = 2**32 - 1
    assert not converted(as_image(HU + 1024), as_image(hot)).notices
