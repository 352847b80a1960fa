"""Measurements for the inverse problems, made without coldpost's operators, and what the rivals make of them."""

from collections.abc import Callable
from typing import NamedTuple

import bm3d
import numpy as np
import PIL.Image
from scipy import ndimage
from skimage import draw
from skimage.restoration import inpaint_biharmonic

from benchmarks.data import NAMES, clean_image, folder
from coldpost.fitting.scores import psnr
from coldpost.images.image import Array
from coldpost.operators import Downsample, Inpaint, Operator, Radon


class Case(NamedTuple):
    task: str
    name: str
    data: Array
    operator: Operator
    clean: Array
    rival: Callable[[], float]
    """Its PSNR."""

    def psnr(self, estimate: Array) -> float:
        return psnr(estimate.clip(self.clean.min() if self.task == "ct" else 0, self.peak), self.clean, self.peak)

    @property
    def peak(self) -> float:
        return float(self.clean.max()) if self.task == "ct" else 1.0


def cases(task: str) -> list[Case]:
    """For ct, inpaint, x2 or x4."""
    if task == "ct":
        return [scanned(name) for name in ("chest_45_views", "chest_45_views_low_dose")]
    return [damaged(name) if task == "inpaint" else shrunk(name, int(task[1:])) for name in NAMES]


def scanned(name: str) -> Case:
    """The rival is total variation, tuned on the reference, as the file records it."""
    file = dict(np.load(folder() / "sinograms" / f"{name}.npz"))
    return Case("ct", name, file["sinogram"], Radon(file["angles"]), file["reference"], lambda: float(file["tv_psnr"]))


def damaged(name: str) -> Case:
    """The rival is biharmonic filling, and then BM3D."""
    clean, rng = clean_image(name), np.random.default_rng(1)
    missing = blobs_and_scratches(clean.shape, 0.2, rng)
    data = np.where(missing, 0, clean + rng.normal(0, 0.03, clean.shape))

    def rival() -> float:
        return psnr(bm3d.bm3d(inpaint_biharmonic(data, missing), 0.03).clip(0, 1), clean, 1)

    return Case("inpaint", name, data, Inpaint(missing), clean, rival)


def shrunk(name: str, factor: int) -> Case:
    """The rival is BM3D, and then bicubic enlargement."""
    clean = clean_image(name)
    data = area_means(clean, factor)
    data += np.random.default_rng(1).normal(0, 0.01, data.shape)

    def rival() -> float:
        denoised = PIL.Image.fromarray(bm3d.bm3d(data, 0.01).astype(np.float32))
        return psnr(np.clip(denoised.resize(clean.shape, PIL.Image.Resampling.BICUBIC), 0, 1), clean, 1)

    return Case(f"x{factor}", name, data, Downsample(factor), clean, rival)


def blobs_and_scratches(shape: tuple[int, ...], share: float, rng: np.random.Generator) -> Array:
    """True for `share` of the pixels: half in discs of 3 to 12 px radius, half in lines 1 to 3 px wide."""
    missing = np.zeros(shape, bool)
    while missing.mean() < share / 2:
        missing[draw.disk(rng.integers(shape), rng.uniform(3, 12), shape=shape)] = True
    while missing.mean() < share:
        line = np.zeros(shape, bool)
        line[draw.line(*rng.integers(shape), *rng.integers(shape))] = True
        missing |= ndimage.maximum_filter(line, rng.integers(1, 4))
    return missing


def area_means(image: Array, factor: int) -> Array:
    rows, columns = image.shape
    return image.reshape(rows // factor, factor, columns // factor, factor).mean((1, 3))
