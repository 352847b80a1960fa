"""A result as files: the denoised image, its error map, and a JSON description without patient tags."""

import json
import os
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from coldpost.atomic import replacing
from coldpost.errors import ImageError
from coldpost.fitting.result import Result
from coldpost.images import raster
from coldpost.images.files import encode_like, split_name
from coldpost.images.image import Image, as_image
from coldpost.jobs.codec import digest
from coldpost.physics.noise import Noise


def file_names(image: Image) -> dict[str, str]:
    stem, suffix = split_name(image)
    return {"denoised": f"{stem}.denoised{suffix}", "std": f"{stem}.std.tif", "settings": f"{stem}.json"}


def describe_input(image: Image) -> dict[str, Any]:
    facts = {name: getattr(image, name) for name in ("name", "frame", "slope", "intercept", "units", "notices")}
    return facts | {"shape": image.pixels.shape, "sha256": digest(image.pixels)}


def describe_noise(noise: Noise, image: Image) -> dict[str, Any]:
    return {"typical": noise.typical(image), **asdict(noise)}


def describe(result: Result, image: Image) -> dict[str, Any]:
    return {
        "coldpost": version("coldpost"),
        "input": describe_input(image),
        "settings": asdict(result.settings),
        "noise": describe_noise(result.noise, image),
        "steps_done": result.progress.step,
        "finished": result.progress.fraction == 1,
        "seconds": round(result.progress.seconds, 2),
        "device": result.device,
        "score": {"name": result.score_name, "value": result.score},
    }


def encode_part(part: str, result: Result, image: Image) -> bytes:
    """The content of one of the files of `file_names`."""
    if part == "std":
        return raster.encode(result.std.astype(np.float32), "tiff")
    if part == "settings":
        return json.dumps(describe(result, image), indent=2).encode()
    settings = ", ".join(f"{name} {value}" for name, value in asdict(result.settings).items() if value is not None)
    description = (
        f"Denoised by coldpost {version('coldpost')} after {result.progress.step} steps ({settings}). "
        "Research use only."
    )
    return encode_like(result.mean, image, description)


def save_result(result: Result, image: Image, folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
    """Write NAME.denoised.EXT in the format of `image`, NAME.std.tif and NAME.json into `folder`."""
    image = as_image(image)
    if image.pixels.shape != result.mean.shape:
        raise ImageError("The result is not of this image: their sizes differ.")
    paths = {part: Path(folder) / name for part, name in file_names(image).items()}
    if not overwrite and (existing := next((path for path in paths.values() if os.path.lexists(path)), None)):
        raise ImageError(f"{existing} already exists; choose another folder, or ask to overwrite it.")
    for part, path in paths.items():  # the JSON comes last, so it marks a complete set
        content = encode_part(part, result, image)
        with replacing(path) as file:
            file.write(content)
    return list(paths.values())
