"""Which way up a picture is shown, and in what shape."""

from itertools import product

import nibabel
import numpy as np
import pydicom
import pytest

import coldpost
from coldpost.images.display import Display
from coldpost.images.files import decode_image
from tests.support import dicom_bytes, dicom_path, with_noise

PIXELS = with_noise(np.zeros((24, 20))).astype(np.float32)


def nifti(across, down):
    """A slice whose voxel axes point along these vectors of NIfTI's right, anterior and superior."""
    affine = np.eye(4)
    affine[:3, :3] = np.transpose([across, down, np.cross(across, down)])
    return nibabel.Nifti1Image(PIXELS.T[..., None], affine)


@pytest.mark.parametrize(("axes", "sides"), [((0, 1), "APRL"), ((0, 2), "SIRL"), ((1, 2), "SIAP")])
@pytest.mark.parametrize("signs", list(product((1, -1), repeat=2)))
def test_a_nifti_slice_is_shown_as_radiologists_expect_however_it_is_stored(axes, sides, signs):
    volume = nifti(*(np.eye(3)[list(axes)] * np.c_[np.multiply(signs, (0.5, 2))] + 0.03))
    display = Display.of(decode_image(volume.to_bytes(), "a.nii"))
    across, down, _ = nibabel.aff2axcodes(volume.affine)
    assert (display.sides, display.flips) == (sides, (down == sides[0], across == sides[2]))
    assert display.aspect == pytest.approx(4, rel=0.15)


def test_a_nifti_file_without_an_orientation_is_given_none():
    display = Display.of(decode_image(nibabel.Nifti1Image(PIXELS.T, None).to_bytes(), "a.nii"))
    assert (display.sides, display.flips) == ("", (False, False))


def test_dicom_is_shown_as_stored_with_its_sides_and_its_pixels_shape():
    dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
    dataset.ImageOrientationPatient, dataset.PixelSpacing = [-1, 0, 0, 0, -1, 0], [1.5, 0.5]
    display = Display.of(decode_image(dicom_bytes(dataset), "prone.dcm"))
    assert (display.sides, display.flips, display.aspect) == ("PALR", (False, False), 3)
    del dataset.PixelSpacing, dataset.ImageOrientationPatient
    dataset.PixelAspectRatio = [3, 4]
    display = Display.of(decode_image(dicom_bytes(dataset), "ratio.dcm"))
    assert (display.sides, display.aspect) == ("", 0.75)


def test_a_results_figure_is_turned_and_lettered_alike():
    result = coldpost.denoise(decode_image(nifti((1, 0, 0), (0, 2, 0)).to_bytes(), "a.nii"), iterations=1)
    axes = result.plot().axes[0]
    assert (axes.yaxis_inverted(), axes.xaxis_inverted(), axes.get_aspect()) == (False, True, 2)
    assert [text.get_text() for text in axes.texts] == list("APRL")
