"""Discs in simulated low-dose scans of two real CT slices: the contrast that survives, beside BM3D's."""

import numpy as np
import pandas as pd
from scipy import ndimage

import coldpost
from benchmarks import devices
from benchmarks.data import folder
from benchmarks.real_noise import Case, disc_contrast, rms
from benchmarks.rival import bm3d_given_noise
from coldpost.evaluation import metrics
from coldpost.images.image import Array
from tests.support import dicom_path

DOSES = {"chest": (3e4, 1e4), "head": (2e4, 5e3)}  # photons a ray
CONTRAST, RADIUS = 60, 4  # HU, pixels


def hounsfield(name: str) -> Array:
    image = coldpost.read_image(folder() / "dicom" / "CT1_RLE.dcm" if name == "chest" else dicom_path("693_UNCR.dcm"))
    return devices.enlarged(np.maximum(image.slope * image.pixels + image.intercept, -1000), 0.5, "box")


def with_discs(clean: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Up to eight, in even soft tissue, and their cores."""
    free = (ndimage.maximum_filter(clean, 17) - ndimage.minimum_filter(clean, 17) < 110) & (clean > -200)
    nearest, grid = np.full(clean.shape, np.inf), np.indices(clean.shape)
    for _ in range(8):
        if len(places := np.argwhere(free & (nearest > 20))):
            nearest = np.minimum(nearest, np.hypot(*(grid - rng.choice(places)[:, None, None])))
    return clean + CONTRAST * np.clip(RADIUS + 0.5 - nearest, 0, 1), nearest <= RADIUS - 1


if __name__ == "__main__":
    rows, rng = [], np.random.default_rng(0)
    for name, doses in DOSES.items():
        clean, cores = with_discs(hounsfield(name), rng)
        for photons, kernel in zip(doses, ("ramp", "hann"), strict=True):
            noise, body = devices.scan(clean, photons, kernel, rng), ndimage.binary_fill_holes(clean > -500)
            case = Case(name, clean + noise, clean, body, discs=cores)
            result, rival = (
                coldpost.denoise(case.noisy),
                bm3d_given_noise(case.noisy, noise * body / body.mean() ** 0.5),
            )
            errors = [rms((each - clean)[body]) for each in (case.noisy, result.mean, rival)]
            coverage = metrics.coverage(result.std[body], (result.mean - clean)[body])
            rows.append([name, kernel, *errors, coverage, disc_contrast(result.mean, case), disc_contrast(rival, case)])
    columns = ["slice", "kernel", "noisy", "error", "bm3d_error", "coverage", "discs", "bm3d_discs"]
    print(pd.DataFrame(rows, columns=columns).round(2).to_string(index=False))
