"""Noise as devices make it, with nothing told: `real_noise [FOLDER]` also draws results and residuals there."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import PIL.Image
from scipy import ndimage

import coldpost
from benchmarks.data import NAMES, clean_image, folder
from coldpost.evaluation import metrics
from coldpost.images.image import Array


class Case(NamedTuple):
    name: str
    noisy: Array
    clean: Array
    mask: Array
    """Where to score."""
    bm3d_error: float | None = None
    blur_error: float | None = None
    discs: Array | None = None


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


def blur_error(noisy: Array, clean: Array, mask: Array) -> float:
    """Of the best Gaussian blur that skips the pixels outside `mask`."""
    values, weights = np.where(mask, noisy, 0).astype(float), mask.astype(float)
    return min(
        rms(ndimage.gaussian_filter(values, width)[mask] / ndimage.gaussian_filter(weights, width)[mask] - clean[mask])
        for width in np.geomspace(0.4, 8, 25)
    )


def disc_contrast(estimate: Array, case: Case) -> float:
    """The mean share that is kept of each disc's core less the ring 3 to 5 px outside it."""
    labels, count = ndimage.label(case.discs)
    shares = []
    for core in (labels == label for label in range(1, count + 1)):
        ring = abs(ndimage.distance_transform_edt(~core) - 4) <= 1
        kept, true = (image[core].mean() - image[ring].mean() for image in (estimate, case.clean))
        shares.append(kept / true)
    return float(np.mean(shares))


def real_cases(kind: str = "real-noise") -> Iterator[Case]:
    for path in sorted((folder() / kind).glob("*.npz")):
        with np.load(path) as file:
            peers = float(file["bm3d_error"]), float(file["blur_error"])
            reference = file["reference"].astype(np.result_type(file["reference"], np.float32))  # bytes would wrap
            yield Case(path.stem, file["noisy"], reference, file["mask"], *peers, file.get("lesions"))


def fault_cases() -> Iterator[Case]:
    kinds = ("counts", "ct-", "dead", "eiger", "jpeg-quality", "nan", "upsampled", "zingers")
    with np.load(folder() / "faults" / "right.npz") as right:
        for name in sorted(name for name in right if name.startswith(kinds)):
            yield Case(
                name, coldpost.read_image(folder() / "faults" / name).pixels, right[name], np.isfinite(right[name])
            )


def count_cases() -> Iterator[Case]:
    """A fifth of a count a pixel."""
    for name in NAMES[:3]:
        clean = 0.2 * clean_image(name) / clean_image(name).mean()
        yield Case(f"0.2 counts, {name}", np.random.default_rng(0).poisson(clean), clean, np.isfinite(clean))


def hard_cases() -> Iterator[Case]:
    """Texture and nearly clean images, which pass for noise."""
    with np.load(folder() / "hard-images" / "right.npz") as right:
        for name in sorted(name for name in right if not name.startswith("defects")):
            noisy = coldpost.read_image(folder() / "hard-images" / name).pixels
            yield Case(name, noisy, right[name], np.isfinite(right[name]))


def measure(case: Case, result: coldpost.Result) -> dict[str, object]:
    first, error = coldpost.denoise(case.noisy, iterations=1), (result.mean - case.clean)[case.mask]
    return {
        "case": case.name,
        "noisy": rms((case.noisy - case.clean)[case.mask]),
        "error": rms(error),
        "over_bm3d": case.bm3d_error and rms(error) / case.bm3d_error,
        "over_blur": rms(error) / (case.blur_error or blur_error(case.noisy, case.clean, case.mask)),
        "over_first_step": rms(error) / rms((first.mean - case.clean)[case.mask]),
        "coverage": metrics.coverage(result.std[case.mask], error),
        "discs": None if case.discs is None else disc_contrast(result.mean, case),
        "mean_shift": error.mean() / abs(case.clean[case.mask]).mean(),
        "warnings": len(result.warnings),
    }


def draw(case: Case, estimates: list[Array], path: Path) -> None:
    """The noisy and the clean image and the estimates, in a window of six noise deviations, over their residuals."""
    width, centre = 6 * rms((case.noisy - case.clean)[case.mask]), np.quantile(case.clean[case.mask], 0.7)
    images = [case.noisy, case.clean, *estimates]
    sheet = np.block([[image - centre for image in images], [case.noisy - image for image in images]])
    PIL.Image.fromarray(np.uint8(255 * np.nan_to_num(0.5 + sheet / width).clip(0, 1))).save(path)


if __name__ == "__main__":
    from benchmarks.rival import bm3d_given_noise

    rows = []
    for case in [*real_cases(), *real_cases("photons"), *fault_cases(), *count_cases(), *hard_cases()]:
        result = coldpost.denoise(case.noisy)
        rows.append(measure(case, result))
        if sys.argv[1:] and case.bm3d_error:
            rival = bm3d_given_noise(case.noisy, (case.noisy - case.clean) * case.mask / np.sqrt(case.mask.mean()))
            draw(case, [result.mean, rival], Path(sys.argv[1]) / f"{case.name}.png")
    table = pd.DataFrame(rows)
    print(table.round(3).to_string(index=False))
    for kind in "real-noise", "photons":
        ratios = table.over_bm3d[table.case.isin([case.name for case in real_cases(kind)])]
        print(f"Over BM3D on {kind}, geometric mean: {np.exp(np.log(ratios).mean()):.3f}")
