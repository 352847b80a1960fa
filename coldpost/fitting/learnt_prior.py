"""A prior that was learnt from a collection of images, and its file."""

import io
import json
import os
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import cattrs
import numpy as np

from coldpost.atomic import replacing
from coldpost.caching import cached_property
from coldpost.errors import PriorError, printable
from coldpost.fitting.result import Progress
from coldpost.images.image import MAX_PIXELS, Array
from coldpost.networks.priors import PHANTOMS
from coldpost.noise.model import three_digits
from coldpost.noise.series import Key
from coldpost.notices import Notice
from coldpost.settings import Settings

FORMAT = 1
TEXTURE_GAIN = 1.0
"""From so many dB, a prior has learnt a texture that the general one takes for noise."""
WEIGHTS = PHANTOMS.network.layout.size
MAX_PRIOR_BYTES = 2 * (WEIGHTS + MAX_PIXELS) + 2**22
_MOST_TEXT = 2**21

_CONVERTER = cattrs.Converter()
_CONVERTER.register_structure_hook(Notice, lambda said, _: Notice.of(said))
_CONVERTER.register_unstructure_hook(Notice, Notice.stored)


@dataclass(frozen=True)
class CollectionFacts:
    """What a prior was learnt from. It names no file and no patient."""

    images: int
    used: int
    """How many of those were read."""
    shape: tuple[int, int]
    """The rows and columns of the first image."""
    units: str
    levels: tuple[float, float]
    """The least and the greatest typical noise, in `units`."""
    correlations: tuple[float, float]
    """The least and the greatest correlation of the noise between neighbouring pixels."""
    has_references: bool
    digest: str
    """A hash of the pixels that were read."""

    def __str__(self) -> str:
        low, high = map(three_digits, self.levels)
        count = f"{self.used} of {self.images}" if self.used < self.images else self.images
        return (
            f"{count} images of {self.shape[0]} × {self.shape[1]} px{' with references' * self.has_references}, "
            f"under noise of {low if low == high else f'{low} to {high}'} {printable(self.units)}".strip()
        )


@dataclass(frozen=True, eq=False)
class LearntPrior:
    """What `learn` returns, and `denoise` takes as its `prior`."""

    mean: Array = field(repr=False)
    """The network's weights, float16."""
    pattern: Array | None = field(repr=False)
    """The detector's fixed pattern, if the collection showed one."""
    noises: tuple[Key, ...] = field(repr=False)
    """The noise of a few of its images, as far as the whole collection bears it out."""
    learnt_from: CollectionFacts
    gain: float
    """In dB over the general prior, on images that were held out. At 0, the general prior is used in its place."""
    settings: Settings
    """The settings of the collection's fit, with the `temperature` and `prior_scale` that the held-out images chose."""
    progress: Progress = field(repr=False)
    """Its `scores` are the held-out gain after each of its `steps`."""

    @cached_property
    def digest(self) -> str:
        """What a result's `prior`, and its JSON file, name it by."""
        return PHANTOMS.digest_of(self.mean)

    def __str__(self) -> str:
        pattern = " It holds the detector's fixed pattern." * (self.pattern is not None)
        if not self.gain:
            return f"Learning from {self.learnt_from} gained nothing, so the general prior's weights stay.{pattern}"
        return (
            f"Learnt from {self.learnt_from}. It gained {self.gain:.2f} dB on held-out images, at "
            f"T={self.settings.temperature:g} and σ={self.settings.prior_scale:g}.{pattern}"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as a NumPy archive, in place of any file at `path`.

        Example:
            >>> prior.save("protocol.npz")
        """
        with replacing(Path(path)) as file:
            file.write(self.encoded())

    def encoded(self) -> bytes:
        """The content of its file."""
        fields = _CONVERTER.unstructure(self)
        arrays = {name: array for name in ("mean", "pattern") if (array := fields.pop(name)) is not None}
        text, file = json.dumps({"format": FORMAT, **fields}, default=np.generic.item), io.BytesIO()
        np.savez_compressed(file, allow_pickle=False, coldpost_prior=np.bytes_(text), **arrays)
        return file.getvalue()


def as_prior(source: Any) -> LearntPrior:
    """`source` itself, or the prior in the file at that path."""
    if isinstance(source, LearntPrior):
        return source
    if not isinstance(source, str | os.PathLike):
        raise PriorError(f"prior must be what learn returned, or its file's path, not a {type(source).__name__}.")
    try:
        with Path(source).open("rb") as file:
            return decode_prior(file, Path(source).name)
    except OSError as error:
        raise PriorError(f"The prior {source} cannot be read: {error.strerror}.") from error


def decode_prior(file: BinaryIO, name: str) -> LearntPrior:
    if file.seek(0, os.SEEK_END) > MAX_PRIOR_BYTES:
        raise PriorError(f"{name} is too large for a prior, which has at most {MAX_PRIOR_BYTES // 2**20} MB.")
    file.seek(0)
    foreign = PriorError(f"{name} is no prior; give a file that coldpost learn has written.")
    if file.read(2) != b"PK":
        raise foreign
    try:
        with zipfile.ZipFile(file) as archive:
            if "coldpost_prior.npy" not in archive.namelist():
                raise foreign
            fields = json.loads(_array(archive, "coldpost_prior", _MOST_TEXT).item())
            if fields["format"] > FORMAT:
                raise PriorError(f"{name} is from a newer coldpost; upgrade to use it.")
            has_pattern = "pattern.npy" in archive.namelist()
            fields["mean"] = _array(archive, "mean", 2 * WEIGHTS)
            fields["pattern"] = _array(archive, "pattern", 2 * MAX_PIXELS) if has_pattern else None
        return _checked(_READER.structure(fields, LearntPrior))
    except PriorError:
        raise
    except Exception as error:  # an archive, and data of another shape, can fail in any way
        raise PriorError(f"The prior {name} is damaged; copy or learn it again.") from error


_READER = _CONVERTER.copy()
_READER.register_structure_hook_func(lambda kind: kind == Array, lambda array, _: array)


def _array(archive: zipfile.ZipFile, name: str, most_bytes: int) -> Array:
    if archive.getinfo(f"{name}.npy").file_size > most_bytes + 1024:
        raise ValueError(f"{name} is too large")
    array: Array = np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
    return array


def _checked(prior: LearntPrior) -> LearntPrior:
    arrays = [prior.mean] if prior.pattern is None else [prior.mean, prior.pattern]
    are_sound = all(each.dtype == np.float16 and np.isfinite(each).all() for each in arrays)
    if not (are_sound and prior.mean.shape == (WEIGHTS,) and prior.noises and prior.settings.temperature):
        raise ValueError("its values cannot be")
    return prior
