"""Where the frames of a stack lie, by its axes as microscopists letter them: Z, T for time and C for channel."""

import math

import numpy as np

from coldpost.images.places import Place

_MOST_AXES = 16
_MOST_CHANNELS = 7  # that ImageJ can overlay; tifffile calls any array's third axis C unless it is told otherwise


def makes_up(shape: tuple[object, ...], frames: int) -> bool:
    """Whether a description's lengths, which may be anything, are those of so many frames."""
    lengths = [length for length in shape if isinstance(length, int) and 0 < length <= frames]
    return len(lengths) == len(shape) <= _MOST_AXES and math.prod(lengths) == frames


def places_along(axes: str, shape: tuple[int, ...], spacing: float | None, image: int = 0) -> list[Place]:
    """Each frame's position. `axes` has a letter for each of `shape`, the slowest first; `spacing` is in mm.

    Neighbours lie along Z, or else along the fastest axis that is no channel.
    """
    long = [at for at, size in enumerate(shape) if size > 1]
    usable = [at for at in long if axes[at] != "C" or (len(long) == 1 and shape[at] > _MOST_CHANNELS)]
    along = max(usable, key=lambda at: (axes[at] == "Z", at), default=None)
    if along is None:
        return [Place(volume=(image, *index)) for index in np.ndindex(shape)]
    step = spacing if axes[along] == "Z" else None
    return [
        Place(step and step * index[along], step, volume=(image, *index[:along], *index[along + 1 :]))
        for index in np.ndindex(shape)
    ]
