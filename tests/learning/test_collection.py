import weakref
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import coldpost
from benchmarks.subjects import foam, lattice
from coldpost.errors import ImageError
from coldpost.images.image import as_image
from coldpost.images.series.sample import MOST_SAMPLED, Sample
from coldpost.learning.collection import Collection
from coldpost.noise.estimation import estimate_noise
from coldpost.noise.pattern import find_pattern, without_pattern
from tests.learning.conftest import LEVEL, collection, specimen
from tests.support import rms, with_noise
from tests.test_series import write_series

RNG = np.random.default_rng(0)
SCENES = 2 + 20 * ndimage.gaussian_filter(RNG.standard_normal((25, 96, 96)), (0, 5, 5)) / 4
PATTERN = RNG.normal(0, 0.05, (96, 96))


def exposures(scenes, level=0.05):
    return [as_image(with_noise(scene, level, seed)) for seed, scene in enumerate(scenes)]


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (exposures(SCENES[:3]), "too few images to learn from: 3"),
        (SCENES[0], "too few images to learn from: 1"),
        (exposures(SCENES[:2]) * 3, "2, without blank ones and copies"),
        (exposures(SCENES[:4, :48]), "image 0 is too small to learn from: it has 48x96"),
        (exposures(SCENES[:3]) + exposures(SCENES[3:6], 0.3), r"one protocol: the noise is 0.0\d+ in image [012], and"),
        ([*exposures(SCENES[:4]), replace(as_image(SCENES[5]), units="HU", name="ct.dcm")], "ct.dcm is in HU"),
        (7, "not a int"),
    ],
)
def test_a_bad_collection_gets_its_cause(images, cause):
    with pytest.raises(ImageError, match=cause):
        coldpost.learn(images)


def test_fine_and_coarse_noise_are_two_protocols():
    coarse = SCENES[3:6] + 0.15 * ndimage.gaussian_filter(RNG.standard_normal((3, 96, 96)), (0, 0.9, 0.9))
    with pytest.raises(ImageError, match="fine in image"):
        coldpost.learn([*exposures(SCENES[:3]), *coarse])


@pytest.mark.parametrize(
    ("references", "cause"),
    [(SCENES[:5], "4 images but 5 references"), (SCENES[3::-1], "same order"), (exposures(SCENES[:4]), "image itself")],
)
def test_bad_references_get_their_cause(references, cause):
    with pytest.raises(ImageError, match=cause):
        coldpost.learn(exposures(SCENES[:4]), references)


def test_a_reference_that_lies_a_pixel_off_is_refused():
    with pytest.raises(ImageError, match="fits better when it is moved"):
        coldpost.learn(collection(4), [np.roll(specimen(seed)[0], 1, 1) for seed in range(100, 104)])


@pytest.mark.parametrize("level", [0, LEVEL])
def test_a_references_holes_gain_and_offset_reach_neither_the_noise_nor_the_target(level):
    clean = [specimen(seed)[0] for seed in range(100, 104)]
    references = [np.where(np.arange(128) < 60, np.nan, 1.2 * with_noise(each, level) - 0.03) for each in clean]
    found = Collection.given(collection(4), references)
    assert found.facts.levels == pytest.approx((LEVEL, LEVEL), rel=0.06)
    line = np.polyfit(clean[0][:, 60:].ravel(), found.training[0].reference.pixels[:, 60:].ravel(), 1)
    assert line == pytest.approx((1, 0), abs=0.03)


def test_paired_samples_take_the_same_places_whatever_their_form_and_names(tmp_path):
    slices = (np.arange(100)[:, None, None] + np.eye(16)).astype(np.int16)
    forms = slices, list(slices), iter(slices), write_series(tmp_path, slices=slices)
    first, *others = ([read().pixels.min() for read in Sample.of(each, is_paired=True).readers] for each in forms)
    assert (others, len(first)) == ([first] * 3, MOST_SAMPLED)


def test_of_any_number_of_images_few_are_held_and_they_span_the_collection():
    alive, most = weakref.WeakSet(), 0

    def images():
        nonlocal most
        for index in range(1000):
            alive.add(image := as_image(index + np.eye(16)))
            most = max(most, len(alive))
            yield image

    sample = Sample.of(images())
    firsts = [read().pixels.min() for read in sample.readers]
    assert (sample.total, len(firsts), most < 2 * MOST_SAMPLED) == (1000, MOST_SAMPLED, True)
    assert max(np.diff([0, *firsts, 999])) < 2 * 1000 / MOST_SAMPLED


def test_tiles_are_copies_and_no_image_is_both_learnt_from_and_held_out():
    images = [replace(each, name=str(index)) for index, each in enumerate(exposures(np.tile(SCENES[:4], (3, 6))))]
    found = Collection.of(Sample.of(images))
    assert {tile.image.name for tile in found.training} == {"0", "1", "3"}
    assert [(tile.image.name, tile.shape, tile.image.pixels.base) for tile in found.held_out] == [
        ("2", (256, 256), None)
    ] * 2


@pytest.mark.parametrize("level", [0.1, 0.2])
def test_a_lattice_is_not_read_as_noise(level):
    image = as_image(with_noise(lattice(np.random.default_rng(3)), level))
    assert estimate_noise(image).typical(image) == pytest.approx(level, rel=0.08)


def test_the_collection_corrects_an_image_whose_texture_passed_for_noise(monkeypatch):
    def misread(image):
        noise = estimate_noise(image)
        is_odd = image.name == "odd"
        return replace(noise.scaled(1.3), correlation=0.2, spectrum=noise.power) if is_odd else noise

    monkeypatch.setattr("coldpost.learning.pooling.estimate_noise", misread)
    images = [as_image(sum(specimen(seed, foam)), name) for seed, name in enumerate(["odd", "odd", "a", "b", "c"])]
    tile = Collection.of(Sample.of(images)).training[0]
    assert (tile.image.name, tile.noise.correlation) == ("odd", 0)
    assert tile.noise_level == pytest.approx(LEVEL, rel=0.08)


@pytest.mark.parametrize("kind", ["offset", "gain"])
def test_a_fixed_pattern_is_learnt_and_taken_from_images_that_hold_it_alone(kind):
    spoilt = SCENES + PATTERN * (1 if kind == "offset" else SCENES / 2)
    *images, new = exposures(spoilt)
    pattern = find_pattern(images, len(images))
    left = without_pattern(new, pattern).pixels - new.pixels + spoilt[-1] - SCENES[-1]
    assert rms(left) < 0.4 * rms(PATTERN)
    assert without_pattern(other := exposures(SCENES)[-1], pattern) is other


@pytest.mark.parametrize("contrast", [0.1, 0.4])
def test_a_marker_in_every_image_is_no_part_of_the_pattern(contrast):
    marker = np.zeros((96, 96))
    marker[30:50, 60:63] = marker[47:50, 60:72] = contrast
    pattern = find_pattern(exposures(SCENES[:24] / 4 + PATTERN + marker), 24)
    new = exposures(SCENES / 4 + PATTERN)[-1]
    left = without_pattern(new, pattern).pixels - new.pixels + PATTERN
    assert abs(left[marker > 0].mean()) < 0.01
    assert rms(left[:, :40]) < 0.4 * rms(PATTERN)


def test_a_pattern_reaches_the_result(tmp_path):
    scenes = np.array([foam(np.random.default_rng(seed), 96) for seed in range(17)])
    *images, new = exposures(scenes + 2 * PATTERN)
    prior = coldpost.learn(images, iterations=1)
    default, learnt = (coldpost.denoise(new, prior=each) for each in (None, prior))
    assert rms(learnt.mean - scenes[-1]) < 0.85 * rms(default.mean - scenes[-1])
    assert [each.code for each in learnt.notices] == ["pattern-subtracted"]
    repeated = coldpost.denoise(new, prior=prior, noise_from=with_noise(scenes[-1] + 2 * PATTERN, 0.05, 99))
    assert repeated.noise.typical(new) == pytest.approx(0.05, rel=0.15)
    stack = np.array([each.pixels for each in images[:2]])
    assert coldpost.save_series(coldpost.denoise_series(stack, prior=prior), stack, tmp_path)


@pytest.mark.parametrize(
    "scenes",
    [SCENES, [SCENES[0] + PATTERN] * 20, SCENES + PATTERN * (np.arange(96) < 40), collection(16)],
    ids=["noise", "one textured subject", "a texture in one part", "lattices"],
)
def test_what_may_be_the_subjects_own_is_no_pattern(scenes):
    assert find_pattern(exposures(scenes), len(scenes)) is None
