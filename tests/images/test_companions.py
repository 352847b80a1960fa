import io

import numpy as np
import PIL.Image
import pytest

from coldpost import ColdpostError
from coldpost.images.companions import decode_angles, decode_mask, decode_sinogram


def saved(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        b"-4.5:9:4.5",
        b"-4.5, 0, 4.5",
        b",angle\n0,-4.5\n1,0.0\n2,4.5\n",
        b"Scan 12\nView\tAngle\n1\t-4.5\n2\t0\n3\t4.5",
        b"[-4.5  0.   4.5]\n",
        b'\xef\xbb\xbfangle (deg)\r\n"-4.5"\r\n0\r\n\r\n4.5\r\n',
        "# degrees\n−4.5°\n0°\n4.5°".encode(),
        saved(np.savetxt, [-4.5, 0, 4.5]),
        saved(np.save, [[-4.5], [0], [4.5]]),
    ],
)
def test_angles_are_read_as_people_save_them(content):
    assert decode_angles(content, "angles").tolist() == [-4.5, 0, 4.5]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"0,5\n4,5\n", "decimal points"),
        (b"0,5; 4,5", "decimal commas"),
        (b"0\nfour\n8", "'four' is not an angle"),
        (b"0:180:0", "START:STOP:STEP"),
        (b"0:180:1e-9", "100,000 angles"),
        ("0\n4".encode("utf-16"), "UTF-8"),
        (b"", "from 2"),
    ],
)
def test_unclear_angles_are_refused(content, cause):
    with pytest.raises(ColdpostError, match=cause):
        decode_angles(content, "angles")


@pytest.mark.parametrize(("mode", "kind"), [("1", "png"), ("L", "tiff"), ("RGB", "png"), ("P", "png"), ("L", "jpeg")])
def test_a_mask_is_read_from_any_picture(mode, kind):
    missing = np.hypot(*np.mgrid[-20:20, -15:25]) < 9
    picture = PIL.Image.fromarray(missing).convert("L").convert(mode)
    np.testing.assert_array_equal(decode_mask(saved(picture.save, kind), f"mask.{kind}"), missing)


def test_a_red_mask_is_read_and_a_transparent_one_is_refused():
    missing = np.hypot(*np.mgrid[-20:20, -15:25]) < 9
    red, layer = (PIL.Image.fromarray(np.uint8(missing[..., None] * ink)) for ink in ([255, 0, 0], [0, 0, 0, 255]))
    assert np.mean(decode_mask(saved(red.save, "jpeg"), "mask.jpg") == missing) > 0.99
    with pytest.raises(ColdpostError, match="transparent"):
        decode_mask(saved(layer.save, "png"), "mask.png")


def test_a_picture_is_no_mask(chest):
    with pytest.raises(ColdpostError, match="not a mask"):
        decode_mask(saved(np.save, 1 - chest), "chest.npy")


def test_a_bundle_gives_its_angles_and_centre_or_says_what_it_lacks():
    views = np.random.default_rng(0).random((20, 32))
    bundle = decode_sinogram(saved(np.savez, sinogram=views, angles=np.arange(20), centre=14.5), "scan.npz")
    assert (bundle.image.pixels.shape, len(bundle.angles), bundle.centre) == ((20, 32), 20, 14.5)
    for content, cause in (
        (saved(np.savez, views=views), "it holds views"),
        (saved(np.savez, sinogram=views, center=3), "Name it centre"),
        (saved(np.savez, sinogram=views)[:200], "damaged"),
    ):
        with pytest.raises(ColdpostError, match=cause):
            decode_sinogram(content, "scan.npz")
