import io
import struct
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from coldpost import ColdpostError, read_image
from coldpost.images.files import decode_image, split_name
from coldpost.images.image import MAX_BYTES, as_image
from coldpost.images.saving.writing import encode_like, encode_map
from tests.support import dicom_path

DEEP = np.random.default_rng(0).integers(0, 65536, (20, 33), dtype=np.uint16)
SHALLOW = (DEEP >> 8).astype(np.uint8)


def written(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def palette_png():
    picture = PIL.Image.fromarray(255 - SHALLOW).convert("P")
    picture.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    return written(picture.save, "png")


FILES = {
    "8-bit PNG": (written(PIL.Image.fromarray(SHALLOW).save, "png"), SHALLOW),
    "16-bit PNG": (written(PIL.Image.fromarray(DEEP).save, "png"), DEEP),
    "16-bit grey saved as RGB": (imagecodecs.png_encode(np.dstack([DEEP] * 3)), DEEP),
    "grey with alpha": (imagecodecs.png_encode(np.dstack([SHALLOW, SHALLOW[::-1]])), SHALLOW),
    "palette PNG": (palette_png(), SHALLOW),
    "big-endian TIFF": (written(tifffile.imwrite, DEEP, byteorder=">", compression="lzw"), DEEP),
    "signed TIFF": (written(tifffile.imwrite, DEEP.view(np.int16)), DEEP.view(np.int16)),
    "float TIFF": (written(tifffile.imwrite, DEEP / np.float32(7)), DEEP / np.float32(7)),
    "planar RGB TIFF": (
        written(tifffile.imwrite, np.stack([DEEP] * 3), photometric="rgb", planarconfig="separate"),
        DEEP,
    ),
    "Fortran npy": (written(np.save, np.asfortranarray(DEEP / 3)), DEEP / 3),
}


@pytest.mark.parametrize("kind", FILES)
def test_pixels_keep_their_depth_in_and_out(kind):
    data, expected = FILES[kind]
    image = decode_image(data, "wrong.JPG")
    again = decode_image(encode_like(image.pixels.astype(float), image, ""), "again")
    for read in (image, again):
        np.testing.assert_array_equal(read.pixels, expected, strict=True)
        assert read.notices == ()
    assert split_name(image)[1] == {"png": ".png", "tiff": ".tif", "npy": ".npy"}[again.format]


@pytest.mark.parametrize("format", ["jpeg", "png", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_equals_pillows(format, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    data = written(PIL.Image.fromarray(SHALLOW).save, format, exif=exif)
    expected = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(data)))
    np.testing.assert_array_equal(decode_image(data, "x").pixels, expected)


def test_colour_is_converted_with_a_notice():
    picture = PIL.Image.fromarray(np.dstack([SHALLOW, SHALLOW[::-1], SHALLOW]))
    image = decode_image(written(picture.save, "png"), "x")
    np.testing.assert_allclose(image.pixels, np.asarray(picture.convert("L"), int), atol=1)
    assert "colour" in image.notices[0]


def test_white_is_zero_stays_so():
    image = decode_image(written(tifffile.imwrite, DEEP, photometric="miniswhite"), "x")
    assert decode_image(encode_like(image.pixels, image, ""), "x").inverted


@pytest.mark.parametrize("save", [np.save, lambda file, stack: tifffile.imwrite(file, stack, photometric="minisblack")])
def test_a_frame_of_a_stack_can_be_chosen(save):
    data = written(save, np.stack([DEEP, DEEP[::-1], DEEP]))
    np.testing.assert_array_equal(decode_image(data, "x", frame=1).pixels, DEEP[::-1])
    with pytest.raises(ColdpostError, match="0 to 2"):
        decode_image(data, "x", frame=3)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((3,), {"photometric": "rgb", "planarconfig": "separate"}),  # tifffile's default for three or four slices
        ((4,), {"photometric": "rgb", "planarconfig": "separate"}),
        ((2, 3), {"photometric": "rgb", "planarconfig": "separate"}),
        ((5,), {"imagej": True, "truncate": True, "byteorder": ">"}),
        ((5,), {"truncate": True}),
    ],
)
def test_every_slice_of_a_stack_is_a_frame(shape, options):
    stack = np.random.default_rng(1).integers(0, 4096, (*shape, 20, 33), dtype=np.uint16)
    data = written(tifffile.imwrite, stack, **options)
    for frame, expected in enumerate(stack.reshape(-1, 20, 33)):
        image = decode_image(data, "x", frame)
        np.testing.assert_array_equal(image.pixels, expected, strict=True)
        assert image.frames == np.prod(shape)
        assert ("read as frames" in image.notices[0]) == ("photometric" in options)


def test_another_writers_planar_colour_stays_colour():
    planes = np.stack([DEEP, DEEP[::-1], DEEP])
    image = decode_image(
        written(tifffile.imwrite, planes, photometric="rgb", planarconfig="separate", metadata=None), "x"
    )
    assert (image.frames, image.notices) == (1, ("It is in colour, and was converted to grey.",))


RAMP = np.arange(256)
HEAT = np.stack([3 * RAMP, 3 * RAMP - 255, 3 * RAMP - 510]).clip(0, 255).astype(np.uint16)
SHUFFLED = np.random.default_rng(2).permutation(256).astype(np.uint16)


@pytest.mark.parametrize(
    ("indices", "table", "imagej", "expected", "inverted"),
    [
        (SHALLOW, HEAT * 257, False, SHALLOW, False),
        (SHALLOW, np.stack([SHUFFLED, SHUFFLED[::-1], SHUFFLED]) * 256, True, SHALLOW, False),
        (SHALLOW, np.stack([RAMP[::-1]] * 3).astype(np.uint16) * 256, True, SHALLOW, True),
        (SHALLOW, np.stack([SHUFFLED] * 3) * 257, False, SHUFFLED[SHALLOW], False),
        (DEEP >> 4, np.stack([np.arange(65536, dtype=np.uint16)] * 3), False, DEEP >> 4, False),
    ],
)
def test_a_table_for_display_does_not_replace_the_values(indices, table, imagej, expected, inverted):
    image = decode_image(written(tifffile.imwrite, indices, colormap=table, imagej=imagej), "x")
    np.testing.assert_array_equal(image.pixels, expected)
    assert image.inverted == inverted


def test_a_false_colour_png_gives_its_values():
    picture = PIL.Image.fromarray(SHALLOW).convert("P")
    picture.putpalette(HEAT.T.ravel().tolist())
    np.testing.assert_array_equal(decode_image(written(picture.save, "png"), "x").pixels, SHALLOW)


@pytest.mark.parametrize(("function", "intercept"), [(0, -32768), (4, 0)])
def test_imagejs_calibration_goes_in_and_out(function, intercept):
    calibration = {"unit": "mm", "cf": function, "c0": -32768.0, "c1": 0.5, "vunit": "HU"}
    image = decode_image(written(tifffile.imwrite, DEEP, imagej=True, resolution=(2, 4), metadata=calibration), "x")
    assert image.intercept == intercept
    tiff, errors = (
        tifffile.TiffFile(io.BytesIO(data)) for data in (encode_like(DEEP, image, ""), encode_map(DEEP, image))
    )
    assert tiff.imagej_metadata.items() >= calibration.items()
    assert tiff.pages[0].resolution == errors.pages[0].resolution == (2, 4)
    assert (errors.imagej_metadata["unit"], "cf" in errors.imagej_metadata) == ("mm", False)


@pytest.mark.parametrize("format", ["png", "jpeg", "tiff"])
def test_the_pixel_size_survives_and_follows_shrinking(format):
    data = written(PIL.Image.fromarray(np.tile(SHALLOW, (2, 2))).save, format, dpi=(508, 254))
    for size, dpi in (66, (508, 254)), (33, (254, 127)):
        image = decode_image(data, "x").shrunk(size)
        assert PIL.Image.open(io.BytesIO(encode_like(image.pixels, image, ""))).info["dpi"] == pytest.approx(dpi)


@pytest.mark.parametrize(("bits", "lossless"), [(12, False), (12, True), (16, True)])
def test_a_deep_jpeg_goes_in_and_out(bits, lossless):
    values = DEEP >> (16 - bits)
    image = decode_image(imagecodecs.jpeg8_encode(values, 100, bitspersample=bits, lossless=lossless) + bytes(99), "x")
    np.testing.assert_allclose(image.pixels, values.astype(int), atol=0 if lossless else 2)
    np.testing.assert_array_equal(imagecodecs.jpeg8_decode(encode_like(values, image, "")), values)


@pytest.mark.parametrize(
    "name",
    [
        "stack-of-3-slices.tif",
        *("imagej-stack-one-directory.tif", "imagej-false-colour-lut.tif", "imagej-calibrated-ct.tif"),
        *("scan-508-dpi.png", "jpeg2000-wider-than-bits-stored.dcm", "jpeg-lossless-ybr.dcm", "jpeg-ls-ybr.dcm"),
    ],
)
def test_files_of_other_writers_in_and_out(name, external):
    for frame, expected in enumerate(np.load(external / "faults" / "right.npz")[name]):
        image = read_image(external / "faults" / name, frame)
        np.testing.assert_array_equal(decode_image(encode_like(image.pixels, image, ""), "x").pixels, expected)


@pytest.mark.parametrize(
    ("name", "parts"),
    [("Röntgen 1.PNG", ("Röntgen 1", ".PNG")), ("1.2.840.7", ("1.2.840.7", ".png")), ("../../up.png", ("up", ".png"))],
)
def test_names_of_results(name, parts):
    assert split_name(decode_image(FILES["8-bit PNG"][0], name)) == parts


def png_claiming(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    data = FILES["8-bit PNG"][0]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"just words", "not a DICOM"),
        (FILES["16-bit PNG"][0][:400], "truncated"),
        (written(PIL.Image.fromarray(SHALLOW).save, "jpeg")[:-100], "truncated"),
        (FILES["float TIFF"][0][:-50], "truncated"),
        (written(np.save, np.ones((20, 20))), "constant"),
        (written(np.save, DEEP[:5]), "too small"),
        (written(np.save, DEEP * np.nan), "every pixel is NaN"),
        (written(np.save, DEEP * 1j), "not real numbers"),
        (written(np.save, DEEP.astype(object)), "not an image"),
        (png_claiming(9000), "limit of 64 megapixels"),
        (png_claiming(90_000), "limit of 64 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_names_its_cause(data, cause):
    with pytest.raises(ColdpostError, match=cause):
        decode_image(data, "x")


def test_a_huge_or_missing_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.dcm").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ColdpostError, match="limit of 512 MB"):
        read_image(tmp_path / "huge.dcm")
    with pytest.raises(ColdpostError, match="No such file"):
        read_image(tmp_path / "absent.png")


def test_an_array_is_copied_not_frozen():
    array = DEEP.copy()
    image = as_image(array)
    array[0, 0] += 1
    assert image.pixels[0, 0] == DEEP[0, 0]


DICOMS = [
    "MR_small.dcm",
    "MR_small_RLE.dcm",
    "MR_small_jp2klossless.dcm",
    "MR_small_jpeg_ls_lossless.dcm",
    "image_dfl.dcm",
]
ORIGINALS = [data for data, _ in FILES.values()] + [dicom_path(name).read_bytes() for name in DICOMS]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("index", range(len(ORIGINALS)))
@given(
    st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), max_size=5), st.sampled_from([1, 1, 0.99, 0.6, 0.1])
)
def test_a_damaged_file_gives_an_image_or_one_sentence(index, changes, kept):
    data = bytearray(ORIGINALS[index])
    for position, value in changes:
        data[int(position**2 * len(data))] = value
    try:
        image = decode_image(bytes(data[: int(kept * len(data))]), "damaged")
        encode_like(image.pixels, image, "")
    except ColdpostError as error:
        outcome = "damaged" in str(error) and "\n" not in str(error)
    else:
        outcome = image.pixels.ndim == 2 and 0 < image.span < np.inf
    assert outcome
