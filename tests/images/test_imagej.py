"""TIFF files as ImageJ reads them. It rescales whole numbers alone, and its description is Java's properties."""

import io

import numpy as np
import pytest
import tifffile

import coldpost
from coldpost.images.files import decode_image
from coldpost.images.reference import converted
from coldpost.images.saving.precision import Precision
from coldpost.images.saving.writing import encode_like, write_map
from coldpost.images.spacing import spacing_of
from coldpost.operators import Radon
from tests.images.test_places import joins
from tests.images.test_raster import written
from tests.images.test_volumes import VOLUMES, rewritten
from tests.support import dicom_path

QUIET = np.random.default_rng(0).normal(np.linspace(1000, 1100, 48), 2, (32, 48))


def described(pixels, lines, **options):
    description = f"ImageJ=1.54f\n{lines}\n".encode()
    return written(
        tifffile.imwrite, pixels, photometric="minisblack", description=description, metadata=None, **options
    )


def opened(data):
    tiff = tifffile.TiffFile(io.BytesIO(data))
    return tiff.asarray(), tiff.pages[0].description.splitlines()[1:]


@pytest.mark.parametrize("dtype", ["f4", "f8", "u2"])
def test_floats_are_written_in_true_units(dtype):
    image = decode_image(described(QUIET.astype(dtype), "cf=0\nc0=-1000\nc1=2\nvunit=HU"), "a.tif")
    data = encode_like(image.pixels, image, "", precision=Precision.of([image]))
    values, lines = opened(data)
    np.testing.assert_allclose(values, 2.0 * QUIET.astype(dtype) - 1000, atol=1e-3)
    assert (lines, decode_image(data, "b.tif").units) == (["vunit=HU"], "HU")


def test_a_scanned_slice_comes_out_in_hounsfield_units_with_its_pixel_size():
    head, scan = coldpost.read_sample("head").shrunk(32), Radon(range(0, 180, 9))
    data, clean = scan.simulate(head, 0.01)
    values, lines = opened(encode_like(clean.pixels, scan.canvas(data, clean.pixels), ""))
    assert (values[0, 0], values[16, 16]) == pytest.approx((-1000, head.in_units(head.pixels)[16, 16]))
    assert lines == ["vunit=HU", "unit=cm"]


def test_a_float_reference_in_true_units_is_converted():
    image = coldpost.read_image(dicom_path("CT_small.dcm"))
    reference = decode_image(described(image.in_units(image.pixels).astype("f4"), "vunit=HU"), "a.tif")
    np.testing.assert_array_equal(converted(reference, image).pixels, image.pixels)


def test_values_under_a_curve_stay_whole_numbers():
    image = decode_image(described(QUIET.astype("u2"), "cf=4\nc0=1\nc1=0.01\nvunit=OD\nzeroclip=true"), "a.tif")
    values, lines = opened(encode_like(image.pixels, image, "", precision=Precision.of([image])))
    assert (values.dtype, lines) == ("u2", ["cf=4", "c0=1", "c1=0.01", "vunit=OD", "zeroclip=true"])


@pytest.mark.parametrize(
    ("unit", "escaped", "size"),
    [("µm", r"\u00B5m", 5e-4), ("μm", r"\u03BCm", 5e-4), (r"\u00b5m", r"\u00B5m", 5e-4), ("\u212b", r"\u212B", 5e-8)],
)
def test_units_beyond_ascii_go_in_and_out(unit, escaped, size):
    image = decode_image(described(QUIET.astype("f4"), f"unit={unit}\nvunit=cm⁻¹", resolution=(2, 2)), "a.tif")
    again = decode_image(data := encode_like(image.pixels, image, ""), "b.tif")
    assert opened(data)[1] == [f"unit={escaped}", r"vunit=cm\u207B\u00B9"]
    for each in image, again:
        assert (spacing_of(each).down, each.units) == (pytest.approx(size), "cm⁻¹")


def test_microns_beside_a_resolution_per_centimetre():
    data = described(QUIET, "unit=um", resolution=(5000, 5000), resolutionunit="centimeter")
    assert spacing_of(decode_image(data, "a.tif")).down == pytest.approx(0.002)


@pytest.mark.parametrize(
    ("lines", "positions"),
    [("slices=3\nframes=2", [0, 1, 2] * 2), ("slices=2\nframes=3\norder=ctz", [0, 0, 0, 1, 1, 1])],
)
def test_a_hyperstack_stays_one_and_its_missing_spacing_is_one_unit(tmp_path, lines, positions):
    lines = f"images=6\n{lines}\nhyperstack=true\nunit=mm"
    (tmp_path / "a.tif").write_bytes(described(VOLUMES.reshape(6, 32, 40), lines))
    series = coldpost.read_series(tmp_path / "a.tif")
    assert series.slice_positions().tolist() == positions
    values, found = opened(rewritten(series).read())
    np.testing.assert_array_equal(values, VOLUMES)
    assert sorted(found) == sorted(lines.splitlines())


@pytest.mark.parametrize("axes", ["ZTYX", "TZYX", "QQYX"])
def test_a_stack_keeps_the_axes_that_tifffile_gave_it(tmp_path, axes):
    tifffile.imwrite(tmp_path / "a.tif", VOLUMES, photometric="minisblack", metadata={"axes": axes})
    series = coldpost.read_series(tmp_path / "a.tif")
    assert joins(series) == ([0] * 5 if axes == "ZTYX" else [1, 1, 0, 1, 1])
    (stack,) = tifffile.TiffFile(rewritten(series)).series
    assert stack.axes == axes
    np.testing.assert_array_equal(stack.asarray(), VOLUMES, strict=True)
    np.testing.assert_array_equal(opened(encode_like(series[4].pixels, series[4], ""))[0], VOLUMES[1, 1], strict=True)


def test_the_map_of_a_dicom_volume_has_its_slices_spacing():
    series, file = coldpost.read_series(dicom_path("eCT_Supplemental.dcm")), io.BytesIO()
    write_map(file, (each.pixels for each in series), series[0], "", is_stack=True)
    assert sorted(opened(file.getvalue())[1]) == ["images=2", "slices=2", "spacing=1", "unit=cm"]  # 10 mm
