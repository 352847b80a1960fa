"""The benchmark's radiographs, noise conditions and real scans. COLDPOST_DATA names the folder that holds them."""

import csv
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import PIL.Image
import tifffile
from scipy import ndimage

import coldpost
from coldpost.images.image import Array
from coldpost.images.scans.companions import FAN
from coldpost.images.scans.projections import read_row
from coldpost.images.series.folders import files_at
from coldpost.operators import FanBeam, Radon
from prior.pictures import real_pictures

NAMES = ("commons_chest", "hannover_chest", "hannover_pacemaker", "kermany_bacteria", "kermany_virus", "nih_chest")


def _correlated(clean: Array, rng: np.random.Generator) -> Array:
    field = ndimage.gaussian_filter(rng.standard_normal(clean.shape), 0.6, mode="wrap")
    return clean + 0.05 * field / field.std()


CONDITIONS: dict[str, Callable[[Array, np.random.Generator], Array]] = {
    "paper": lambda clean, rng: (clean + rng.normal(0, 0.1, clean.shape)).clip(0, 1),
    "mild": lambda clean, rng: clean + rng.normal(0, 0.03, clean.shape),
    "poisson": lambda clean, rng: rng.poisson(200 * clean) / 200,
    "correlated": _correlated,
}


def folder() -> Path:
    if "COLDPOST_DATA" not in os.environ:
        raise SystemExit("Set COLDPOST_DATA to the folder of benchmark files; docs/benchmarks.md lists them.")
    return Path(os.environ["COLDPOST_DATA"])


def clean_image(name: str, size: int = 256) -> Array:
    picture = PIL.Image.open(folder() / "xrays" / f"{name}.png").convert("L")
    return np.asarray(picture.resize((size, size), PIL.Image.Resampling.LANCZOS)) / 255


def held_out_pictures() -> Iterator[tuple[str, Array]]:
    """The kind and the pixels, from 0 to 1, of each picture that no network has learnt from."""
    for kind, path in real_pictures(folder() / "training", held_out=True):
        pixels = np.asarray(PIL.Image.open(path), float)
        yield kind, (pixels - pixels.min()) / np.ptp(pixels)


def scan(name: str, views: slice = slice(None)) -> tuple[Array, Radon]:
    """A real sinogram and its geometry. The fans can be cut down to some `views`."""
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


def noisy_image(clean: Array, condition: str) -> Array:
    return CONDITIONS[condition](clean, np.random.default_rng(1))


def peers() -> dict[tuple[str, str], dict[str, float]]:
    """By image and condition: the PSNR of the noisy image, the best blur, the best TV and BM3D."""
    with (folder() / "xrays" / "peers.csv").open() as file:
        return {
            (row.pop("image"), row.pop("condition")): {name: float(value) for name, value in row.items()}
            for row in csv.DictReader(file)
        }
