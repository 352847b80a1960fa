"""Real noise and full resolution: `real_files FOLDER` also writes pictures of results and residuals there."""

import resource
import sys
import time
from pathlib import Path

import bm3d
import numpy as np
import PIL.Image

import coldpost
from benchmarks.data import folder


def phantom() -> None:
    image = coldpost.read_image(folder() / "ct-phantom" / "atcm_phantom_noisy.dcm")
    mask, clean = (np.load(folder() / "ct-phantom" / f"atcm_phantom_{name}.npy") for name in ("mask", "ref_HU"))
    result = coldpost.denoise(image)
    before, after = (
        np.sqrt(np.mean((values + image.intercept - clean)[mask] ** 2)) for values in (image.pixels, result.mean)
    )
    estimate = np.sqrt(np.mean(result.aleatoric[mask] ** 2))
    print(f"CT phantom: noise {estimate:.1f} HU, correlation {result.noise.correlation}")
    print(f"CT phantom: error {before:.1f} HU before, {after:.1f} HU after")


def full_size(name: str, pictures: Path) -> tuple[coldpost.Image, coldpost.Result]:
    started = time.perf_counter()
    image = coldpost.read_image(folder() / "dicom" / f"{name}.dcm")
    result = coldpost.denoise(image)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{name}: {time.perf_counter() - started:.0f} s, peak memory so far {peak:.2f} GB, {result.score_name} "
        f"{result.score:.2f}",
        flush=True,
    )
    greys = [(values - image.limits[0]) / image.span for values in (image.pixels, result.mean)]
    panels = [*greys, 0.5 + (image.pixels - result.mean) / (6 * result.noise.typical(image))]
    for label, values in zip(("input", "denoised", "residual"), panels, strict=True):
        PIL.Image.fromarray((255 * values.clip(0, 1)).astype(np.uint8)).save(pictures / f"{name}.{label}.png")
    return image, result


if __name__ == "__main__":
    phantom()
    hip, denoised = full_size("RG2_JPLL", Path(sys.argv[1]))
    full_size("MG1_J2KI", Path(sys.argv[1]))
    started = time.perf_counter()
    bm3d.bm3d(hip.pixels / hip.span, denoised.noise.typical(hip) / hip.span)
    print(f"BM3D on RG2_JPLL: {time.perf_counter() - started:.0f} s")
