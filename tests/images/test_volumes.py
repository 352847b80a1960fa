"""NIfTI and OME-TIFF, against what nibabel, ITK and tifffile make of them."""

import gzip
import io

import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation

import coldpost
from coldpost.images.files import decode_image
from coldpost.images.image import Region
from coldpost.images.saving.precision import Precision
from coldpost.images.saving.writing import encode_like, write_like
from coldpost.images.series.folders import files_at
from coldpost.images.spacing import spacing_of
from tests.images.test_grouping import pixels_of
from tests.images.test_places import joins

VOLUMES = np.random.default_rng(0).normal(1000, 30, (2, 3, 32, 40)).astype(np.uint16)  # time, slice, row, column
OBLIQUE = from_matvec(Rotation.from_rotvec([0.2, -0.1, 0.3]).as_matrix() * [-0.5, 0.75, 2], [10, -20, 30])


def write_nifti(path, voxels=VOLUMES.T, kind=nibabel.Nifti1Image, order="<", unit="mm"):
    volume = kind(voxels, OBLIQUE, kind.header_class(endianness=order), dtype=voxels.dtype)
    volume.header.set_qform(OBLIQUE, "scanner")
    volume.header.set_slope_inter(0.5, -1024)
    volume.header.set_xyzt_units(unit, "sec")
    volume.header["pixdim"][4] = 1.5
    volume.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"which moves the voxels"))
    volume.to_filename(path)
    return path


def rewritten(series, **precision):
    file = io.BytesIO()
    write_like(file, ((each.pixels, each) for each in series), series[0], "", "", Precision(**precision), is_stack=True)
    file.seek(0)
    return file


@pytest.mark.parametrize(
    ("name", "kind", "order"),
    [
        ("a.nii", nibabel.Nifti1Image, ">"),
        ("a.nii.gz", nibabel.Nifti1Image, "<"),
        ("a.nii.gz", nibabel.Nifti2Image, ">"),
    ],
)
@pytest.mark.parametrize("is_float", [False, True])
def test_a_nifti_file_comes_back_as_it_was(tmp_path, name, kind, order, is_float):
    series = coldpost.read_series(write_nifti(tmp_path / name, kind=kind, order=order))
    np.testing.assert_array_equal(pixels_of(series)[::-1], VOLUMES.reshape(6, 32, 40)[::-1])
    assert (joins(series), series.irregularities()) == ([True, True, False, True, True], {})
    (tmp_path / f"b{name}").write_bytes(rewritten(series, is_float=is_float).read())
    before, after = nibabel.load(tmp_path / name), nibabel.load(tmp_path / f"b{name}")
    np.testing.assert_array_equal(after.get_fdata(), 0.5 * VOLUMES.T - 1024, strict=True)
    np.testing.assert_array_equal((after.get_sform(), after.get_qform()), (before.get_sform(), before.get_qform()))
    assert (type(after), after.get_data_dtype().name) == (kind, "float32" if is_float else "uint16")
    assert after.header.get_zooms() == before.header.get_zooms()


@pytest.mark.parametrize("unit", ["mm", "micron"])
def test_its_slices_lie_where_itk_finds_them(tmp_path, unit):
    series = coldpost.read_series(path := write_nifti(tmp_path / "a.nii", VOLUMES[0].T, unit=unit))
    volume = SimpleITK.ReadImage(path)
    np.testing.assert_array_equal([each.in_units(each.pixels) for each in series], SimpleITK.GetArrayFromImage(volume))
    assert spacing_of(series[0])[:2] == pytest.approx(volume.GetSpacing()[1::-1])
    assert abs(np.diff(series.slice_positions())) == pytest.approx([volume.GetSpacing()[2]] * 2)
    assert series.places[2].corner == pytest.approx(volume.TransformIndexToPhysicalPoint((0, 0, 2)))
    assert series.places[2].axes == pytest.approx(np.reshape(volume.GetDirection(), (3, 3)).T[:2].ravel(), abs=1e-6)
    assert joins(series) == [True, True]


def test_a_nifti_cine_is_joined_in_time(tmp_path):
    assert joins(coldpost.read_series(write_nifti(tmp_path / "a.nii", VOLUMES[0].T[:, :, None]))) == [True, True]


def test_a_part_of_one_slice_stays_where_it_was(tmp_path):
    part = coldpost.read_image(write_nifti(tmp_path / "a.nii"), 5).cropped(Region(0, 6, 32, 32)).shrunk(16)
    saved = nibabel.Nifti1Image.from_bytes(encode_like(part.pixels, part, ""))
    assert (saved.shape, saved.header.get_zooms()) == ((16, 16, 1), pytest.approx((1, 1.5, 2)))
    for affine in saved.get_sform(), saved.get_qform():
        np.testing.assert_allclose(apply_affine(affine, (1, 2, 0)), apply_affine(OBLIQUE, (8.5, 4.5, 2)), atol=1e-4)


def test_a_denoised_nifti_volume_and_its_error_are_in_true_units(tmp_path):
    series = coldpost.read_series(write_nifti(tmp_path / "a.nii.gz", VOLUMES[0].T))
    result = coldpost.denoise_series(series, iterations=1)
    paths = coldpost.save_series(result, series, tmp_path)
    assert [path.name for path in paths] == ["a.denoised.nii.gz", "a.std.nii.gz", "a.json"]
    denoised, std = map(nibabel.load, paths[:2])
    np.testing.assert_array_equal(denoised.get_fdata().T, 0.5 * result.mean.round() - 1024)
    np.testing.assert_allclose(std.get_fdata().T, 0.5 * result.std)
    np.testing.assert_allclose((denoised.affine, std.affine), (OBLIQUE, OBLIQUE), atol=1e-6)
    (tmp_path / "notes.gz").write_bytes(gzip.compress(b"no image"))
    assert [file.name for file in files_at(tmp_path)] == ["a.nii.gz"]


def test_a_nifti_file_that_cannot_be_read_says_why(tmp_path):
    plain = write_nifti(tmp_path / "a.nii").read_bytes()
    nibabel.Nifti1Pair(VOLUMES.T, OBLIQUE).to_filename(tmp_path / "pair.img")
    packed, huge = gzip.compress(plain), nibabel.Nifti1Header()
    huge.set_data_shape((1024, 1024, 1024))
    for data, cause in (
        (plain[:-9], "truncated"),
        (packed[:-99], "truncated"),
        (packed[:-8] + bytes(4) + packed[-4:], "damaged"),
        ((tmp_path / "pair.hdr").read_bytes(), "another file"),
        (gzip.compress(huge.binaryblock), "limit of 2 GB"),
        (nibabel.Nifti1Image(VOLUMES.T.astype("c8"), OBLIQUE).to_bytes(), "not real numbers"),
    ):
        with pytest.raises(coldpost.ColdpostError, match=cause):
            decode_image(data, "a.nii", 5)


def pixels_element(file):
    with tifffile.TiffFile(file) as tiff:
        return tiff.series[0].axes, tiff.asarray(), tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]


@pytest.mark.parametrize(
    ("axes", "expected", "positions"),
    [
        ("TZYX", [True, True, False, True, True], [0, 0.002, 0.004] * 2),
        ("CTYX", [True, True, False, True, True], None),
        ("ZCYX", [False] * 5, [0] * 3 + [0.002] * 3),
    ],
)
def test_an_ome_tiff_keeps_its_axes_and_voxel_size(tmp_path, axes, expected, positions):
    sizes = {"PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2}
    sizes |= {"TimeIncrement": 3}
    names = {"Channel": {"Name": ["µ & <a>", "b", "c"][: dict(zip(axes, (2, 3), strict=False)).get("C", 1)]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", VOLUMES, photometric="minisblack", metadata={"axes": axes} | sizes | names)
    series = coldpost.read_series(tmp_path / "a.ome.tif")
    assert (joins(series), series.irregularities()) == (expected, {})
    assert series.slice_positions() == (positions and pytest.approx(positions))
    assert spacing_of(series[0])[:3] == pytest.approx((0.00025, 0.0005, "mm"))
    found, values, pixels = pixels_element(rewritten(series, is_float=True))
    np.testing.assert_array_equal(values, VOLUMES.astype("f4"), strict=True)
    assert (found, {name: pixels[name] for name in sizes}) == (axes, sizes)
    assert pixels["Channel"] == pixels_element(tmp_path / "a.ome.tif")[2]["Channel"]
    small = series[4].shrunk(20)
    found, values, pixels = pixels_element(io.BytesIO(encode_like(small.pixels, small, "")))
    assert (found, values.shape, pixels["PhysicalSizeX"], pixels["PhysicalSizeY"]) == ("YX", (16, 20), 1000, 0.5)


def test_ome_planes_are_taken_from_the_pages_that_the_description_names(tmp_path):
    xml = tifffile.OmeXml()
    xml.addimage("u2", (3, 32, 40), (3, 1, 1, 32, 40, 1), axes="ZYX")
    whole = '<TiffData IFD="0" PlaneCount="3"/>'
    planes = "".join(f'<TiffData FirstZ="{z}" IFD="{page}"/>' for z, page in enumerate((2, 0, 1)))
    options = {"photometric": "minisblack", "metadata": None, "description": str(xml).replace(whole, planes)}
    tifffile.imwrite(tmp_path / "a.tif", VOLUMES[0], **options)
    np.testing.assert_array_equal(pixels_of(coldpost.read_series(tmp_path / "a.tif")), VOLUMES[0, [2, 0, 1]])
    tifffile.imwrite(tmp_path / "a.tif", VOLUMES[0, :2], **options)
    assert "axes are not kept" in coldpost.read_image(tmp_path / "a.tif").notices[0]


@pytest.mark.parametrize(
    ("options", "expected", "positions"),
    [
        ({"imagej": True, "metadata": {"axes": "TZYX", "spacing": 2, "unit": "cm"}}, [1, 1, 0, 1, 1], [0, 20, 40] * 2),
        ({"imagej": True, "metadata": {"axes": "ZCYX"}}, [0] * 5, None),
        ({"photometric": "minisblack"}, [1, 1, 0, 1, 1], None),
    ],
)
def test_the_volumes_of_other_tiff_stacks_are_apart(tmp_path, options, expected, positions):
    tifffile.imwrite(tmp_path / "a.tif", VOLUMES, **options)
    series = coldpost.read_series(tmp_path / "a.tif")
    assert (joins(series), series.slice_positions()) == (expected, positions and pytest.approx(positions))


def test_a_nifti_file_without_an_orientation_is_given_none(tmp_path):
    volume = nibabel.Nifti1Image(VOLUMES[0].T, None)
    volume.header.set_zooms((0.5, 0.75, 2))
    volume.to_filename(tmp_path / "a.nii")
    part = coldpost.read_image(tmp_path / "a.nii", 2).cropped(Region(0, 6, 32, 32)).shrunk(16)
    (tmp_path / "b.nii").write_bytes(encode_like(part.pixels, part, ""))
    before, after = (SimpleITK.ReadImage(tmp_path / name) for name in ("a.nii", "b.nii"))
    assert (after.GetDirection(), after.GetSpacing()) == (before.GetDirection(), (1, 1.5, 2))
    assert len({nibabel.aff2axcodes(nibabel.load(tmp_path / name).affine) for name in ("a.nii", "b.nii")}) == 1
