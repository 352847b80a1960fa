"""Learning whose images have yet to be read, which takes too long for a chore."""

from dataclasses import dataclass
from threading import Event
from typing import ClassVar

from coldpost.errors import SettingsError, StoppedError
from coldpost.images.series.sample import Sample
from coldpost.jobs.learning_work import Learning
from coldpost.learning.collection import Collection
from coldpost.settings import Settings
from coldpost_app.state.setup import Setup


@dataclass(frozen=True)
class Unread:
    images: Sample
    settings: Settings

    kind: ClassVar[str] = Learning.kind

    @classmethod
    def of(cls, setup: Setup, is_one_series: bool, iterations: int | None) -> "Unread":
        """Of all that was uploaded, or of the series on show, at the working size."""
        source, file = setup.source, setup.source.file
        if file.uploaded and source.mode == "simulated":
            raise SettingsError("A prior is learnt from images with “Its own” noise; choose that first.")
        found = [file.series] if is_one_series and file.series else file.uploaded
        images = Sample.of_series([each if source.size is None else each.shrunk(source.size) for each in found])
        return cls(
            images if found else Sample.of(source.image), Settings(iterations=iterations, seed=setup.settings.seed)
        )

    def read(self, stop: Event) -> Learning:
        def check_stop() -> None:
            if stop.is_set():
                raise StoppedError

        return Learning(Collection.of(self.images, check_stop=check_stop), self.settings)
