"""Plain denoisers to stand beside the results. They get every advantage: the clean image tunes them."""

import math
from collections.abc import Callable

import numpy as np
import scipy
import skimage
from scipy import ndimage

from coldpost.fitting.problem import Problem
from coldpost.images.image import Array


def peers_of(problem: Problem) -> dict[str, Array]:
    """The plain methods' estimates, by name. A restoration has its classical answer."""
    if problem.restores:
        return {problem.operator.words.classical: problem.canvas.pixels}
    return {"Gaussian blur": best_blur(problem), "Total variation": best_total_variation(problem)}


def best_blur(problem: Problem) -> Array:
    """The Gaussian blur with the best PSNR."""
    pixels = problem.image.pixels.astype(np.float64)
    return _tuned(problem, lambda width: ndimage.gaussian_filter(pixels, width), 0.2, 8)


def best_total_variation(problem: Problem) -> Array:
    """Chambolle's total-variation denoising, with the weight that has the best PSNR."""
    pixels, noise = problem.image.pixels.astype(np.float64), problem.noise.typical(problem.image)
    return _tuned(
        problem, lambda weight: skimage.restoration.denoise_tv_chambolle(pixels / noise, weight) * noise, 0.1, 10
    )


def _tuned(problem: Problem, denoiser: Callable[[float], Array], low: float, high: float) -> Array:
    found = scipy.optimize.minimize_scalar(
        lambda log_strength: -problem.score(denoiser(math.exp(log_strength))),
        bounds=(math.log(low), math.log(high)),
        options={"xatol": 0.02},
    )
    return denoiser(math.exp(found.x))
