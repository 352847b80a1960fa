"""What neighbouring slices add on two real volumes, beside BM4D, and what they do to a disc in one slice alone."""

import time
from importlib.util import find_spec

import numpy as np

import coldpost
from benchmarks.data import folder
from coldpost.evaluation.metrics import coverage
from coldpost.images.image import Array

SCORED = np.s_[2:-2]
DISCS = [(4, 40, 40), (7, 88, 40), (10, 64, 64), (13, 40, 88), (16, 88, 88)]  # slice, row, column
RADIUS = 4


def error(estimate: Array, reference: Array) -> float:
    return float(np.sqrt(np.mean(np.square(estimate - reference, dtype=float)[SCORED])))


def lone_discs(noisy: Array, plain: Array, contrast: float, neighbours: bool) -> tuple[Array, Array]:
    """For each disc, the share of its contrast in its own slice, and the larger of those in the next two."""
    rows, columns = np.indices(noisy.shape[1:])
    discs = [(index, np.hypot(rows - row, columns - column) <= RADIUS) for index, row, column in DISCS]
    planted = noisy.copy()
    for index, disc in discs:
        planted[index][disc] += contrast
    change = (coldpost.denoise_series(planted, neighbours=neighbours).mean - plain) / contrast
    shares = np.array([change[index - 1 : index + 2, disc].mean(1) for index, disc in discs])
    return shares[:, 1], abs(shares[:, ::2]).max(1)


def main() -> None:
    print("| Volume | Method | Error | Coverage | Seconds | Disc kept | Leaked |\n" + "|---" * 7 + "|")
    for name in "abdomen", "brain":
        with np.load(folder() / "volumes" / f"{name}.npz") as file:
            noisy, reference, level = file["noisy"].astype(np.float32), file["reference"], float(file["level"])
        for label, neighbours, told in ("alone", False, None), ("default", True, None), ("told the level", True, level):
            started = time.perf_counter()
            result = coldpost.denoise_series(noisy, neighbours=neighbours, noise_level=told)
            seconds, covered = (
                time.perf_counter() - started,
                coverage(result.std[SCORED], (result.mean - reference)[SCORED]),
            )
            discs = "– | –"
            if told is None:
                kept, leaked = lone_discs(noisy, result.mean, 2 * level, neighbours)
                discs = f"{kept.mean():.0%} (least {kept.min():.0%}) | {leaked.mean():.0%} (most {leaked.max():.0%})"
            print(
                f"| {name} | {label} | {error(result.mean, reference):.2f} | {covered:.0%} | {seconds:.0f} | {discs} |"
            )
        if find_spec("bm4d"):
            from benchmarks.rival import bm4d_given_noise  # noqa: PLC0415  (BM4D is optional)

            started = time.perf_counter()
            rival = error(bm4d_given_noise(noisy, noisy - reference), reference)
            print(f"| {name} | BM4D, told the noise | {rival:.2f} | – | {time.perf_counter() - started:.0f} | – | – |")


if __name__ == "__main__":
    main()
