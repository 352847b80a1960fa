"""From any number of images to a bounded sample of tiles, with the noise that the whole collection bears out."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from coldpost.errors import ImageError
from coldpost.fitting.learnt_prior import CollectionFacts
from coldpost.fitting.problem import Problem
from coldpost.images.image import Array, Image, Region, blankness, digest
from coldpost.images.reference import converted
from coldpost.images.series.sample import Sample
from coldpost.learning.pooling import ImageNoise, check_alike, pooled, read
from coldpost.learning.references import matched
from coldpost.noise.mosaic import find_mosaic
from coldpost.noise.pattern import find_pattern, without_pattern
from coldpost.noise.screening import screen
from coldpost.noise.series import Key

CROP = 64
FEWEST_IMAGES = 4
_TILES, _TILE = 40, 256
_MOST_HELD_OUT = 6  # tiles
_KEPT_NOISES = 8


@dataclass(frozen=True, eq=False)
class Collection:
    training: tuple[Problem, ...] = field(repr=False)
    held_out: tuple[Problem, ...] = field(repr=False)
    """Tiles of other images than those of `training`."""
    noises: tuple[Key, ...] = field(repr=False)
    pattern: Array | None = field(repr=False)
    facts: CollectionFacts

    @classmethod
    def given(cls, images: Any, references: Any = None) -> "Collection":
        """From whatever `Sample.of` takes."""
        if references is None:
            return cls.of(Sample.of(images))
        return cls.of(Sample.of(images, is_paired=True), Sample.of(references, is_paired=True))

    @classmethod
    def of(
        cls,
        images: Sample,
        references: Sample | None = None,
        check_stop: Callable[[], object] = lambda: None,
    ) -> "Collection":
        """Reads one image at a time. `check_stop` may raise between two."""
        if references is not None and references.total != images.total:
            raise ImageError(f"There are {images.total} images but {references.total} references; give one for each.")
        _check_enough(images.total)

        def image_at(index: int) -> Image:
            check_stop()
            return images.readers[index]()

        chosen = range(len(images.readers))
        pattern = find_pattern(map(image_at, chosen), len(chosen))
        readings, tiles_of, fingerprint = _read_each(map(image_at, chosen), len(chosen), references, pattern)
        believed = pooled(readings)
        check_alike(readings, believed)
        tiles_of = [
            [reading.settled(tile, believed) for tile in tiles]
            for reading, tiles in zip(readings, tiles_of, strict=True)
        ]
        # One block is held out, as neighbouring slices share their anatomy, and may share their noise.
        first, count = 3 * len(readings) // 5, max(len(readings) // 6, 1)
        held = [tile for tiles in tiles_of[first : first + count] for tile in tiles]
        levels, correlations = zip(*((each.level, each.key.noise.correlation) for each in believed), strict=True)
        facts = CollectionFacts(
            images.total,
            len(readings),
            readings[0].shape,
            readings[0].units,
            (min(levels), max(levels)),
            (min(correlations), max(correlations)),
            references is not None,
            fingerprint,
        )
        return cls(
            tuple(tile for tiles in tiles_of[:first] + tiles_of[first + count :] for tile in tiles),
            tuple(held[:: -(-len(held) // _MOST_HELD_OUT)]),
            tuple(each.key for each in believed[:: -(-len(believed) // _KEPT_NOISES)]),
            pattern,
            facts,
        )


def _read_each(
    images: Iterable[Image], count: int, references: Sample | None, pattern: Array | None
) -> tuple[list[ImageNoise], list[list[Problem]], str]:
    """The noise and the tiles of each usable one of `count` images, and a digest of all that was read."""
    found: dict[str, tuple[ImageNoise, list[Problem]]] = {}  # a copy would be both learnt from and held out
    seen = hashlib.sha256()
    for index, image in enumerate(images):
        if blankness(image) or (key := digest(image.pixels)) in found:
            continue
        _check_usable(image, name := _name(image, index))
        reference = None if references is None else converted(references.readers[index](), image)
        seen.update((key + (digest(reference.pixels) if reference else "")).encode())
        even = without_pattern(image, pattern)
        reference = reference and matched(without_pattern(reference, pattern), even, name)
        reading = read(name, even, reference)
        if tiles := _tiles(Problem(even, reading.key.noise, reference), -(-_TILES // count), index):
            found[key] = reading, tiles
    _check_enough(len(found), ", without blank ones and copies")
    return [reading for reading, _ in found.values()], [tiles for _, tiles in found.values()], seen.hexdigest()[:16]


def _name(image: Image, index: int) -> str:
    return f"image {index}" if image.name == "image" or image.frames > 1 else image.name


def _check_enough(count: int, which: str = "") -> None:
    if count < FEWEST_IMAGES:
        raise ImageError(
            f"There are too few images to learn from: {count}{which}. It takes at least {FEWEST_IMAGES}, as some are "
            "held out, and gains most from 30 or more."
        )


def _check_usable(image: Image, name: str) -> None:
    if min(image.pixels.shape) < CROP:
        size = "{}x{} pixels".format(*image.pixels.shape)
        raise ImageError(f"{name} is too small to learn from: it has {size}, and each side needs {CROP}.")
    if find_mosaic(image.pixels):
        raise ImageError(f"{name} is a colour mosaic; learn from the pixels of one colour.")


def _tiles(whole: Problem, count: int, seed: int) -> list[Problem]:
    """Up to `count` that do not overlap, at random among those that have the most measured pixels."""
    spans = [
        [(start, min(side, _TILE)) for start in range(side % min(side, _TILE) // 2, max(side - _TILE, 0) + 1, _TILE)]
        for side in whole.image.pixels.shape
    ]
    valid = screen(whole.image).valid
    regions = [Region(top, left, height, width) for (top, height), (left, width) in product(*spans)]
    shares = np.array([valid[each.slices].mean() for each in regions])
    (full,) = np.nonzero(shares > max(0.7 * shares.max(), 0.1))
    parts = (replace(whole, region=regions[place]).cropped for place in np.random.default_rng(seed).permutation(full))
    return [
        replace(part, image=_detached(part.image), reference=part.reference and _detached(part.reference))
        for _, part in zip(range(count), parts, strict=False)
    ]


def _detached(tile: Image) -> Image:
    """Without its file's header, and without the views that would keep the whole image in memory."""
    padding = None if tile.padding is None else tile.padding.copy()
    return replace(tile, pixels=tile.pixels.copy(), padding=padding, header=None, unshrunk=None, smear=None)
