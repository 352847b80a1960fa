"""Real scans as they come: `raw_scans FOLDER [NAME...]` draws FBP, the result and its error map there.

For Helsinki's discs it scores 30 of the 720 views, beside total variation: by the error on the other views, and
by PSNR against two reconstructions from them all: FBP, whose Hann window blurs the edges, and least squares.
"""

import sys
import time
from pathlib import Path

import numpy as np
import PIL.Image
import torch

import coldpost
from benchmarks.data import scan
from benchmarks.total_variation import own_projector, total_variation
from coldpost.evaluation.metrics import coverage
from coldpost.fitting.problem import Problem
from coldpost.fitting.scores import psnr
from coldpost.images.image import Array, as_image
from coldpost.operators.solver.least_squares import adjoint_of, conjugate_gradients

CPU = torch.device("cpu")


def least_squares(problem: Problem, steps: int = 12) -> Array:
    """From FBP on."""
    forward = problem.operator.on(problem.shape, CPU)
    back, start = adjoint_of(forward, problem.shape, CPU), torch.tensor(problem.canvas.pixels)
    missed = torch.tensor(problem.image.pixels).float().sub(forward(start)).nan_to_num()
    return (start + conjugate_gradients(lambda image: back(forward(image)), back(missed), steps)).numpy()


def run(name: str, views: slice, target: Path) -> coldpost.Result:
    started = time.process_time()
    result = coldpost.restore(*scan(name, views))
    print(name, f"{time.process_time() - started:.0f} s.", *result.notices, *result.warnings, flush=True)
    sheet = np.hstack([result.classical, result.mean, 5 * result.std]) / np.quantile(result.mean, 0.995)
    PIL.Image.fromarray(np.uint8(255 * (0.1 + 0.9 * sheet).clip(0, 1))).save(target)
    return result


def helsinki(name: str, pictures: Path) -> None:
    def posed(views: slice) -> Problem:
        sinogram, operator = scan(name, views)
        return Problem.of(as_image(sinogram), operator=operator)

    full, sparse = posed(slice(None)), slice(None, None, 24)
    whole, sharp, problem = full.canvas.pixels, least_squares(full), posed(sparse)
    peak = float(np.quantile(whole, 0.99))
    given = own_projector(problem.operator, len(whole)), problem.image.pixels, problem.canvas.pixels
    estimates = {f"TV {weight}": total_variation(*given, weight * peak) for weight in (3e-4, 1e-3, 3e-3, 1e-2)}
    for label, estimate in (estimates | {"coldpost": run(name, sparse, pictures / f"{name}.png").mean}).items():
        misses = np.delete(full.operator(torch.tensor(estimate)).numpy() - full.image.pixels, sparse, 0)
        scores = " and ".join(f"{psnr(estimate, reference, peak):.2f}" for reference in (whole, sharp))
        print(f"{label}: {np.sqrt(np.nanmean(misses**2)):.4f} on the other views, {scores} dB")
    arc, inside = run(name, slice(0, 181, 2), pictures / f"{name}.arc.png"), whole > 0.05 * peak
    print(f"An arc of 90°: the intervals cover {coverage(arc.std[inside], (arc.mean - whole)[inside]):.0%}")


if __name__ == "__main__":
    for chosen in sys.argv[2:] or ["synchrotron", "neutron_counts", "walnut", "helsinki_a", "helsinki_b"]:
        if chosen.startswith("helsinki"):
            helsinki(chosen, Path(sys.argv[1]))
        else:
            run(chosen, slice(None), Path(sys.argv[1]) / f"{chosen}.png")
