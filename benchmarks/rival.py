"""BM3D and BM4D, told the true noise."""

import time

import bm3d
import bm4d
import numpy as np
from scipy import ndimage

from coldpost.images.image import Array

np.trapz = np.trapezoid  # bm3d 4.0.3 still calls it


def run_bm3d(noisy: Array, condition: str) -> tuple[Array, float]:
    """The estimate, and the seconds it took on all cores."""
    started = time.perf_counter()
    if condition == "poisson":
        stable = bm3d.bm3d(2 * np.sqrt(200 * noisy + 3 / 8), 1.0)
        estimate = ((stable / 2) ** 2 - 1 / 8) / 200
    elif condition == "correlated":
        impulse = np.zeros(noisy.shape)
        impulse[0, 0] = 1
        power = abs(np.fft.fft2(ndimage.gaussian_filter(impulse, 0.6, mode="wrap"))) ** 2
        estimate = bm3d.bm3d(noisy, 0.05**2 * noisy.size * power / power.mean())
    else:
        estimate = bm3d.bm3d(noisy, {"paper": 0.1, "mild": 0.03}[condition])
    return estimate, time.perf_counter() - started


def bm3d_given_noise(noisy: Array, noise: Array) -> Array:
    """Told the smoothed periodogram of the very `noise`."""
    scale = 20 * noise.std()
    power = ndimage.uniform_filter(abs(np.fft.fft2(noise / scale)) ** 2, 7, mode="wrap")
    return scale * bm3d.bm3d(noisy / scale, power)


def bm4d_given_noise(noisy: Array, noise: Array) -> Array:
    """Told the spectrum of the very `noise`, as the product of its means in the plane and across."""
    scale = 20 * noise.std()
    power = abs(np.fft.fftn(noise / scale)) ** 2
    power = ndimage.uniform_filter(power.mean(0), 7, mode="wrap") * power.mean((1, 2), keepdims=True) / power.mean()
    return scale * np.moveaxis(bm4d.bm4d(np.moveaxis(noisy / scale, 0, 2), np.moveaxis(power, 0, 2)), 2, 0)
