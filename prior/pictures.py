"""The clean pictures to learn from: a folder of real ones, less those that are held out, and generated ones."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

from prior import phantoms
from prior.phantoms import Field

HELD_OUT = {"fracatlas": 24, "hannover": 12, "tcga": 8, "cheng": 8, "cellprofiler": 4, "axons": 2}
"""The last so many files of these sources. Neighbouring numbers can show one subject, so `_GAP` more are dropped."""
HELD_OUT_SOURCES = ("stonybrook", "gb82")
_GAP = 2
_SCALES = (1, 1, 0.75, 0.55)
_HU = 1500  # to a unit of contrast
_GENERATED = {"projections": (phantoms.projection, 500), "sections": (phantoms.section, 400)}
_GENERATED |= {"textures": (phantoms.texture, 300)}

MIXED = {
    "chests": 0.23,
    "radiographs": 0.2,
    "ct": 0.11,
    "mr": 0.06,
    "microscopy": 0.07,
    "photographs": 0.15,
    "projections": 0.08,
    "sections": 0.06,
    "textures": 0.04,
}
SLICES = {"ct": 0.47, "sections": 0.36, "mr": 0.07, "radiographs": 0.05, "projections": 0.05}
"""Shares of each kind of picture: in general, and under the noise of a CT scanner."""


def real_pictures(folder: Path, held_out: bool) -> Iterator[tuple[str, Path]]:
    """The kind and the path of each file KIND/SOURCE_NUMBER.png that is `held_out`, or that is trained on."""
    sources = defaultdict(list)
    for path in sorted(folder.glob("*/*.png")):
        sources[path.parent.name, path.stem.rpartition("_")[0]].append(path)
    for (kind, source), paths in sources.items():
        count = len(paths) if source in HELD_OUT_SOURCES else HELD_OUT.get(source, 0)
        first = len(paths) - count
        for path in paths[first:] if held_out else paths[: max(first - _GAP * bool(count), 0)]:
            yield "chests" if source == "hannover" else kind, path


def read_picture(path: Path) -> Field:
    """With a contrast of about 1."""
    pixels = np.asarray(Image.open(path))
    span = 255 if pixels.dtype == np.uint8 else _HU if path.parent.name == "ct" else np.ptp(pixels)
    return (pixels / span).astype(np.float32)


def resized(picture: Field, scale: float) -> Field:
    size = round(scale * picture.shape[1]), round(scale * picture.shape[0])
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.LANCZOS))


class Pictures:
    def __init__(self, folder: Path, rng: Generator) -> None:
        self._rng = rng
        self._kinds: dict[str, list[Field]] = defaultdict(list)
        for kind, path in real_pictures(folder, held_out=False):
            picture = read_picture(path)
            self._kinds[kind] += [resized(picture, scale) for scale in _SCALES if scale * min(picture.shape) >= 96]
        if missing := sorted(MIXED.keys() - _GENERATED.keys() - self._kinds.keys()):
            raise SystemExit(f"{folder} has no pictures of these kinds: {', '.join(missing)}.")
        for kind, (generate, count) in _GENERATED.items():
            self._kinds[kind] = [generate(rng) for _ in range(count)]

    def whole(self, shares: dict[str, float] = MIXED) -> Field:
        """One picture of at least 96 px a side, in any orientation."""
        rng = self._rng
        pictures = self._kinds[list(shares)[np.searchsorted(np.cumsum(list(shares.values()))[:-1], rng.random())]]
        picture = pictures[rng.integers(len(pictures))]
        return np.rot90(picture.T if rng.random() < 0.5 else picture, int(rng.integers(4)))

    def crop(self, side: int, shares: dict[str, float] = MIXED) -> Field:
        """(side, side). Some are enlarged, as a detector's own pixels are finer than those of the shrunk pictures."""
        rng, picture = self._rng, self.whole(shares)
        zoom = phantoms.log_uniform(rng, 1.1, 4) if rng.random() < 0.12 else 1
        part = min(round(side / zoom), *picture.shape)
        top, left = rng.integers(np.subtract(picture.shape, part - 1))
        return resized(picture[top : top + part, left : left + part], side / part)
