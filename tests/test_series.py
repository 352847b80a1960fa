"""Series and stacks: read, denoised, written, stopped and continued."""

import gc
import io
import json
import subprocess
import tempfile
import tracemalloc
import weakref
from contextlib import closing
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK
import tifffile
from pydicom.uid import generate_uid

import coldpost
from coldpost.images.dicom import reading
from coldpost.images.image import MAX_STACK_BYTES, as_image
from coldpost.images.series.series import Series, SeriesFile, as_series
from coldpost.jobs.footprint import expected_size
from coldpost.jobs.series_result import SeriesResult
from coldpost.jobs.series_work import SeriesDenoising
from coldpost.jobs.service import Service
from coldpost.jobs.store import Store
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise
from coldpost.noise.series import Key, noise_at
from coldpost.noise.spectrum import correlation_of
from tests.support import dicom_path, program, rms

CLEAN = np.add.outer(100 * np.arange(3), np.add.outer(np.zeros(48), np.repeat([1000.0, 1200.0], 24)))
NOISY = (CLEAN + np.random.default_rng(0).normal(0, 20, CLEAN.shape)).astype(np.int16)


def write_series(folder, prefix="a", slices=NOISY):
    """Neither the names nor the instance numbers are in the order of the positions."""
    folder.mkdir(exist_ok=True)
    for index, pixels in enumerate(slices):
        dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
        dataset.SeriesInstanceUID = generate_uid(entropy_srcs=[prefix])
        dataset.SOPInstanceUID = generate_uid(entropy_srcs=[prefix, str(index)])
        dataset.ImagePositionPatient, dataset.InstanceNumber = [-10, -10, 5 * index - 5], 9 - index
        dataset.Rows, dataset.Columns, dataset.PixelData = *pixels.shape, pixels.tobytes()
        dataset.save_as(folder / f"{prefix}{(index + 1) % len(slices)}.dcm")
    return folder


def errors(tool, *paths):
    lines = subprocess.run([program(tool), *paths], capture_output=True, text=True, check=False).stderr.splitlines()
    return {line for line in lines if line.startswith("Error")}


def volume(folder, uid):
    """As a second reader assembles it: its geometry, and its rescaled values."""
    image = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), uid))
    return (image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection()), SimpleITK.GetArrayFromImage(
        image
    )


def test_a_folder_is_grouped_and_sorted(tmp_path):
    write_series(tmp_path)
    np.testing.assert_array_equal([image.pixels for image in coldpost.read_series(tmp_path)], NOISY)
    write_series(tmp_path, "b", NOISY[:2])
    assert [len(each) for each in coldpost.read_all_series(tmp_path)] == [3, 2]
    with pytest.raises(coldpost.ColdpostError, match="holds 2 series"):
        coldpost.read_series(tmp_path)
    (tmp_path / "a0.dcm").write_bytes((tmp_path / "a0.dcm").read_bytes()[:400])
    with pytest.raises(coldpost.ColdpostError, match=r"a0\.dcm is damaged"):
        coldpost.read_all_series(tmp_path)


def test_one_series_in_gives_one_series_out_and_the_same_again(tmp_path):
    series = coldpost.read_series(write_series(tmp_path / "in"))
    results = [coldpost.denoise_series(series, iterations=2) for _ in range(2)]
    assert rms(results[0].mean - CLEAN) < 8
    assert 0.4 < rms(results[0].std) / rms(results[0].mean - CLEAN) < 2.5
    written = [
        coldpost.save_series(result, series, tmp_path / name, strength=strength)[::3]
        for name, result, strength in (("one", results[0], 1), ("two", results[1], 1), ("weak", results[0], 0.5))
    ]
    one, two, weak = ([pydicom.dcmread(path) for path in paths] for paths in written)
    sources = [pydicom.dcmread(file.path) for file in series.files]
    assert len({each.SeriesInstanceUID for each in one + two}) == 1
    assert len({each.SeriesInstanceUID for each in one + weak + sources}) == 3
    assert len({each.SOPInstanceUID for each in one + two + weak + sources}) == 9
    for tag in "ImagePositionPatient", "InstanceNumber", "FrameOfReferenceUID", "PixelSpacing":
        assert [each.get(tag) for each in one] == [each.get(tag) for each in sources]
    np.testing.assert_array_equal([each.pixel_array for each in two], results[0].mean.round())
    geometry, values = volume(tmp_path / "one", one[0].SeriesInstanceUID)
    assert geometry == volume(tmp_path / "in", sources[0].SeriesInstanceUID)[0]
    np.testing.assert_array_equal(values, results[0].mean.round() - 1024)
    assert errors("dciodvfy", written[0][0]) <= errors("dciodvfy", series.files[0].path)
    assert not errors("dcentvfy", *written[0])
    with pytest.raises(coldpost.ColdpostError, match="not of this series"):
        coldpost.save_series(results[0], NOISY[::-1], tmp_path / "other")


def test_a_stack_keeps_its_format_its_calibration_and_its_blank_frames(tmp_path):
    stack = np.concatenate([NOISY[:1], np.full_like(NOISY[:1], 7)]).astype(np.uint16)
    np.save(tmp_path / "a.npy", np.asfortranarray(stack))
    calibration = {"axes": "ZYX", "spacing": 3.0, "unit": "um"}
    tifffile.imwrite(tmp_path / "b.tif", stack, imagej=True, resolution=(2, 2), metadata=calibration)
    result = coldpost.denoise_series(stack, iterations=1)
    np.testing.assert_array_equal((result.mean[1], result.std[1]), (stack[1], 0 * stack[1]))
    for name, read in ("a.npy", np.load), ("b.tif", tifffile.imread):
        denoised, std, described = coldpost.save_series(result, coldpost.read_series(tmp_path / name), tmp_path / "o")
        np.testing.assert_array_equal(read(denoised), result.mean.round().astype(np.uint16), strict=True)
        np.testing.assert_array_equal(tifffile.imread(std), result.std)
        assert len(json.loads(described.read_text())["series"]["frames"]) == 2
    with tifffile.TiffFile(denoised) as tiff:
        assert (tiff.series[0].axes, tiff.imagej_metadata["spacing"]) == ("ZYX", 3)


def test_a_stack_of_few_counts_is_not_rounded(tmp_path):
    stack = np.stack([NOISY[0], np.random.default_rng(0).poisson(CLEAN[0] / 400)]).astype(np.uint16)
    np.save(tmp_path / "a.npy", stack)
    tifffile.imwrite(tmp_path / "b.tif", stack)
    dataset = pydicom.dcmread(dicom_path("emri_small.dcm"))
    dataset.NumberOfFrames, dataset.Rows, dataset.Columns, dataset.PixelData = *stack.shape, stack.tobytes()
    dataset.save_as(tmp_path / "c.dcm")
    result = coldpost.denoise_series(stack, iterations=1)
    for name, step in ("a.npy", 0), ("b.tif", 0), ("c.dcm", 1 / 32):
        denoised, *_ = coldpost.save_series(result, coldpost.read_series(tmp_path / name), tmp_path / "o")
        assert denoised.suffix == (tmp_path / name).suffix
        saved = [image.in_units(image.pixels) for image in coldpost.read_series(denoised)]
        np.testing.assert_allclose(saved, result.mean, rtol=0, atol=step / 2)


def test_a_given_noise_level_holds_in_real_units_whatever_a_slices_slope(tmp_path):
    for path, slope in zip(sorted(write_series(tmp_path).iterdir()), (4, 0.5, 2), strict=True):
        dataset = pydicom.dcmread(path)
        dataset.RescaleSlope = slope
        dataset.save_as(path)
    series = coldpost.read_series(tmp_path)
    result = coldpost.denoise_series(series, noise_level=20, iterations=1)
    levels = [each.noise.typical(image) * image.slope for each, image in zip(result, series, strict=True)]
    assert levels == pytest.approx([20 * series[1].slope] * 3)


def test_a_slices_lesion_test_denoises_it_as_its_series_did(in_float32):
    result = coldpost.denoise_series(NOISY[:2], iterations=4)
    survival = coldpost.measure(NOISY[0], result[0], lesion=(24, 12, 4, 1e-3)).survival
    np.testing.assert_allclose(survival.after, result.mean[0][survival.box.slices], atol=0.005)
    for whole in (as_series(NOISY), result[0]), (NOISY, result):
        with pytest.raises(coldpost.ColdpostError, match="one slice at a time"):
            coldpost.measure(*whole, region=(0, 0, 20, 20))


def test_a_multi_frame_dicom_stays_one_file(tmp_path):
    series = coldpost.read_series(dicom_path("eCT_Supplemental.dcm")).shrunk(64)
    result = coldpost.denoise_series(series, preset="mini", iterations=2)
    path, *_ = coldpost.save_series(result, series, tmp_path)
    derived = pydicom.dcmread(path)
    np.testing.assert_array_equal(derived.pixel_array, result.mean.round())
    assert len(derived.PerFrameFunctionalGroupsSequence) == 2
    assert errors("dciodvfy", path) <= errors("dciodvfy", series.files[0].path)


@pytest.mark.parametrize("kind", ["", "_RLE", "_big_endian", "_jpeg_2k_lossless", "_jpeg_ls_lossless"])
def test_dicom_frames_that_are_left_on_disk_read_the_same(kind, monkeypatch):
    path = dicom_path(f"emri_small{kind}.dcm")
    whole = coldpost.read_image(path, 7)
    monkeypatch.setattr(reading, "_LEFT_ON_DISK", 2000)
    lazy = coldpost.read_series(path)[7]
    np.testing.assert_array_equal(lazy.pixels, pydicom.dcmread(dicom_path("emri_small.dcm")).pixel_array[7])
    assert lazy.header == whole.header


@pytest.mark.parametrize("name", ["big.npy", "big.tif"])
def test_a_frame_of_a_large_stack_is_read_alone(tmp_path, name):
    path, shape = tmp_path / name, (1200, 512, 512)  # 600 MB, of which one frame is on disk
    create = np.lib.format.open_memmap if name.endswith("npy") else tifffile.memmap
    create(path, mode="w+", shape=shape, dtype=np.int16)[1100, :48, :48] = NOISY[0]
    tracemalloc.start()
    pixels = coldpost.read_series(path)[1100].pixels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(pixels[:48, :48], NOISY[0])
    assert peak < 10e6


def test_slices_are_let_go_of_as_they_finish(monkeypatch):
    seen, most, keep = [], [], SeriesResult.keep

    def spy(self, index, result):
        seen.extend(map(weakref.ref, (result.mean, result.noisy)))
        most.append(sum(each() is not None for each in seen))
        keep(self, index, result)

    monkeypatch.setattr(SeriesResult, "keep", spy)
    gc.disable()  # a reference cycle would hold its slice for as long as the collector pleases
    try:
        coldpost.denoise_series(np.tile(NOISY[:, :16, 16:32], (8, 1, 1)), iterations=1, noise_level=20)
    finally:
        gc.enable()
    assert len(most) == 24
    assert max(most) <= 24


def test_the_limits(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (10_001, 16, 16))
    with pytest.raises(coldpost.ColdpostError, match="1 to 10,000"):
        coldpost.read_series(tmp_path / "a.npy")
    with (tmp_path / "a.npy").open("r+b") as file:
        file.truncate(MAX_STACK_BYTES + 1)
    with pytest.raises(coldpost.ColdpostError, match="limit of 64 GB"):
        coldpost.read_series(tmp_path / "a.npy")
    with pytest.raises(coldpost.ColdpostError, match="goes straight to denoise_series"):
        coldpost.read_series(NOISY)
    for bad, cause in (
        (NOISY[0], "3-D array"),
        (0 * NOISY, "constant"),
        (NOISY[:, :8], "too small"),
        (NOISY.T, "axis order"),
    ):
        with pytest.raises(coldpost.ColdpostError, match=cause):
            coldpost.denoise_series(bad)


def test_the_noise_follows_the_dose_smoothly_and_has_one_texture():
    image, truth = as_image(NOISY[0]), 10 + np.arange(81) / 4
    keys = tuple(
        Key.of(index, image, Noise((0.0,), (truth[index] * (1 + 0.1 * sign),), 0.4 + 0.1 * sign))
        for index, sign in zip(range(0, 81, 8), [1, -1] * 5 + [0], strict=True)
    )
    noises = [noise_at(index, image, keys) for index in range(81)]
    levels = np.array([noise.deviations[0] for noise in noises])
    np.testing.assert_allclose(levels[8:-8], truth[8:-8], rtol=0.04)
    assert abs(np.diff(np.log(levels))).max() < 0.03
    assert {round(correlation_of(noise.power), 2) for noise in noises} == {0.4}
    assert noise_at(40, replace(image, slope=2.0), keys).deviations[0] == pytest.approx(levels[40] / 2)


def test_the_noise_follows_a_jump_between_slices_or_says_that_it_cannot():
    rng = np.random.default_rng(0)
    quiet, loud, louder = (as_image(rng.normal(0, deviation, (48, 48))) for deviation in (5, 25, 60))
    keys = Key.of(0, quiet, Noise((0.0,), (5.0,))), Key.of(1, loud, Noise((0.0,), (25.0,)))
    for index, image, deviation in (2, quiet, 5), (3, loud, 25):
        noise = noise_at(index, image, keys)
        assert (noise.deviations[0], noise.doubts) == (pytest.approx(deviation), ())
    unlike = noise_at(4, louder, keys)
    assert "times the grain" in unlike.doubts[0]
    assert np.hypot(unlike.deviations[0], unlike.unexplained) == pytest.approx(60, rel=0.1)


def test_a_gap_or_a_copy_in_a_series_is_pointed_out_and_the_result_reads_back(tmp_path):
    folder = write_series(tmp_path / "in", slices=NOISY[[0, 1, 2, 0]])
    (folder / "a3.dcm").unlink()
    series = coldpost.read_series(folder)
    result = coldpost.denoise_series(series, iterations=1)
    assert "Slice 2: It lies 10 mm from the slice before, not 5, so a slice may be missing." in result.warnings
    coldpost.save_series(result, series, tmp_path / "out")
    assert len(coldpost.read_series(tmp_path / "out")) == 3
    (folder / "copy.dcm").write_bytes((folder / "a1.dcm").read_bytes())
    assert "position of the slice before" in coldpost.read_series(folder).irregularities()[1]


def test_rounding_in_the_orientation_does_not_split_a_series(tmp_path):
    for path, sine in zip(sorted(write_series(tmp_path).iterdir()), (0.104999, 0.105001, 0.105), strict=True):
        dataset = pydicom.dcmread(path)
        dataset.ImageOrientationPatient = [1, 0, 0, 0, 0.994472, sine]
        dataset.save_as(path)
    assert len(coldpost.read_series(tmp_path)) == 3


def test_a_killed_process_would_leave_nothing_in_the_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    seen = []
    result = coldpost.denoise_series(NOISY, iterations=1, progress=lambda _: seen.extend(tmp_path.rglob("*.np*")))
    assert not seen
    assert rms(result.mean - CLEAN) < 8


def test_the_quota_counts_the_upload_behind_a_series(tmp_path):
    np.save(file := io.BytesIO(), np.tile(NOISY.astype(float), (1, 6, 6)))
    series = Series.of_stack(SeriesFile("a.npy", data=file.getvalue())).shrunk(64)
    with closing(Service(Store(tmp_path))) as service:
        job = service.submit(SeriesDenoising.of(series, coldpost.Settings(iterations=1), Hints()))
        job.done.wait()
    used = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    assert expected_size(job.run) == pytest.approx(used, rel=0.1)


def test_a_stopped_series_continues_with_the_slices_that_are_missing(tmp_path):
    work = SeriesDenoising.of(as_series(NOISY), coldpost.Settings(iterations=2), Hints())
    service = Service(Store(tmp_path / "runs"))
    job = service.submit(work)
    job.done.wait()
    whole, folder = job.run.outcome.mean.copy(), job.run.outcome.folder
    service.store.save(replace(job.run, record=replace(job.run.record, state="running")))
    service.close()
    (folder / "2.json").unlink()
    np.lib.format.open_memmap(folder / "mean.npy")[2] = 0  # as a crash leaves a slice that was being written
    kept = (folder / "0.json").stat().st_mtime_ns
    (tmp_path / "runs").rename(tmp_path / "moved")

    service = Service(Store(tmp_path / "moved"))
    again = service.start(service.job(job.run.record.id))
    again.done.wait()
    service.close()
    np.testing.assert_array_equal(again.run.outcome.mean, whole)
    assert (again.run.outcome.folder / "0.json").stat().st_mtime_ns == kept
