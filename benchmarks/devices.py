"""Noise as devices make it, simulated. The tests use it too."""

import io

import numpy as np
import PIL.Image
from scipy import fft, ndimage
from skimage.transform import iradon, radon

from coldpost.images.image import Array


def scan(slice_hu: Array, photons: float, kernel: str, rng: np.random.Generator, pixel_mm: float = 1.3) -> Array:
    """The noise, in HU, of a filtered back-projection of this slice from `photons` a ray."""
    water, angles = 0.02 * pixel_mm, np.linspace(0, 180, 360, endpoint=False)
    attenuation = radon(water * np.maximum(1 + slice_hu / 1000, 0), angles, circle=False)
    counts = np.maximum(rng.poisson(photons * np.exp(-attenuation)), 1)
    errors = np.log(photons / counts) - attenuation
    return 1000 / water * iradon(errors, angles, len(slice_hu), kernel, circle=False)


def band_pass(shape: tuple[int, ...], peak: float, rng: np.random.Generator) -> Array:
    """Unit noise of a soft CT kernel, strongest at `peak` cycles a pixel."""
    frequency = np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])) / peak
    field = fft.irfft2(fft.rfft2(rng.standard_normal(shape)) * np.sqrt(frequency * np.exp(-(frequency**2) / 2)), shape)
    return field / field.std()


def blurred(shape: tuple[int, ...], widths: float | tuple[float, float], rng: np.random.Generator) -> Array:
    """Unit noise under a Gaussian filter."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape), widths, mode="wrap")
    return field / field.std()


def enlarged(image: Array, factor: float, method: str) -> Array:
    size = [round(factor * side) for side in image.shape[::-1]]
    return np.asarray(PIL.Image.fromarray(image.astype(np.float32)).resize(size, PIL.Image.Resampling[method.upper()]))


def compressed(image: Array, quality: int) -> Array:
    """An image in [0, 1], after 8-bit JPEG."""
    file = io.BytesIO()
    PIL.Image.fromarray(np.rint(255 * image.clip(0, 1)).astype(np.uint8)).save(file, "jpeg", quality=quality)
    return np.asarray(PIL.Image.open(file)) / 255
