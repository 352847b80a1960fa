"""What each part of `fast` adds: mean PSNR over the six images, with one thing changed at a time."""

from concurrent.futures import ThreadPoolExecutor
from statistics import fmean
from threading import Event

import torch
from coldpost.fitting.recipes.observation import Observation

import coldpost
from benchmarks.data import NAMES, clean_image, noisy_image
from coldpost.cores import cpu_count
from coldpost.fitting.problem import Problem, psnr
from coldpost.images.image import Array, as_image

CONDITIONS = ("paper", "mild")
VARIANTS = {
    "no adaptation: the prior, averaged over orientations": {"temperature": 1e-12, "prior_scale": 1e-5},
    "default": {},
    "T = 3e-7, σ = 1": {"temperature": 3e-7, "prior_scale": 1},
    "T = 1/N": {"temperature": 256**-2},
    "no KL term (dip)": {"method": "dip"},
    "sgld": {"method": "sgld"},
    "mc-dropout": {"method": "mc-dropout"},
}


def prior_alone(noisy: Array) -> Array:
    problem = Problem.of(as_image(noisy))
    return Observation(problem.image, problem.noise, torch.device("cpu"), Event()).pilot


def mean_psnr(denoiser, condition: str) -> float:
    def score(name: str) -> float:
        clean = clean_image(name)
        return psnr(denoiser(noisy_image(clean, condition)).clip(0, 1), clean, 1)

    with ThreadPoolExecutor(cpu_count()) as pool:
        return fmean(pool.map(score, NAMES))


if __name__ == "__main__":
    denoisers = {"the guide alone: one pass of the prior": prior_alone} | {
        label: lambda noisy, settings=settings: coldpost.denoise(noisy, **settings).mean
        for label, settings in VARIANTS.items()
    }
    for label, denoiser in denoisers.items():
        print(
            label,
            *(f"{condition} {mean_psnr(denoiser, condition):.2f}" for condition in CONDITIONS),
            sep=" | ",
            flush=True,
        )
