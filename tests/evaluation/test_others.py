"""The user's own functions and arrays in `compare` and `measure`."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy import ndimage, special
from skimage.metrics import peak_signal_noise_ratio
from skimage.transform import iradon

import coldpost
from tests.support import ct_slice, dicom_path, with_noise

CLEAN = 0.3 + 0.4 * ct_slice(48)
NOISY = with_noise(CLEAN)
WHITE = np.random.default_rng(0).normal(size=(128, 128))


def blur(pixels, sigma=1.0):
    return ndimage.gaussian_filter(pixels, sigma)


def in_place(pixels):
    pixels[:] = blur(pixels)


def broken(pixels):
    raise KeyError("<sigma>")


def psnr_of(table, name):
    return table.summary()[name]["final_psnr"].mean


def test_functions_and_arrays_get_their_rows_beside_a_fit():
    wider, tensor = partial(blur, sigma=2), lambda pixels: torch.tensor(blur(pixels, 3), requires_grad=True)
    variants = [blur, "dip", wider, tensor, lambda pixels: pixels, blur(NOISY, 4)]
    table = coldpost.compare(NOISY, reference=CLEAN, variants=variants, seeds=1, iterations=1)
    for name, sigma in {"blur": 1, "blur sigma=2": 2, "<lambda>": 3, "<lambda> (2)": 0, "array": 4}.items():
        assert psnr_of(table, name) == pytest.approx(peak_signal_noise_ratio(CLEAN, blur(NOISY, sigma), data_range=1))
    assert psnr_of(table, "DIP") > psnr_of(table, "<lambda> (2)")
    assert "<td>&lt;lambda&gt; (2)</td>" in table._repr_html_()


FAULTS = {
    "broken failed. KeyError: '<sigma>'": broken,
    "in_place must return an array, but returned a NoneType": in_place,
    r"has the shape \(1, 48, 48\), but must have \(48, 48\)": lambda pixels: pixels[None],
    "NaN or infinite at 48 pixels": lambda pixels: np.where(np.eye(48), np.nan, pixels),
    "complex128, not real numbers": np.fft.fft2,
}


@pytest.mark.parametrize(("cause", "function"), FAULTS.items())
def test_a_function_that_fails_says_why_and_loses_no_other_row(cause, function):
    with pytest.warns(UserWarning, match=cause) as warned:
        table = coldpost.compare(NOISY, reference=CLEAN, variants=[function, blur])
    assert table.warnings == (str(warned[0].message),)
    assert table.summary()[function.__name__] == {}
    assert psnr_of(table, "blur") == pytest.approx(peak_signal_noise_ratio(CLEAN, blur(NOISY), data_range=1))
    with pytest.raises(coldpost.ColdpostError, match=cause):
        coldpost.measure(NOISY, function, region=(0, 0, 9, 9))


def test_a_function_that_reconstructs_gets_the_sinogram():
    angles, clean = np.arange(0, 180, 6), ct_slice(32)
    operator = coldpost.operators.Radon(angles, centre=16)
    sinogram = with_noise(operator(torch.tensor(clean)).numpy())
    table = coldpost.compare(sinogram, reference=clean, operator=operator, variants=lambda data: iradon(data.T, angles))
    exact = peak_signal_noise_ratio(clean, iradon(sinogram.T, angles), data_range=1)
    assert psnr_of(table, "<lambda>") == pytest.approx(exact, abs=1)  # the score leaves out the corners


def test_a_blur_is_measured_as_theory_says_as_a_function_and_as_an_array():
    rows, columns = np.mgrid[:128, :128]
    noisy = WHITE + 200 * special.ndtr((columns - 100 + 0.1 * (rows - 64)) / 1.5)
    marks = {"region": (0, 0, 128, 80), "line": (64, 80, 64, 120)}
    found = coldpost.measure(noisy, partial(blur, sigma=2), lesion=(64, 40, 12, 3), **marks)
    assert found["std"].result == pytest.approx(1 / (4 * np.sqrt(np.pi)), rel=0.1)
    assert found["mtf50"].result == pytest.approx(np.sqrt(np.log(2) / 2) / (np.pi * 2.5), rel=0.03)
    assert found["lesion_kept"].result == pytest.approx(70, abs=3)  # as in the test of a blurred disc
    assert found["mean_interval"][1:3] == (pytest.approx(1.96 / np.sqrt(128 * 80), rel=0.25), None)
    assert found.curves["profile"].band is None
    assert "another method: blur sigma=2" in found.to_csv()
    assert "<td>mtf50</td>" in found._repr_html_()
    of_array = coldpost.measure(noisy, blur(noisy, 2), **marks)
    assert of_array.quantities.items() <= found.quantities.items()
    with pytest.raises(coldpost.ColdpostError, match="needs a function"):
        coldpost.measure(noisy, blur(noisy), lesion=(64, 40, 12, 3))


def test_a_random_function_is_found_out_by_the_lesion_test():
    rng = np.random.default_rng(1)
    found = coldpost.measure(WHITE, lambda pixels: rng.normal(blur(pixels), 1), lesion=(64, 40, 4, 1))
    assert "Fix its seed" in found.notes[-1]


def test_another_result_may_be_in_stored_values_in_units_or_a_file_with_its_own_rescale():
    image = coldpost.read_image(dicom_path("CT_small.dcm"))
    stored = blur(image.pixels.astype(float))
    finer = replace(image, pixels=16 * stored, slope=1 / 16)
    for other in stored, stored - 1024, finer:
        found = coldpost.measure(image, other, region=(20, 20, 9, 9))
        assert found["mean"].result == pytest.approx(stored[20:29, 20:29].mean() - 1024)
        assert not any("differs from the input" in note for note in found.notes)
    for mixed_up in stored[::-1], stored.T, stored / stored.max():
        assert "differs from the input" in coldpost.measure(image, mixed_up, region=(20, 20, 9, 9)).notes[-1]
