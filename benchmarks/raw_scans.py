"""Real scans as they come: `raw_scans FOLDER [NAME...]` draws FBP, the result and its error map there.

For Helsinki's discs it scores 30 of the 720 views, beside total variation: by the error on the other views, and
by PSNR against two reconstructions from them all: FBP, whose Hann window blurs the edges, and least squares.
"""

import sys
import time
from pathlib import Path

import numpy as np
import PIL.Image
import tifffile
import torch
from skimage.transform import radon

import coldpost
from benchmarks.data import folder
from coldpost.evaluation.metrics import coverage
from coldpost.fitting.problem import Problem
from coldpost.fitting.scores import psnr
from coldpost.images.image import Array, as_image
from coldpost.images.scans.companions import FAN
from coldpost.images.scans.projections import read_row
from coldpost.images.series.folders import files_at
from coldpost.operators import FanBeam, Radon
from coldpost.operators.solver.least_squares import adjoint_of, conjugate_gradients
from tests.support import ct_slice, with_noise

CPU = torch.device("cpu")


def scan(name: str, views: slice = slice(None)) -> tuple[Array, Radon]:
    path = folder() / "scans" / name
    if name == "synchrotron":
        counts = (
            read_row(files_at(path / part), 67).projections
            for part in ("projections", "flat_00001.tiff", "dark_00001.tiff")
        )
        return coldpost.line_integrals(*counts), Radon(np.loadtxt(path / "angles.txt"))
    if name == "neutron_counts":
        return tifffile.imread(f"{path}.tif"), Radon(np.linspace(0, 360, 459))
    with np.load(f"{path}.npz") as file:
        if name == "dendrite":
            return file["sinogram"], Radon(file["angles"])
        return file["sinogram"][views], FanBeam(file["angles"][views], *(file[key] for key in FAN))


def total_variation(problem: Problem, weight: float, steps: int = 250) -> Array:
    """Non-negative, by Chambolle and Pock's iteration, with the operator scaled to a norm of 1."""
    forward = problem.operator.on(problem.shape, CPU)
    back, data = (
        adjoint_of(forward, problem.shape, CPU),
        torch.tensor(np.nan_to_num(problem.image.pixels)).float(),
    )
    image = torch.tensor(problem.canvas.pixels).clamp(min=0)
    norm = float(forward(torch.ones_like(image)).norm() / len(image)) * 1.2
    ahead, dual, slopes = image, torch.zeros_like(data), torch.zeros(2, *image.shape)
    for _ in range(steps):
        dual = (dual + 0.1 * (forward(ahead) - data) / norm) / 1.1
        slopes += 0.0125 * torch.stack([ahead.roll(-1, axis) - ahead for axis in (0, 1)])
        slopes /= (slopes.norm(dim=0) / weight).clamp(min=1)
        divergence = sum(slopes[axis] - slopes[axis].roll(1, axis) for axis in (0, 1))
        following = (image - 4.9 * (back(dual) / norm - divergence)).clamp(min=0)
        image, ahead = following, 2 * following - image
    return image.numpy()


def least_squares(problem: Problem, steps: int = 12) -> Array:
    """From FBP on."""
    forward = problem.operator.on(problem.shape, CPU)
    back, start = adjoint_of(forward, problem.shape, CPU), torch.tensor(problem.canvas.pixels)
    missed = torch.tensor(problem.image.pixels).float().sub(forward(start)).nan_to_num()
    return (start + conjugate_gradients(lambda image: back(forward(image)), back(missed), steps)).numpy()


def run(name: str, views: slice, target: Path) -> coldpost.Result:
    started = time.perf_counter()
    result = coldpost.restore(*scan(name, views))
    print(name, f"{time.perf_counter() - started:.0f} s.", *result.notices, *result.warnings, flush=True)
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
    estimates = {f"TV {weight}": total_variation(problem, weight * peak) for weight in (3e-4, 1e-3, 3e-3, 1e-2)}
    for label, estimate in (estimates | {"coldpost": run(name, sparse, pictures / f"{name}.png").mean}).items():
        misses = np.delete(full.operator(torch.tensor(estimate)).numpy() - full.image.pixels, sparse, 0)
        scores = " and ".join(f"{psnr(estimate, reference, peak):.2f}" for reference in (whole, sharp))
        print(f"{label}: {np.sqrt(np.nanmean(misses**2)):.4f} on the other views, {scores} dB")
    arc, inside = run(name, slice(0, 181, 2), pictures / f"{name}.arc.png"), whole > 0.05 * peak
    print(f"An arc of 90°: the intervals cover {coverage(arc.std[inside], (arc.mean - whole)[inside]):.0%}")


def timed() -> None:
    """A head of 512 bins from 60 views."""
    clean, angles = ct_slice(512), np.arange(0, 180, 3)
    views = radon(clean, angles).T
    views = with_noise(views, 0.005 * views.max())
    started = time.perf_counter()
    result = coldpost.restore(views, Radon(angles))
    print(f"coldpost: {psnr(result.mean, clean, 1):.2f} dB in {time.perf_counter() - started:.0f} s")
    problem = Problem.of(as_image(views), operator=Radon(angles))
    for weight in 3e-5, 1e-4, 3e-4, 1e-3:
        started = time.perf_counter()
        score = psnr(total_variation(problem, weight, steps=600), clean, 1)
        print(f"TV {weight}: {score:.2f} dB in {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    for chosen in sys.argv[2:] or ["synchrotron", "neutron_counts", "walnut", "helsinki_a", "helsinki_b", "timed"]:
        if chosen == "timed":
            timed()
        elif chosen.startswith("helsinki"):
            helsinki(chosen, Path(sys.argv[1]))
        else:
            run(chosen, slice(None), Path(sys.argv[1]) / f"{chosen}.png")
