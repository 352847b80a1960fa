"""The slices of a series help each other, and take nothing from each other that is not in their own data."""

import json

import numpy as np
import pydicom
import pytest
import torch
from scipy import ndimage

import coldpost
from coldpost.evaluation.metrics import coverage
from coldpost.fitting.recipes.neighbours import noise_correlation
from coldpost_app.cli.commands import app
from tests.support import ct_slice, rms
from tests.test_series import write_series

ROWS, COLUMNS = np.mgrid[:64, :64]
LEVEL = 30.0
ANATOMY = 1000 * ct_slice(128)[32:96, 32:96]
STILL = np.array([ANATOMY] * 7)


def noise(shape=STILL.shape, across=0.01):
    drawn = ndimage.gaussian_filter1d(np.random.default_rng(0).normal(size=shape), across, 0, mode="wrap")
    return LEVEL * drawn / drawn.std()


def denoised(stack, **settings):
    return coldpost.denoise_series(stack, iterations=1, noise_level=LEVEL, noise_correlation=0, **settings)


def disc(row, column):
    return np.hypot(ROWS - row, COLUMNS - column) <= 4


@pytest.fixture(scope="module")
def still():
    return denoised(STILL + noise())


def test_what_is_in_every_slice_comes_out_better_and_surer(still):
    alone = denoised(STILL + noise(), neighbours=False)
    assert rms(still.mean - STILL) < 0.8 * rms(alone.mean - STILL)
    assert still.std.mean() < 0.9 * alone.std.mean()
    assert 0.85 < coverage(still.std, still.mean - STILL) < 0.97
    assert [len(each.neighbours) for each in still] == [3, 4, 5, 6, 5, 4, 3]
    assert not any(each.neighbours for each in alone)


def test_slices_that_are_kept_share_one_mapping_of_their_neighbours(still):
    before, after = still[2].neighbours[2], still[4].neighbours[2]
    np.testing.assert_array_equal(before.noisy, still[3].noisy)
    assert np.shares_memory(before.noisy, after.noisy)


def test_a_disc_in_one_slice_stays_there(still):
    planted = STILL + noise()
    planted[3, disc(40, 24)] += 2 * LEVEL
    shares = (denoised(planted).mean - still.mean)[:, disc(40, 24)].mean(1) / (2 * LEVEL)
    assert shares[3] > 0.75
    assert abs(np.delete(shares, 3)).max() < 0.15


def test_a_moving_object_leaves_no_ghost(still):
    discs = np.array([disc(32, 5 + 9 * frame) for frame in range(7)])
    change = (denoised(STILL + noise() + 3 * LEVEL * discs).mean - still.mean) / (3 * LEVEL)
    assert change[discs].mean() > 0.8
    assert abs(change[1:][discs[:-1]].mean()) < 0.06
    assert abs(change[:-1][discs[1:]].mean()) < 0.06


@pytest.mark.parametrize(
    ("clean", "added"),
    [
        (np.array([np.roll(np.rot90(ANATOMY, turn), 9 * turn, 0) for turn in range(5)]), noise((5, 64, 64))),
        (np.array([ANATOMY * gain for gain in (1, 0.6, -0.5, 1.5, 0.9)]), noise((5, 64, 64))),
        (STILL[:5], noise((5, 64, 64), across=1.2)),
        (STILL[:5], noise((1, 64, 64))),
    ],
    ids=["unrelated", "other echoes", "shared noise", "copies"],
)
def test_slices_that_cannot_help_do_no_harm(clean, added):
    helped, alone = (denoised(clean + added, neighbours=each) for each in (True, False))
    assert rms(helped.mean - clean) < 1.02 * rms(alone.mean - clean)
    assert coverage(helped.std, helped.mean - clean) > coverage(alone.std, alone.mean - clean) - 0.05


def test_a_far_noisier_slice_is_no_neighbour():
    added = noise()
    added[1] *= 4  # not one of those on which the noise is estimated
    result = denoised(STILL + added)
    assert [[each.offset for each in result[index].neighbours] for index in (0, 1, 2)] == [[2, 3], [], [-2, 1, 2, 3]]


@pytest.mark.parametrize("share", [0, 0.5, 0.9])
def test_the_noise_that_slices_share_is_measured(share):
    one, other = torch.tensor(np.random.default_rng(0).normal(size=(2, 128, 128)))
    other = share * one + (1 - share**2) ** 0.5 * other + torch.linspace(0, 5, 128)
    other[:20] = torch.nan
    assert float(noise_correlation(one, other)) == pytest.approx(share, abs=0.04)


def test_no_help_crosses_a_gap_and_the_flag_turns_it_off(tmp_path):
    folder = write_series(tmp_path / "scan", slices=(STILL + noise())[:6].astype(np.int16))
    (folder / "a4.dcm").unlink()

    def run(name, *flags):
        places = "-o", str(tmp_path / name), "--data-dir", str(tmp_path / "data")
        app(["denoise", str(folder), "--iterations", "1", *places, *flags])
        used = [json.loads(path.read_text())["neighbours_used"] for path in sorted((tmp_path / name).glob("a*.json"))]
        return used, pydicom.dcmread(tmp_path / name / "a1.denoised.dcm").SeriesInstanceUID

    (helped, one), (alone, other) = run("helped"), run("alone", "--no-neighbours")
    assert (helped, alone) == ([1, 2, 2, 2, 1], [0] * 5)
    assert one != other


def test_a_neighbours_own_rescale_changes_nothing(tmp_path):
    stored = 2 * ((STILL + noise())[:3] // 2).astype(np.int16)
    plain, rescaled = (write_series(tmp_path / name, slices=stored) for name in ("plain", "rescaled"))
    first = pydicom.dcmread(rescaled / "a1.dcm")
    first.RescaleSlope, first.RescaleIntercept = 2, first.RescaleIntercept - 200
    first.PixelData = (stored[0] // 2 + 100).tobytes()
    first.save_as(rescaled / "a1.dcm")
    one, other = (denoised(coldpost.read_series(each)) for each in (plain, rescaled))
    np.testing.assert_allclose(one.mean[1], other.mean[1], atol=0.02 * LEVEL)
