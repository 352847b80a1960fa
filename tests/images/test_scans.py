"""Raw scans as beamlines store them. The slices that they give are tested in tests/app/test_raw_scans.py."""

import h5py
import hdf5plugin
import numpy as np
import pytest
import tifffile

import coldpost
from coldpost.images.series.folders import files_at
from coldpost.images.series.series import SeriesFile
from coldpost.operators.flat_field import RawScan
from tests.support import rms

ANGLES = np.arange(0, 180, 6.0)
BINS = np.arange(48) - 24 - 9 * np.cos(np.radians(ANGLES))[:, None]
INTEGRALS = np.sqrt(np.maximum(100 - BINS**2, 0)) / 15  # of a disc beside the axis
_RNG = np.random.default_rng(0)
VIEWS, FLATS, DARKS = (
    _RNG.poisson(400 + 20_000 * np.repeat(share[:, None], 20, 1)).astype("u2")
    for share in (np.exp(-INTEGRALS), np.ones((4, 48)), np.zeros((3, 48)))
)


def sinogram_of(path, **others):
    return RawScan("scan", files_at(path), **{role: files_at(each) for role, each in others.items()}).sinogram()


def is_right(sinogram):
    return rms(sinogram.image.pixels - INTEGRALS) < 0.012  # without the dark, it is 0.02


def exchange(path, userblock_size=0, options=None, **parts):
    with h5py.File(path, "w", userblock_size=userblock_size) as file:
        for key, values in ({"data": VIEWS, "data_white": FLATS, "data_dark": DARKS, "theta": ANGLES} | parts).items():
            if isinstance(values, np.ndarray):
                file.create_dataset(f"exchange/{key}", data=values, **options or {})
            elif values is not None:
                file[f"exchange/{key}"] = values
    return path


def nxtomo(path, frames, keys, angles, **others):
    with h5py.File(path, "w") as file:
        file["entry/definition"], file["entry/sample/rotation_angle"] = "NXtomo", angles
        detector = file.create_group("entry/instrument/detector")
        detector.update({"image_key": keys} | others)
        if isinstance(frames, h5py.VirtualLayout):
            detector.create_virtual_dataset("data", frames)
        else:
            detector["data"] = frames
    return path


def virtual(folder):
    layout = h5py.VirtualLayout((37, 20, 48), "u2")
    for name, frames, start in ("darks", DARKS, 0), ("flats", FLATS, 3), ("views", VIEWS, 7):
        with h5py.File(folder / f"{name}.h5", "w") as file:
            file["data"] = frames
        layout[start : start + len(frames)] = h5py.VirtualSource(f"{name}.h5", "data", frames.shape)
    return nxtomo(folder / "scan.nx", layout, np.repeat([2, 1, 0], [3, 4, 30]), np.pad(ANGLES, (7, 0)))


@pytest.mark.parametrize("part", ["darks", "flats", "views"])
def test_a_virtual_dataset_names_what_it_lacks(tmp_path, part):
    path = virtual(tmp_path)
    assert is_right(sinogram_of(path))
    source = tmp_path / f"{part}.h5"
    source.write_bytes(source.read_bytes()[:900])
    with pytest.raises(coldpost.ColdpostError, match=rf"^{part}\.h5, which holds a part of scan\.nx, is damaged"):
        sinogram_of(path)
    with h5py.File(source, "w") as file:
        file["other"] = 0
    with pytest.raises(coldpost.ColdpostError, match=rf"{part}\.h5, which lacks the data"):
        sinogram_of(path)
    with h5py.File(source, "w") as file:
        file["data"] = h5py.ExternalLink("further.h5", "data")
    with pytest.raises(coldpost.ColdpostError, match=r"further\.h5, which is missing"):
        sinogram_of(path)
    source.unlink()
    with pytest.raises(coldpost.ColdpostError, match=rf"^scan\.nx keeps .* {part}\.h5, which is missing"):
        sinogram_of(path)


@pytest.mark.parametrize(
    ("link", "cause"), [(h5py.ExternalLink("gone.h5", "data"), r"gone\.h5"), (h5py.SoftLink("/gone"), "/gone")]
)
def test_darks_behind_a_broken_link_are_not_left_out(tmp_path, link, cause):
    with pytest.raises(coldpost.ColdpostError, match=f"{cause}, which is missing"):
        sinogram_of(exchange(tmp_path / "a.h5", data_dark=link))


@pytest.mark.parametrize("unused", [None, 0 * DARKS[:1]])
def test_a_stated_value_stands_for_darks_or_flats_that_were_not_taken(tmp_path, unused):
    with h5py.File(path := exchange(tmp_path / "a.h5", data_dark=unused, data_white=unused), "a") as file:
        file["process/acquisition/dark_fields/dark_field_value"] = 400
        file["process/acquisition/flat_fields/flat_field_value"] = [20_400.0]
    sinogram = sinogram_of(path)
    assert is_right(sinogram)
    assert sinogram.image.notices[0].endswith("with a flat of 20400 counts and a dark of 400 counts.")


def test_flats_and_darks_that_were_never_written_do_not_lower_the_mean(tmp_path):
    padded = {key: np.concatenate([each, 0 * each]) for key, each in (("data_white", FLATS), ("data_dark", DARKS))}
    assert is_right(sinogram_of(exchange(tmp_path / "a.h5", **padded)))


def test_alignment_frames_are_no_views(tmp_path):
    frames, control = np.concatenate([DARKS, FLATS, VIEWS, VIEWS[[15, 0]]]), np.repeat([2, 1, 0, -1], [3, 4, 30, 2])
    angles = np.r_[np.zeros(7), ANGLES, 90, 0]
    sinogram = sinogram_of(nxtomo(tmp_path / "a.nx", frames, control.clip(0), angles, image_key_control=control))
    assert is_right(sinogram)
    np.testing.assert_array_equal(sinogram.angles, ANGLES)
    with pytest.raises(coldpost.ColdpostError, match="39 frames, but 39 image keys and 30 angles"):
        sinogram_of(nxtomo(tmp_path / "b.nx", frames, control, ANGLES))


@pytest.mark.parametrize("codec", ["Bitshuffle", "Blosc", "Blosc2", "LZ4", "Zstd"])
def test_the_filters_of_detectors_are_decoded(tmp_path, codec):
    assert is_right(sinogram_of(exchange(tmp_path / "a.h5", options=getattr(hdf5plugin, codec)())))


def test_an_unknown_filter_is_named(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("exchange/data", VIEWS.shape, "u2", compression=400, allow_unknown_filter=True)
    with pytest.raises(coldpost.ColdpostError, match=r"^a\.h5 is compressed by the HDF5 filter 400"):
        sinogram_of(tmp_path / "a.h5")


@pytest.mark.parametrize("size", [512, 2**16])
def test_a_user_block_is_passed_over(tmp_path, size):
    path = exchange(tmp_path / "a.h5", size)
    assert is_right(sinogram_of(path))
    assert is_right(RawScan("a", (SeriesFile("a.h5", data=path.read_bytes()),)).sinogram())


def test_a_sound_file_is_not_called_damaged(tmp_path):
    with pytest.raises(coldpost.ColdpostError, match=r"^a\.h5 has the rows 0 to 19, so there is no row 20\.$"):
        RawScan("a", files_at(exchange(tmp_path / "a.h5")), row=20).sinogram()
    with pytest.raises(coldpost.ColdpostError, match=r"^a\.h5 lacks the dataset /exchange/data\.$"):
        sinogram_of(exchange(tmp_path / "a.h5", data=None))


def write_frames(folder, *patterns):
    for pattern, frames in zip(patterns, (VIEWS, FLATS, DARKS), strict=True):
        for index, frame in enumerate(frames):
            (path := folder / pattern.format(index)).parent.mkdir(exist_ok=True)
            tifffile.imwrite(path, frame)
    return folder


@pytest.mark.parametrize(
    "patterns",
    [
        ("proj_{}.tif", "flat{}.tif", "dark{}.tif"),
        ("white_rat_{}.tif", "white_rat_FlatField_{}.tif", "white_rat_DarkField_{}.tif"),
        ("tomo/{}.tif", "flats/{}.tif", "darks/{}.tif"),
        ("a{}.tif", "ob_{}.tif", "dc_{}.tif"),
    ],
)
def test_flats_and_darks_among_the_projections_are_found_by_their_names(tmp_path, patterns):
    write_frames(tmp_path, *patterns)
    for given in {}, {"flats": tmp_path, "darks": tmp_path}:
        sinogram = sinogram_of(tmp_path, **given)
        assert is_right(sinogram)
        assert sinogram.image.notices == ("It is row 10 of 30 projections, with 4 flats and 3 darks.",)


def test_a_flat_and_a_dark_that_are_given_are_no_views_whatever_their_names(tmp_path):
    write_frames(tmp_path, "p{}.tif", "io.tif", "di.tif")
    sinogram = sinogram_of(tmp_path, flats=tmp_path / "io.tif", darks=tmp_path / "di.tif")
    assert rms(sinogram.image.pixels - INTEGRALS) < 0.015  # one flat is noisier than four


def test_a_horizontal_axis_is_found(tmp_path):
    turned = {"data": VIEWS.mT, "data_white": FLATS.mT, "data_dark": DARKS.mT}
    for name, frames in turned.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", frames, photometric="minisblack")
    fields = {"flats": tmp_path / "data_white.tif", "darks": tmp_path / "data_dark.tif"}
    for sinogram in sinogram_of(tmp_path / "data.tif", **fields), sinogram_of(exchange(tmp_path / "a.h5", **turned)):
        assert is_right(sinogram)
        assert "horizontal" in sinogram.image.notices[0]


def test_drifting_stripes_in_the_beam_do_not_turn_the_axis(tmp_path):
    stripes = 1 + 0.2 * np.sin(np.arange(20) + ANGLES[:, None] / 30)[..., None]
    still = 20_000 * np.exp(-INTEGRALS[15]) * stripes  # a rod on the axis
    np.save(tmp_path / "a.npy", np.random.default_rng(0).poisson(still))
    image = sinogram_of(tmp_path / "a.npy").image
    assert image.pixels.shape == (30, 48)
    assert "If the axis is horizontal" in image.notices[0]
