"""An uploaded image, with the slices and series that came with it."""

from dataclasses import dataclass, field, replace

from coldpost.errors import ImageError
from coldpost.images.image import Image, blankness, check_frame, not_blank
from coldpost.images.series import Series, SeriesFile, series_among

MOST_STORED_BYTES = 32 * 2**20  # of a stack, which each of its runs would otherwise store whole


@dataclass(frozen=True, eq=False)
class File:
    """One frame of a file, or one slice of a series, at its full size."""

    image: Image
    uploaded: tuple[Series, ...] = field(default=(), repr=False)
    """All that came with it, if it is not alone."""
    chosen: int = 0
    """Which of those it is from."""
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
        """At a stack's first frame that is not blank, or a scan's middle slice."""
        series = uploaded[chosen]
        order = range(0 if series.is_stack else len(series) // 2, len(series))
        index = next((index for index in order if not blankness(series[index])), order[0])
        return cls(not_blank(series[index]), uploaded if sum(map(len, uploaded)) > 1 else (), chosen, index)

    @property
    def series(self) -> Series | None:
        """Its own, if that has other slices."""
        return self.uploaded[self.chosen] if self.uploaded and len(self.uploaded[self.chosen]) > 1 else None

    @property
    def position(self) -> int:
        return self.index if self.series or self.unstored else self.image.frame

    def at(self, index: int) -> "File":
        """A single picture serves for every frame."""
        image, series = self.image, self.series
        if index == self.position or (series is None and image.frames == 1 and not self.unstored):
            return self
        if series is None:
            raise ImageError(f"Only frame {self.position} of {image.name} is here. Upload it again for its others.")
        check_frame(index, len(series), image.name)
        return replace(self, image=not_blank(series[index]), index=index)

    def storable(self) -> "File":
        size = sum(len(file.data or b"") for series in self.uploaded for file in series.files)
        if size <= MOST_STORED_BYTES:
            return self
        return File(self.image, index=self.index, unstored=self.unstored + sum(map(len, self.uploaded)) - 1)
