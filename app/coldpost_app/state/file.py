"""An uploaded image, with the slices and series that came with it."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field, replace

from coldpost.caching import cached_property
from coldpost.errors import ImageError, RunError
from coldpost.images.image import Image, blankness, check_frame, not_blank
from coldpost.images.series.grouping import series_among
from coldpost.images.series.sections import is_spatial, plane_name
from coldpost.images.series.series import Series, SeriesFile
from coldpost.jobs.series_work import SeriesDenoising
from coldpost.jobs.store import Store
from coldpost.jobs.work import Work


@dataclass(frozen=True, eq=False)
class File:
    """One frame of a file, or one slice of a series, at its full size. Among others, it may be blank."""

    image: Image
    uploaded: tuple[Series, ...] = field(default=(), repr=False)
    """Every series of the upload; empty for a single picture."""
    chosen: int = 0
    """The index in `uploaded` of the series that the image is from."""
    index: int = 0
    left_out: tuple[str, ...] = ()
    """The files that came with it and could not be read as images."""
    unstored: int = 0
    """How many other slices came with it, if a run has left them out of its setup."""
    kept_as: str = ""
    """The key under which that run keeps them."""

    @classmethod
    def of_files(cls, files: list[SeriesFile]) -> "File":
        found, left_out = series_among(files)
        return replace(cls.of_series(tuple(found)), left_out=tuple(left_out))

    @classmethod
    def of_series(cls, uploaded: tuple[Series, ...], chosen: int = 0) -> "File":
        """Open a cine at its first frame and a volume at its middle slice, or the nearest that is not blank."""
        series = uploaded[chosen]
        index = _nearest_picture(series, 0 if series.is_stack and not is_spatial(series.places) else series.middle)
        return cls(not_blank(series[index]), uploaded if sum(map(len, uploaded)) > 1 else (), chosen, index)

    @property
    def series(self) -> Series | None:
        """The image's series, if that has other slices."""
        return self.uploaded[self.chosen] if self.uploaded and len(self.uploaded[self.chosen]) > 1 else None

    @property
    def position(self) -> int:
        return self.index if self.series or self.unstored else self.image.frame

    @property
    def place(self) -> str:
        """Its position in words, such as "Frame 3"."""
        return f"{'Slice' if self.series and not self.series.is_stack else 'Frame'} {self.position}"

    @cached_property
    def is_blank(self) -> bool:
        return blankness(self.image) is not None

    @property
    def nearest_picture(self) -> int:
        """The position of the nearest slice that is not blank."""
        return _nearest_picture(self.series, self.index) if self.series and self.is_blank else self.position

    @cached_property
    def planes(self) -> tuple[str, ...]:
        """The names of the planes that cut its series along a row and along a column."""
        place = self.series.places[self.index] if self.series else None
        return (plane_name(place, 0), plane_name(place, 1)) if place else ()

    @cached_property
    def upload_key(self) -> str:
        """A digest of the whole upload; empty for a single picture."""
        named = [(series.digest, [(file.name, file.path) for file in series.files]) for series in self.uploaded]
        return hashlib.sha256(ascii(named).encode()).hexdigest() if named else ""

    def came_with(self, other: "File") -> bool:
        """Whether both are of one series, from one and the same upload."""
        return self is other or (self.series is not None and self.series is other.series)

    def at(self, index: int) -> "File":
        """A single picture serves for every frame."""
        image, series = self.image, self.series
        if index == self.position or (series is None and image.frames == 1 and not self.unstored):
            return self
        if series is None:
            raise ImageError(f"Only frame {self.position} of {image.name} is here. Upload it again for its others.")
        check_frame(index, len(series), image.name)
        return replace(self, image=series[index], index=index)

    def storable(self) -> "File":
        """A copy without the other slices, which `keep` stores once for all of their runs."""
        if not self.uploaded:
            return self
        others = self.unstored + sum(map(len, self.uploaded)) - 1
        return replace(self, uploaded=(), unstored=others, kept_as=self.upload_key)

    def is_all_in(self, work: Work) -> bool:
        """Whether `work` holds all that was uploaded, and so stores it."""
        return isinstance(work, SeriesDenoising) and [each.files for each in self.uploaded] == [work.series.files]

    def keep(self, store: Store, run_id: str) -> None:
        with suppress(RunError):  # the run does not need them, and will say that it lacks them
            if self.uploaded:
                store.keep_upload(run_id, self.upload_key, self.uploaded)

    def reunited(self, store: Store) -> "File":
        """A copy with the slices that `storable` left out, if they are still kept."""
        if not (self.kept_as and (uploaded := store.open_upload(self.kept_as))):
            return self
        return replace(self, uploaded=uploaded, unstored=self.unstored + 1 - sum(map(len, uploaded)), kept_as="")


def _nearest_picture(series: Series, index: int) -> int:
    """`index` itself if all slices are blank."""
    by_distance = sorted(range(len(series)), key=lambda other: abs(other - index))
    return next((other for other in by_distance if not blankness(series[other])), index)
