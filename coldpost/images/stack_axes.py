"""Where the frames of a stack lie, by its axes as microscopists letter them: Z, T for time and C for channel."""

import numpy as np

from coldpost.images.places import Place

_MOST_CHANNELS = 7  # that ImageJ can overlay; tifffile calls any array's third axis C unless it is told otherwise


def places_along(axes: str, shape: tuple[int, ...], spacing: float | None, image: int = 0) -> list[Place]:
    """`axes` has a letter for each of `shape`, the slowest first. `spacing` is along Z, in mm.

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
