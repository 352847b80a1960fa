import io

import numpy as np
import pytest
import torch

from coldpost.errors import ImageError
from coldpost.images.image import as_image
from coldpost.images.saving.writing import encode_like

RAMP = np.add.outer(np.arange(64.0), np.arange(64.0)) + 10


def with_holes():
    pixels = RAMP.copy()
    pixels[8:16, 8:16], pixels[40, 40] = np.nan, -np.inf
    return pixels


def test_values_that_are_not_finite_are_padding_and_are_written_back():
    image = as_image(with_holes())
    assert image.limits == (10, 136)
    np.testing.assert_array_equal(image.padding, ~np.isfinite(with_holes()))
    np.testing.assert_array_equal(np.load(io.BytesIO(encode_like(RAMP, image, ""))), with_holes())
    with pytest.raises(ImageError, match="every pixel is NaN"):
        as_image(RAMP * np.nan)


def test_shrinking_does_not_spread_a_hole():
    small = as_image(with_holes()).shrunk(32)
    assert np.count_nonzero(small.padding) == 16
    np.testing.assert_array_equal(np.isnan(small.pixels), small.padding)
    assert np.nanmax(abs(small.pixels - as_image(RAMP).shrunk(32).pixels)) < 1


@pytest.mark.parametrize(("dtype", "base", "limits"), [("u1", 0, (0, 255)), ("i4", 2**30, (2**30 + 10, 2**30 + 99))])
def test_masked_pixels_become_nan_and_the_others_stay_exact(dtype, base, limits):
    image = as_image(np.ma.array((RAMP + base).astype(dtype), mask=RAMP > 99))
    np.testing.assert_array_equal(image.pixels, np.where(RAMP > 99, np.nan, RAMP + base))
    np.testing.assert_array_equal(image.padding, RAMP > 99)
    assert image.limits == limits


def test_a_tensor_may_require_grad():
    np.testing.assert_array_equal(as_image(torch.tensor(RAMP, requires_grad=True)).pixels, RAMP)
