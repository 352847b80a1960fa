"""What is scored is what is saved, and it is saved as finely as it needs."""

import io
import json
from copy import deepcopy
from dataclasses import replace

import numpy as np
import PIL.Image
import pydicom
import pytest
import SimpleITK
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.pixels import apply_modality_lut
from skimage.metrics import peak_signal_noise_ratio

import coldpost
from coldpost.export.result import encode_part
from coldpost.fitting.problem import Problem
from coldpost.fitting.saved import as_saved
from coldpost.images.files import decode_image
from coldpost.images.image import Region, as_image
from coldpost.images.saving.precision import Precision
from coldpost.images.saving.writing import encode_like
from coldpost.images.spacing import spacing_of
from coldpost.operators import Downsample, Inpaint
from coldpost_app.plots.maps import Wanted, draw
from tests.support import dicom_bytes, dicom_path
from tests.test_series import errors

STEPS = np.repeat([0.0, 0.5, 1.0], 16) + np.zeros((48, 1))


def noisy(clean, deviation):
    return clean + np.random.default_rng(0).normal(0, deviation, clean.shape)


def dicom_of(pixels, name="CT_small.dcm", **tags):
    dataset = pydicom.dcmread(dicom_path(name))
    dataset.Rows, dataset.Columns, dataset.PixelData = *pixels.shape[-2:], pixels.tobytes()
    dataset.update(tags)
    return dataset


def write(path, pixels):
    if path.suffix == ".dcm":
        dicom_of(pixels).save_as(path)
    elif path.suffix == ".tif":
        tifffile.imwrite(path, pixels)
    else:
        PIL.Image.fromarray(pixels).save(path, quality=100)
    return coldpost.read_image(path)


def read(path):
    """In true units, by other libraries."""
    if path.suffix == ".dcm":
        dataset = pydicom.dcmread(path)
        return apply_modality_lut(dataset.pixel_array, dataset).astype(float)
    return np.array(tifffile.imread(path) if path.suffix == ".tif" else PIL.Image.open(path), float)


@pytest.mark.parametrize(
    ("name", "dtype", "black", "white", "deviation"),
    [
        ("a.tif", "f4", 0, 1, 0.1),
        ("a.png", "u1", 50, 200, 2),
        ("a.jpg", "u1", 50, 200, 2),
        ("a.png", "u2", 50, 900, 3),
        ("a.dcm", "i2", 100, 1100, 3),
        ("a.dcm", "i2", 100, 1100, 30),
    ],
)
def test_the_psnr_is_that_of_the_file(tmp_path, name, dtype, black, white, deviation):
    clean = black + (white - black) * STEPS
    image = write(tmp_path / name, noisy(clean, deviation).astype(dtype))
    reference = replace(image, pixels=clean, limits=(black, white))
    result = coldpost.denoise(image, reference=reference, iterations=1)
    saved = read(coldpost.save_result(result, image, tmp_path / "out")[0])
    expected = peak_signal_noise_ratio(image.in_units(clean), saved, data_range=white - black)
    assert result.score == pytest.approx(expected, abs=1e-4)
    np.testing.assert_allclose(image.in_units(as_saved(result.mean, image)), saved, atol=1e-9)


def test_the_psnr_above_the_picture_is_that_of_the_download(tmp_path):
    image = write(tmp_path / "a.tif", noisy(STEPS, 0.1).astype("f4"))
    result, problem = coldpost.denoise(image, iterations=1), Problem.of(image, as_image(STEPS))
    saved = tifffile.imread(io.BytesIO(encode_part("denoised", result.blended(0.5), image)))
    title = draw(Wanted(result, problem, None, 0.5, "Expected error")).title
    assert title.endswith(f": {peak_signal_noise_ratio(STEPS, saved.astype(float), data_range=1):.2f} dB")


@pytest.mark.parametrize("operator", [Downsample(2), Inpaint(np.eye(48, dtype=bool))], ids=["enlarged", "filled"])
def test_a_restoration_is_read_back_as_it_is_saved(tmp_path, operator):
    image = write(tmp_path / "a.dcm", noisy(100 + 1000 * STEPS, 3).astype("i2"))
    result = coldpost.restore(image, operator, iterations=1)
    saved = read(coldpost.save_result(result, image, tmp_path / "out")[0])
    np.testing.assert_array_equal(image.in_units(as_saved(result.mean, image, result.operator)), saved)
    np.testing.assert_allclose(saved, image.in_units(result.mean), atol=1 / 32)


@pytest.mark.parametrize(
    ("name", "kind", "suffix"),
    [
        ("a.png", None, ".tif"),
        ("a.tif", None, ".tif"),
        ("a.dcm", uid.NuclearMedicineImageStorage, ".dcm"),
        ("a.dcm", uid.DigitalXRayImageStorageForProcessing, ".tif"),  # which allows no other slope
    ],
)
def test_few_counts_keep_their_mean(tmp_path, name, kind, suffix):
    counts = np.random.default_rng(0).poisson(0.3 + 0.4 * STEPS)
    if kind:
        dicom_of(counts.astype("i2"), SOPClassUID=kind, RescaleSlope=2, RescaleIntercept=0).save_as(tmp_path / name)
    image = coldpost.read_image(tmp_path / name) if kind else write(tmp_path / name, counts.astype("u1"))
    result = coldpost.denoise(image, iterations=1)
    path, *_ = coldpost.save_result(result, image, tmp_path / "out")
    assert path.suffix == suffix
    np.testing.assert_allclose(read(path), image.slope * result.mean, atol=1e-3)


@pytest.mark.parametrize("name", ["CT_small.dcm", "eCT_Supplemental.dcm", "MR2_UNCR.dcm"])
def test_a_finer_rescale_is_sound_and_other_programs_apply_it(tmp_path, name):
    dataset = pydicom.dcmread(dicom_path(name))
    for tag in [tag for tag in dataset.dir() if "Palette" in tag]:
        del dataset[tag]
    dataset.save_as(tmp_path / "a.dcm")
    image = coldpost.read_image(tmp_path / "a.dcm")
    (tmp_path / "b.dcm").write_bytes(encode_like(image.pixels + 0.25, image, "", precision=Precision(gain=4)))
    found = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / "b.dcm"))[0]
    np.testing.assert_allclose(found, image.in_units(image.pixels + 0.25))
    assert errors("dciodvfy", tmp_path / "b.dcm") <= errors("dciodvfy", tmp_path / "a.dcm")


@settings(max_examples=25, deadline=None)
@given(st.integers(-3000, 30_000), st.integers(0, 2000), st.sampled_from([-32768, -2000, 0]))
def test_no_value_wraps_and_padding_stays_padding(level, contrast, padding):
    pixels = noisy(level + contrast * STEPS, 2).astype("i2")
    pixels[:8] = padding
    image = decode_image(dicom_bytes(dicom_of(pixels, PixelPaddingValue=padding)), "a.dcm")
    values, precision = np.where(image.padding, pixels, pixels + 0.3), Precision.of([image])
    file = encode_like(values, image, "", precision=precision)
    saved = decode_image(file, "b")
    found = saved.in_units(saved.pixels)
    np.testing.assert_allclose(found[~image.padding], image.in_units(values)[~image.padding], atol=0.5 / precision.gain)
    if not precision.is_float:
        np.testing.assert_array_equal(saved.padding, image.padding)


def test_one_slope_gives_every_frames_error_in_true_units(tmp_path):
    dataset = dicom_of(noisy(500 + np.zeros((2, 48, 48)), 30).astype("u2"), "eCT_Supplemental.dcm")
    shared = dataset.SharedFunctionalGroupsSequence[0].pop("PixelValueTransformationSequence")
    for group, slope in zip(dataset.PerFrameFunctionalGroupsSequence, (0.2, 2), strict=True):
        group.add(deepcopy(shared))
        group.PixelValueTransformationSequence[0].RescaleSlope = slope
    dataset.save_as(tmp_path / "a.dcm")
    result = coldpost.denoise_series(series := coldpost.read_series(tmp_path / "a.dcm"), iterations=1)
    _, std, described = coldpost.save_series(result, series, tmp_path)
    slope = json.loads(described.read_text())["input"]["slope"]
    np.testing.assert_allclose(read(std) * slope, result.std * np.reshape([0.2, 2], (2, 1, 1)), rtol=1e-6)


def test_slices_restored_one_by_one_are_one_new_series_and_other_pixels_another_instance(tmp_path):
    saved = []
    for index in range(2):
        pixels = noisy(100 + (1000 + 500 * index) * STEPS, 30).astype("i2")
        image = decode_image(dicom_bytes(dicom_of(pixels, ImagePositionPatient=[0, 0, index])), f"{index}.dcm")
        result = coldpost.restore(image, Inpaint(np.eye(48, k=index, dtype=bool)), iterations=1)
        saved.append(pydicom.dcmread(coldpost.save_result(result, image, tmp_path)[0]))
    nudged = replace(result, mean=result.mean + np.eye(48))  # as on another device
    saved.append(pydicom.dcmread(coldpost.save_result(nudged, image, tmp_path, overwrite=True)[0]))
    assert (len({each.SeriesInstanceUID for each in saved}), len({each.SOPInstanceUID for each in saved})) == (1, 3)
    assert saved[0].SeriesNumber != dicom_of(pixels).SeriesNumber


def test_an_rt_image_has_its_spacing_and_its_position_follows_a_crop():
    dataset = dicom_of(noisy(STEPS, 30).astype("i2"), ImagePlanePixelSpacing=[0.5, 0.25], RTImagePosition=[-6, 12])
    del dataset.PixelSpacing
    part = decode_image(dicom_bytes(dataset), "a.dcm").cropped(Region(10, 4, 32, 32)).shrunk(16)
    assert spacing_of(part)[:3] == (1, 0.5, "mm")
    saved = pydicom.dcmread(io.BytesIO(encode_like(part.pixels, part, "")))
    assert saved.RTImagePosition == [-6 + 4.5 * 0.25, 12 - 10.5 * 0.5]


@pytest.mark.parametrize("power", [1, 2])
def test_a_region_is_measured_through_a_modality_lut(power):
    dataset, table = dicom_of(noisy(100 + STEPS, 10).astype("i2"), BitsStored=9, HighBit=8), pydicom.Dataset()
    table.add_new("LUTDescriptor", "SS", [512, -256, 16])
    table.add_new("LUTData", "US", (np.arange(512) ** power * 60_000 / 511**power).round().astype(int).tolist())
    del dataset.RescaleSlope, dataset.RescaleIntercept
    dataset.ModalityLUTSequence = [table]
    image, truth = decode_image(dicom_bytes(dataset), "a.dcm"), apply_modality_lut(dataset.pixel_array, dataset)
    found = coldpost.measure(image, lambda pixels: pixels + 0.0, region=(0, 0, 48, 48), lesion=(24, 24, 5, 500))
    assert found["std"].assumed == pytest.approx(truth.std(), rel=0.1)
    planted = image.in_units(found.survival.before) - truth[found.survival.box.slices]
    assert np.median(planted[planted > 400]) == pytest.approx(500, rel=0.02)
    assert (found["mean"].input, found["std"].input) == pytest.approx((truth.mean(), truth.std(ddof=1)), rel=1e-3)


def test_a_measurement_of_logarithmic_values_says_so():
    dataset = dicom_of(noisy(STEPS, 30).astype("i2"), PixelIntensityRelationship="LOG")
    image = decode_image(dicom_bytes(dataset), "a.dcm")
    assert "logarithmic" in coldpost.measure(image, image.pixels, region=(0, 0, 20, 20)).notes[0]


def test_ordinary_images_keep_their_whole_numbers():
    flat = decode_image(dicom_bytes(dicom_of(noisy(2000 + 0 * STEPS, 20).astype("i2"))), "a.dcm")
    assert {Precision.of([image]) for image in (flat, *map(coldpost.read_sample, ("chest", "leg")))} == {Precision()}


def test_rounding_adds_no_noise_to_a_real_water_phantom(external, tmp_path):
    image = coldpost.read_image(next((external / "ct-series").glob("Br38_001*"))).cropped(Region(208, 208, 96, 96))
    result = coldpost.denoise(image, iterations=1)
    assert read(coldpost.save_result(result, image, tmp_path)[0]).std() == pytest.approx(result.mean.std(), rel=0.01)
