import io

import numpy as np
import PIL.Image
import pytest

from coldpost import ColdpostError
from coldpost.images.scans.angles import decode_angles
from coldpost.images.scans.companions import decode_mask, decode_sinogram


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
        b"view,angle,exposure,time\n,deg,s,s\n0.0,-4.5,0.1,3.2\n1.0,0,0.1,3.4\n2.0,4.5,0.1,3.7\n",
        b"0.0 -4.5 0.1\n1.0 0 0.1\n2.0 4.5 0.1\n",
        b",0\n0,-4.5\n1,0.0\n2,4.5\n",
        b"Angles,\n0,-4.5\n1,0\n2,4.5\n",
        b",-4.5,\n,0,\n,4.5,\n,,\n",
        b"File;Theta\np_1.tif;-4,5\np_2.tif;0\np_3.tif;4,5",
        b'view,angle\n1,"-4,5"\n2,"0,0"\n3,"4,5"',
        b"-4,5\n0\n4,5",
        b"Scan 12\nangles,-4.5,0,4.5",
        b"[\n  -4.5,\n  0,\n  4.5\n]",
        "Winkel (°)\r\n-4.5°\r\n0\r\n4.5".encode("cp1252"),
        "view\tangle\r\n0\t-4.5\r\n1\t0\r\n2\t4.5\r\n".encode("utf-16"),
        saved(np.savetxt, [[7, -4.5], [8, 0], [6, 4.5]], header="time theta"),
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
        (b"view,angle\n0,\n1,\n2,\n", "is empty"),
        (b"0;\n1;\n2;\n", "no angles beside it"),
        (b"0,,3.2\n1,,3.4\n2,,3.7\n", "no angles beside it"),
        (b"0,\n1,4\n2,8\n", "empty cell"),
        (b"0,0,3.2\n1,4,3.4\n2,8,3.7\n", "holds 0 and 3.2"),
        (b"angle\n0,25\n4,50\n8,75", "decimal commas"),
        (b"0 0,25\n1 4,50\n2 8,75", "decimal commas"),
        (b'"900"\n"1,080"', "thousands"),
        (b"0\n4\nTotal", "'Total' is not an angle"),
        (b"view\n0\n1\n2\n", "numbers the views"),
        (b"angle\n#N/A\n4\n8", "'#N/A' is not an angle"),
        (b"view,angle\n0,nan\n1,4\n2,8", "'nan' is not an angle"),
        (b"file,angle\na.tif,(4)\nb.tif,0\nc.tif,4", r"'\(4\)' is not an angle"),
        (b"PK\3\4\x14\0\0\0", "UTF-8"),
        (b"", "from 2"),
    ],
)
def test_unclear_angles_are_refused(content, cause):
    with pytest.raises(ColdpostError, match=cause):
        decode_angles(content, "angles")


@pytest.mark.parametrize("content", [b"0\n1\n2", b"angle,\n0,\n1,\n2,", b"1,0\n2,1\n3,2", b"angle,s\n0,5\n1,7\n2,9"])
def test_steps_of_one_degree_are_not_taken_for_view_numbers(content):
    assert decode_angles(content, "angles").tolist() == [0, 1, 2]


@pytest.mark.parametrize("content", [b"angle (rad)\n0\n1.5708", b"view,theta\n,radians\n0,0\n1,1.5708"])
def test_radians_that_say_so_become_degrees(content):
    assert decode_angles(content, "angles") == pytest.approx([0, 90], abs=1e-3)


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
