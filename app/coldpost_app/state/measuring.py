"""What a user has marked on a result, and the measurements that follow."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from coldpost.errors import SettingsError
from coldpost.evaluation.bench import check_regions, measure
from coldpost.evaluation.edges import Line
from coldpost.evaluation.lesion import Lesion, Survival, lesion_test, repeated
from coldpost.evaluation.measurements import Measurements
from coldpost.evaluation.others import Other
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.images.image import Image, Region
from coldpost.images.spacing import spacing_of
from coldpost.jobs.service import Service
from coldpost.jobs.work import Denoising
from coldpost_app.state.address import Numbers
from coldpost_app.wording import duration

_LONGEST_TEST = 600  # seconds for each fit; a test is not stored, and cannot be continued


class Marks(NamedTuple):
    """The places to measure at, in the result's pixels."""

    region: Region | None = None
    background: Region | None = None
    line: Line | None = None

    @classmethod
    def of(cls, numbers: Numbers) -> "Marks":
        region, background, line = map(numbers.get, cls._fields)
        return cls(
            Region.of(map(int, region)) if region else None,
            Region.of(map(int, background)) if background else None,
            Line(*map(float, line)) if line else None,
        )

    def check(self, image: Image) -> None:
        """Raise an `ImageError` if one does not suit `image`."""
        check_regions(image, self.region, self.background)
        if self.line:
            Line.of(self.line, image.pixels.shape)


class Subject(NamedTuple):
    """A result at a strength, with as much of the input, the reference and another method's result as it covers."""

    problem: Problem
    result: Result
    strength: float
    other: Other | None


class Measured(NamedTuple):
    result: Result
    """The result as weakened to its strength."""
    found: Measurements
    other: Other | None


def measured(asked: tuple[Subject, Marks]) -> Measured:
    (problem, result, strength, other), marks = asked
    result = result.blended(strength)
    found = measure(problem, result, spacing_of(problem.image), other=other, **marks._asdict())
    return Measured(result, found, other)


class LesionTest:
    """A lesion test in progress. Its two fits wait their turn in the queue, like any of their owner's."""

    def __init__(self, service: Service, owner: str, subject: Subject, lesion: Lesion) -> None:
        self.subject, self._runner = subject, service.local.runner(owner)

        def run() -> Survival:
            fit = repeated(subject.result, subject.problem.image, subject.problem.prior)
            trained = replace(fit.settings, iterations=1) if fit.predicts else fit.settings
            seconds = service.forecast(Denoising(fit.problem, trained), owner, self._runner.stop) or 0
            if seconds > _LONGEST_TEST:
                raise SettingsError(f"Each of the test's two fits would take {duration(seconds)}; denoise a region.")
            return lesion_test(fit, subject.strength, lesion, spacing_of(fit.problem.image), self._runner)

        self.future: Future[Survival] = ThreadPoolExecutor(1, "coldpost-lesion").submit(run)

    def cancel(self) -> None:
        self._runner.stop.set()
