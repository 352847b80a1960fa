import json

import numpy as np
import PIL.Image
import pytest
import tifffile
from skimage.transform import radon

from tests.support import ct_slice, hardened, rms, with_noise

ANGLES = np.arange(0, 180, 9)


@pytest.fixture
def files(chest, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    views = with_noise(radon(ct_slice(48), ANGLES).T)
    np.savez("bundle.npz", sinogram=views, angles=ANGLES)
    tifffile.imwrite("views.tif", views.astype(np.float32))
    np.savetxt("angles.txt", ANGLES)
    PIL.Image.fromarray((255 * with_noise(chest[60:100, 30:78], 0.02).clip(0, 1)).astype(np.uint8)).save("lung.png")
    PIL.Image.fromarray(np.eye(40, 48, dtype=bool)).save("mask.png")
    return tmp_path


def test_beam_hardening_is_said(command, files):
    np.savez("hard.npz", sinogram=with_noise(hardened(radon(ct_slice(48), ANGLES).T, 0.1), 0.02), angles=ANGLES)
    assert command("restore", "hard.npz", "-o", "a", "--iterations", 1).stderr.count("beam hardening") == 1


def test_a_sinogram_gives_the_same_slice_however_its_angles_come(command, files):
    assert command("restore", "bundle.npz", "-o", "a", "--iterations", 1).returncode == 0
    assert command("restore", "views.tif", "--angles", "angles.txt", "-o", "b", "--iterations", 1).returncode == 0
    restored = np.load("a/bundle.restored.npy")
    assert rms(restored - ct_slice(48)) < 0.03
    np.testing.assert_allclose(tifffile.imread("b/views.restored.tif"), restored, atol=0.005)


@pytest.mark.parametrize(("flags", "size"), [(["--mask", "mask.png"], (48, 40)), (["--factor", 2], (96, 80))])
def test_a_picture_comes_back_in_its_format_and_is_not_overwritten(command, files, flags, size):
    arguments = "restore", "lung.png", *flags, "-o", "out", "--iterations", 1, "--json"
    done = command(*arguments)
    assert "filled in" in done.stderr
    assert json.loads(done.stdout)["operator"]["result_shape"] == list(size[::-1])
    assert PIL.Image.open("out/lung.restored.png").size == size
    again = command(*arguments)
    assert (again.returncode, again.stdout, "already finished" in again.stderr) == (0, done.stdout, True)
    for other in ["--seed", 1], ["--noise-level", 3]:
        assert "already exists" in command(*arguments, *other).stderr


def test_another_operator_is_another_result_and_overwriting_leaves_no_picture_of_it(command, files):
    quick = "-o", "out", "--iterations", 1
    assert command("restore", "lung.png", "--factor", 2, *quick).returncode == 0
    assert "already exists" in command("restore", "lung.png", "--factor", 2, "--blur", 1, *quick).stderr
    scan = "restore", "lung.png", "--angles", "0:180:9", "--add-noise", 0.01, *quick
    assert "already exists" in command(*scan).stderr
    assert command(*scan, "--overwrite").returncode == 0
    assert sorted(path.name for path in files.glob("out/*")) == [
        f"lung.restored.{end}" for end in ("json", "std.tif", "tif")
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["lung.png"], "Say what to restore"),
        (["lung.png", "--mask", "mask.png", "--factor", 2], "Give one task"),
        (["views.tif", "--angles", "0:180:4"], "does not match its 45 angles"),
        (["views.tif", "--angles", "0:180:9", "--sense", -1], "--sense goes with --fan"),
        (["bundle.npz", "--fan", "200,400,1", "--sense", 0], "sense must be 1 or -1"),
        (["lung.png", "--factor", 2, "--no-mend"], "--mend goes with --angles"),
        (["lung.png", "--factor", 2, "--size", 32], "would change what was measured"),
        (["views.tif", "--angles", "gone.txt"], "gone.txt"),
        (["views.tif", "--mask", "mask.png"], "The mask has 40x48"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(command, files, arguments, cause):
    done = command("restore", *arguments, "-o", "out")
    assert done.returncode == 1
    assert cause in " ".join(done.stderr.split())
    assert not list(files.glob("out/*"))
