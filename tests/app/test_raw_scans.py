"""Scans as instruments and people save them. scikit-image does the projecting."""

import json
import re

import h5py
import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.transform import radon

import coldpost
from coldpost.fitting.problem import Problem
from coldpost.images.image import as_image
from coldpost.images.scans.projections import read_row
from coldpost.images.series.folders import files_at
from coldpost.images.series.series import SeriesFile
from coldpost.jobs.request import Request
from coldpost.jobs.volume import Volume
from coldpost.operators import Radon, sinograms
from coldpost.operators.detector import fixed_offsets
from coldpost.operators.repairs import corrected
from coldpost_app.cli.progress import Bars
from tests.support import ct_slice, rms, with_noise

HALF, FULL = np.arange(0, 180, 4.0), np.arange(0, 360, 6.0)
SLICE = np.roll(np.pad(ct_slice(56), 12), (4, -3), (0, 1)) / 25


def scanned(angles=HALF, shift=0.0, seed=0):
    return with_noise(ndimage.shift(radon(SLICE, angles).T, (0, shift)), 0.004, seed)


def posed(views, angles=HALF, centre=None):
    return Problem.of(as_image(views), operator=Radon(angles, centre))


def error(problem):
    return rms(problem.canvas.pixels - SLICE)


@pytest.mark.parametrize("angles", [HALF, FULL, HALF + 16740.4, FULL[::-1]], ids=["half", "full", "cumulative", "back"])
@pytest.mark.parametrize("shift", [0, -0.5, 0.3, 4.7, -6.2])
def test_the_axis_is_found_to_a_tenth_of_a_bin(angles, shift):
    problem = posed(scanned(angles, shift) + 0.3, angles)
    assert problem.operator.centre == pytest.approx(40 + shift, abs=0.1)
    assert problem.noise.doubts == ()


def test_a_given_centre_wins_and_is_doubted():
    problem = posed(scanned(shift=-0.5), centre=40)
    assert problem.operator.centre == 40
    assert "axis seems to fall on bin 39.5" in problem.noise.doubts[0]


def spoilt(views, where, value):
    views[where] = value
    return views


@pytest.mark.parametrize(
    ("save", "said"),
    [
        (lambda views: views + 0.36, "air lay at 0.36"),
        (lambda views: views - 0.25, "air lay at -0.25"),
        (np.negative, "sign was changed"),
        (lambda views: np.rint(40_000 * np.exp(-views)).astype(np.uint16), "counts"),
        (lambda views: spoilt(views, np.s_[:, 30], 0), "1 dead bin (repair: dead-bins)"),
        (lambda views: spoilt(views, np.s_[:, [3, 50]], 9), "2 dead bins"),
        (lambda views: spoilt(views, np.s_[:, 0], 9), "1 dead bin"),
        (lambda views: spoilt(views, np.s_[:, 2:6], 9), "4 dead bins"),
        (lambda views: spoilt(40_000 * np.exp(-views), np.s_[:, 3], -1), "counts"),
        (lambda views: spoilt(views, np.s_[7, 44], 20), "1 wild value"),
        (lambda views: spoilt(views, 7, with_noise(np.zeros(80), 0.004)), "1 view without the object"),
        (lambda views: views + np.linspace(0, 0.2, len(views))[:, None], "drifted by 0.2"),
        (lambda views: np.linspace(4e4, 2e4, len(views))[:, None] * np.exp(-views), "drifted by 0.69"),  # log 2
        (lambda views: views + np.linspace(0, 0.1, 80), "sloped by 0.1"),
    ],
)
def test_a_scan_as_it_was_saved_gives_the_clean_ones_slice_and_says_how(save, said):
    problem = posed(save(scanned()))
    assert error(problem) < 1.03 * error(posed(scanned()))
    assert said in " ".join(problem.image.notices)
    assert problem.noise.doubts == ()
    (repair,) = re.findall(rf"{re.escape(said[:12])}.*?repair: ([a-z-]+)", " ".join(problem.image.notices))
    skipping = corrected(save(scanned()), 40, [repair])
    assert f"repair: {repair})" not in " ".join(skipping.notices)
    assert not np.array_equal(skipping.views, corrected(save(scanned()), 40).views, equal_nan=True)
    again = Problem.of(problem.image, operator=problem.operator)
    np.testing.assert_array_equal(again.image.pixels, problem.image.pixels)


def under_a_dome(views, fall):
    """Counts of a beam that is weaker by the share `fall` at the detector's ends."""
    return np.rint(40_000 * (1 - fall * np.linspace(-1, 1, views.shape[1]) ** 2) * np.exp(-views)).astype(np.uint16)


@pytest.mark.parametrize("fall", [0.2, 0.3, 0.4])
def test_counts_whose_beam_is_brightest_in_the_middle_are_still_counts(fall):
    pin = 0.25 * (np.hypot(*(np.mgrid[:80, :80] - np.array([34, 45])[:, None, None])) < 4)
    problem = posed(under_a_dome(with_noise(radon(pin, HALF).T, 0.004), fall))
    assert problem.operator.centre == pytest.approx(40, abs=0.1)
    assert problem.canvas.pixels[33:36, 44:47].mean() == pytest.approx(0.25, rel=0.05)
    assert "levelled" in " ".join(problem.image.notices)
    with pytest.raises(coldpost.ColdpostError, match="Give the flats"):
        posed(under_a_dome(with_noise(radon(pin / 100, HALF).T, 0.004), fall))


def test_a_gap_between_modules_is_left_out_and_does_not_move_the_axis():
    problem = posed(spoilt(scanned(shift=0.3), np.s_[:, 30:33], 0))
    assert np.flatnonzero(np.isnan(problem.image.pixels).any(0)).tolist() == [30, 31, 32]
    assert problem.operator.centre == pytest.approx(40.3, abs=0.1)


def test_an_axis_that_a_narrow_arc_leaves_vague_is_said_to_be():
    angles = np.arange(30.0)
    assert "give or take" in posed(scanned(angles), angles).image.notices[-1]


def test_fixed_offsets_are_removed_and_a_wall_about_the_axis_is_not():
    angles, radius = np.arange(180.0), np.hypot(*np.mgrid[-100:100, -100:100])
    wall = abs(radius - 40) < 0.8
    clean = ndimage.gaussian_filter(np.pad(ct_slice(56), 72) / 100 + 0.03 * wall, 0.5)
    sound = with_noise(radon(clean, angles).T, 0.005)
    ringed = sound + np.random.default_rng(1).normal(0, 0.005, 200)
    plain, mended = (posed(each, angles) for each in (sound, ringed))
    unmended = Radon(angles).classical(ringed, np.isfinite(ringed))
    assert len(plain.image.notices) == 1
    outside = radius > 46
    assert rms((mended.canvas.pixels - plain.canvas.pixels)[outside]) < 0.5 * rms(
        (unmended - plain.canvas.pixels)[outside]
    )
    assert mended.canvas.pixels[wall].mean() == pytest.approx(plain.canvas.pixels[wall].mean(), rel=0.03)


def test_broad_offsets_are_removed_too_and_a_tube_about_the_axis_stays():
    rng, places = np.random.default_rng(0), np.arange(1200) - 600.0
    around = places - 90 * np.cos(np.radians(np.arange(180)))[:, None]
    outer, inner, body = (np.sqrt(np.maximum(r**2 - x**2, 0)) for r, x in [(500, places), (480, places), (300, around)])
    clean, pattern = (outer - inner + body) / 300, ndimage.gaussian_filter1d(rng.normal(size=1200), 5)
    pattern = 0.02 * pattern / pattern.std() + rng.normal(0, 0.005, 1200)
    left = pattern - fixed_offsets(with_noise(clean + pattern, 0.01), 600)
    assert rms(left[abs(places) < 200]) < 0.6 * rms(pattern)
    assert abs(left[abs(abs(places) - 485) < 20]).max() < 0.15 * (outer - inner).max() / 300


@pytest.mark.parametrize("noise", [0.001, 0.01])
@pytest.mark.parametrize(
    "discs",
    [
        [(0, 0.7, 1)],
        [(20, 0.7, 1)],
        [(0, 45, 0.02), (0, 1, 0.3)],
        [(0, 45, 0.02), (20, 1, 0.5)],
        [(0, 45, 0.1), (0, 44.3, -0.1)],
        [(0, radius, 0.02 * (-1) ** index) for index, radius in enumerate(range(56, 2, -3))],
        [(-20, 15, -0.022), (20, 15, 0.02)],
        [(0, 45, 0.02), (2.2, 0.8, 0.8)],
        [(1.5j, radius, 0.02 * (-1) ** index) for index, radius in enumerate(range(56, 2, -3))],
    ],
    ids=["wire on the axis", "wire", "pin on the axis", "pin", "tube", "layers", "of both signs", "wire near", "cell"],
)
def test_a_sound_scan_is_left_as_it_is(discs, noise):
    """Each disc is its place as x + iy, its radius and its attenuation."""
    places = np.arange(128)[:, None] - 64 + np.linspace(-0.45, 0.45, 10)
    turns = np.exp(-1j * np.radians(HALF))[:, None, None]
    views = sum(2 * mu * np.sqrt(np.maximum(r**2 - (places - (z * turns).real) ** 2, 0)).mean(-1) for z, r, mu in discs)
    views = with_noise(views, noise * abs(views).max())
    np.testing.assert_array_equal(posed(views).image.pixels, views)


def test_an_object_on_a_few_bins_is_not_taken_for_their_offsets():
    places = np.arange(16) - 8 - 2 * np.sin(np.radians(np.arange(0, 90, 3)))[:, None]
    assert not fixed_offsets(with_noise(np.sqrt(np.maximum(9 - places**2, 0)), 0.01), 8).any()


def test_one_repair_is_skipped_alone_and_makes_another_result(command, tmp_path):
    np.savez(tmp_path / "a.npz", sinogram=spoilt(scanned() + 0.3, np.s_[:, 30], 0), angles=HALF)
    given = "restore", tmp_path / "a.npz", "--iterations", 1, "-o", tmp_path / "out"
    described = json.loads(command(*given, "--skip", "air", "--json").stdout)
    assert re.findall(r"repair: ([a-z-]+)", " ".join(described["input"]["notices"])) == ["dead-bins"]
    assert described["operator"]["skip"] == ["air"]
    assert "already exists" in command(*given).stderr
    assert "There is no repair 'ring'; the repairs are" in command(*given, "--skip", "ring").stderr
    assert "skip" not in Radon(HALF).summary()


def test_without_mending_a_negative_object_stays_negative():
    views = -scanned()
    np.testing.assert_array_equal(Problem.of(as_image(views), operator=Radon(HALF, mend=False)).image.pixels, views)


def test_the_command_can_leave_out_the_mending(command, tmp_path):
    np.savez(tmp_path / "less.npz", sinogram=-scanned(), angles=HALF)
    command("restore", tmp_path / "less.npz", "--no-mend", "--centre", 40, "--iterations", 1, "-o", tmp_path / "out")
    assert rms(np.load(tmp_path / "out" / "less.restored.npy") + SLICE) < 0.06 * SLICE.max()


def test_a_dead_bin_and_a_half_bin_axis_cost_the_result_little():
    sound, spoiled = scanned(), spoilt(scanned(shift=-0.5), np.s_[:, 30], 0)
    results = [coldpost.restore(each[:, None], Radon(HALF), iterations=1) for each in (sound, spoiled)]
    assert rms(results[1].mean - SLICE) < 1.25 * rms(results[0].mean - SLICE)  # a ring of rays is gone
    assert (results[1].warnings, len(results[1].notices)) == ((), 2)
    assert results[1].score < 1.3


def test_a_full_turn_about_an_axis_near_one_end_gives_the_whole_slice(tmp_path):
    views = scanned(FULL)[:, 32:]
    result = coldpost.restore(views, Radon(FULL), iterations=1)
    whole = coldpost.restore(scanned(FULL), Radon(FULL), iterations=1)
    assert rms(result.mean - SLICE) < 1.5 * rms(whole.mean - SLICE)  # most rays were measured once, not twice
    assert result.warnings == ()
    assert result.operator.centre == pytest.approx(8, abs=0.1)
    for again in views, result.noisy:
        np.testing.assert_array_equal(
            Problem.of(as_image(again), operator=result.operator).canvas.pixels, result.classical
        )
    assert "and so does the result" in coldpost.save_result(result, views, tmp_path)[-1].read_text()


def test_an_object_that_leaves_the_detector_in_some_views_is_named():
    oval = 1.0 * (np.hypot(*(np.mgrid[-48:48, -48:48] / [[[15]], [[40]]])) < 1)
    assert "in some views" in posed(with_noise(radon(oval, HALF).T[:, 16:80], 0.1)).noise.doubts[0]


@pytest.mark.parametrize("radians", [np.linspace(0, 2 * np.pi, 61).round(4), np.linspace(-np.pi, np.pi, 9, dtype="f4")])
def test_a_full_turn_in_radians_is_refused(radians):
    with pytest.raises(coldpost.ColdpostError, match="not radians"):
        Radon(radians)


def raw_counts():
    """Projections, flats and darks of 16 rows, of which row 5 alone holds the slice."""
    rng = np.random.default_rng(0)
    beam, dark = rng.uniform(20_000, 40_000, (16, 80)), rng.uniform(90, 110, (16, 80))
    integrals = np.zeros((len(HALF), 16, 80))
    integrals[:, 5] = radon(SLICE, HALF).T
    means = dark + beam * np.exp(-integrals), np.tile(dark + beam, (9, 1, 1)), np.tile(dark, (5, 1, 1))
    return [rng.poisson(each).astype(np.uint16) for each in means]


@pytest.fixture(scope="module")
def raw():
    return raw_counts()


def test_line_integrals_follow_beers_law(raw):
    assert rms(coldpost.line_integrals(*raw)[:, 5] - radon(SLICE, HALF).T) < 0.012
    assert np.isnan(coldpost.line_integrals([[5, 3]], [9, 9], [3, 3])).tolist() == [[False, True]]
    for arguments, cause in ((raw[0], raw[2], raw[1]), "swapped"), ((raw[0], raw[1][..., 1:]), "does not go with"):
        with pytest.raises(coldpost.ColdpostError, match=cause):
            coldpost.line_integrals(*arguments)


def as_folders(folder, raw):
    for name, frames in zip(("views", "flats", "darks"), raw, strict=True):
        (folder / name).mkdir()
        for index, frame in enumerate(frames):
            tifffile.imwrite(folder / name / f"frame_{index}.tif", frame)
    return folder / "views", "--flats", folder / "flats", "--darks", folder / "darks", "--angles", "0:180:4"


def as_stacks(folder, raw):
    for name, frames in zip(("views", "flats", "darks"), raw, strict=True):
        tifffile.imwrite(folder / f"{name}.tif", frames, photometric="minisblack")
    return folder / "views.tif", "--flats", folder / "flats.tif", "--darks", folder / "darks.tif", "--angles", "0:180:4"


def as_data_exchange(folder, raw):
    with h5py.File(folder / "views.h5", "w") as file:
        for name, frames in zip(("data", "data_white", "data_dark", "theta"), (*raw, HALF), strict=True):
            file[f"exchange/{name}"] = frames
        file["exchange/data"].attrs["axes"] = "theta:y:x"
    return (folder / "views.h5",)


def as_nxtomo(folder, raw):
    with h5py.File(folder / "views.nx", "w") as file:
        file["entry0000/definition"] = "NXtomo"
        file["entry0000/instrument/detector/data"] = np.concatenate([raw[2], raw[1], 0 * raw[0][:1], raw[0]])
        file["entry0000/instrument/detector/image_key"] = np.repeat([2, 1, 3, 0], [5, 9, 1, len(HALF)])
        file["entry0000/sample/rotation_angle"] = np.radians(np.pad(HALF, (15, 0)))
        file["entry0000/sample/rotation_angle"].attrs["units"] = "rad"
    return (folder / "views.nx",)


@pytest.mark.parametrize("save", [as_folders, as_stacks, as_data_exchange, as_nxtomo])
def test_raw_counts_give_the_slice_in_one_command(command, raw, save, tmp_path):
    given = save(tmp_path, raw)
    done = command("restore", *given, "--row", 5, "--iterations", 1, "-o", tmp_path / "out", "--json")
    assert "The axis was found on bin 40." in json.loads(done.stdout)["input"]["notices"]
    assert "row 5" in done.stderr
    assert rms(tifffile.imread(tmp_path / "out" / "views.row5.restored.tif") - SLICE) < 0.06 * SLICE.max()
    with pytest.raises(coldpost.ColdpostError, match="rows 0 to 15"):
        read_row(files_at(given[0]), 16)


@pytest.fixture
def two_rows(raw, tmp_path):
    """The arguments of a scan whose rows 5 and 6 hold the slice."""
    projections = raw[0].copy()
    projections[:, 6] = projections[:, 5] * (raw[1].mean(0)[6] / raw[1].mean(0)[5])
    return (*as_stacks(tmp_path, [projections, *raw[1:]]), "--iterations", 1)


def volume_in(folder):
    """The stack, its errors, and its description without the time that it took."""
    slices = json.loads((folder / "views.rows5-6.restored.json").read_text())["slices"]
    maps = (tifffile.imread(folder / f"views.rows5-6.restored{end}.tif") for end in ("", ".std"))
    return *maps, [each | {"seconds": None} for each in slices]


def test_a_range_of_rows_gives_a_volume_leaves_no_run_and_is_then_skipped(command, two_rows, tmp_path):
    given = "restore", *two_rows, "--row", "5:7", "-o", tmp_path / "out", "--json"
    done = command(*given)
    volume, std, _ = volume_in(tmp_path / "out")
    assert volume.shape == std.shape == (2, 80, 80)
    assert rms(volume - SLICE) < 0.06 * SLICE.max()
    assert coldpost.list_runs() == []
    again = command(*given)
    assert (again.returncode, again.stdout, "already finished" in again.stderr) == (0, done.stdout, True)
    assert "already exists" in command(*given, "--centre", 41).stderr

    scan, flats, darks = two_rows[0:5:2]
    slices = coldpost.restore_rows(scan, Radon(HALF), rows=range(5, 7), flats=flats, darks=darks, iterations=1)
    np.testing.assert_array_equal([each.mean for each in slices], volume)


def test_a_volume_that_takes_up_earlier_runs_is_as_if_it_had_not(command, two_rows, tmp_path, monkeypatch):
    given, wait = ("restore", *two_rows, "--row", "5:7", "-o"), Bars.wait_for_any
    command(*given, tmp_path / "straight")
    command("restore", *two_rows, "--row", 5, "-o", tmp_path / "one")

    def interrupt(bars, jobs):
        wait(bars, jobs)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Bars, "wait_for_any", interrupt)
        assert command(*given, tmp_path / "resumed").returncode == 130
    assert command(*given, tmp_path / "resumed").returncode == 0
    np.testing.assert_equal(volume_in(tmp_path / "resumed"), volume_in(tmp_path / "straight"))


def test_empty_rows_have_no_say_on_a_volumes_axis():
    rows = [*(with_noise(np.zeros((len(HALF), 80)), 0.004, seed) for seed in range(3)), scanned(shift=4.7)]
    volume = Volume.of(lambda row: Request(as_image(rows[row]), Radon(HALF)), range(4))
    assert [work.problem.operator.centre for work in volume] == pytest.approx([44.7] * 4, abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"rows": 5}, "rows must list"),
        ({"rows": [16]}, "have a row 16"),
        ({"rows": [5], "flats": "a"}, "line_integrals"),
    ],
)
def test_rows_that_cannot_be_read_are_refused(raw, arguments, cause):
    with pytest.raises(coldpost.ColdpostError, match=cause):
        coldpost.restore_rows(raw[0], Radon(HALF), **arguments)


def test_an_uploaded_file_cannot_lead_to_another(raw, tmp_path):
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["exchange"] = h5py.ExternalLink(str(as_data_exchange(tmp_path, raw)[0]), "exchange")
    assert read_row(files_at(tmp_path / "link.h5"), 5).projections.shape == (len(HALF), 80)
    with pytest.raises(coldpost.ColdpostError, match="lies in another file"):
        read_row([SeriesFile("link.h5", data=(tmp_path / "link.h5").read_bytes())], 5)


def test_the_real_scans_come_with_their_axis_and_without_a_doubt(external):
    folder = external / "scans" / "synchrotron"
    counts = (
        read_row(files_at(folder / name), 67).projections
        for name in ("projections", "flat_00001.tiff", "dark_00001.tiff")
    )
    synchrotron = posed(coldpost.line_integrals(*counts), np.loadtxt(folder / "angles.txt"))
    neutrons = posed(tifffile.imread(external / "scans" / "neutron_counts.tif"), np.linspace(0, 360, 459))
    assert (synchrotron.noise.doubts, neutrons.noise.doubts) == ((), ())
    assert np.flatnonzero(np.isnan(neutrons.image.pixels).all(0)).tolist() == [139, 314, 346]
    with np.load(external / "scans" / "dendrite.npz") as dendrite:
        views = corrected(dendrite["sinogram"], 629).views
        assert not sinograms.doubts(views, dendrite["angles"], 629)
        assert abs(views[:, np.r_[:140, 1120:1260]].mean()) < 0.01 * views.max()  # the air
    with np.load(external / "sinograms" / "tooth.npz") as tooth:
        assert posed(tooth["sinogram"], tooth["angles"]).operator.centre == pytest.approx(tooth["centre"], abs=0.5)
