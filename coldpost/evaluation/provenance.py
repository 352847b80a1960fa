"""What was measured and where, in the pixels of the file that is named, however its image was cropped or shrunk."""

import numpy as np

from coldpost.evaluation.others import Other
from coldpost.fitting.presets import label_of
from coldpost.fitting.result import Result
from coldpost.images.image import Array, Image, Region


def subject_of(image: Image, result: Result | Other, other: Other | None) -> str:
    facts = [f"Of {image.name}", *[f"frame {image.frame}"] * (image.frames > 1)]
    if image.region:
        facts.append(f"its part at {region_in_file(image, Region(0, 0, *image.pixels.shape))}")
    if image.covered[2:] != image.pixels.shape:
        facts.append("shrunk to {}x{} px".format(*image.pixels.shape))
    if image.added_noise is not None:
        facts.append(f"with simulated noise of {image.added_noise:g} of its range")
    if isinstance(result, Other):
        facts.append(f"denoised by another method: {result.name}.")
    else:
        settings = result.settings
        facts.append(
            f"denoised by the preset {settings.preset} with {label_of(settings)}, {result.progress.step} steps, "
            f"seed {settings.seed} and strength {result.strength:g}."
        )
    beside = [f"The other result is {other.name}."] if other else []
    return " ".join([", ".join(facts), *beside, *["Places are in the whole file's pixels."] * bool(image.extent)])


def region_in_file(image: Image, region: Region) -> str:
    corner, sides = image.covered[:2] + _scale(image) * region[:2], _scale(image) * region[2:]
    return "top {:.0f}, left {:.0f}, {:.0f}x{:.0f} px".format(*corner, *sides)


def point_in_file(image: Image, row: float, column: float) -> str:
    """Where a pixel's centre lies in the file's own pixels."""
    return "row {:.0f}, column {:.0f}".format(*image.covered[:2] + _scale(image) * np.add((row, column), 0.5) - 0.5)


def _scale(image: Image) -> Array:
    return np.divide(image.covered[2:], image.pixels.shape)
