"""Denoising a whole series: its noise from a few slices, one fit, and that fit applied to each slice."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, ClassVar, Self

import numpy as np

from coldpost.errors import ImageError, SettingsError, StoppedError
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.learnt_prior import LearntPrior
from coldpost.fitting.posterior import Posterior
from coldpost.fitting.presets import PRESETS, label_of, prior_of, resolve
from coldpost.fitting.problem import Problem
from coldpost.fitting.recipes.adaptation import Adaptation
from coldpost.fitting.result import Progress, Result
from coldpost.fitting.runner import Fit, Runner
from coldpost.fitting.scores import RESIDUAL
from coldpost.fitting.suitability import pooled_noise, under
from coldpost.images.display import Display
from coldpost.images.image import Image, Region, blankness
from coldpost.images.series.series import Series
from coldpost.jobs.series_result import SeriesResult
from coldpost.networks.fusion import OFFSETS
from coldpost.noise.estimation import estimate_noise
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise
from coldpost.noise.pattern import without_pattern
from coldpost.noise.screening import with_smear
from coldpost.noise.series import Key, key_indices, noise_at
from coldpost.settings import Settings

_SAVES = 10  # of the run, which only tell a list how far it is; each slice is on disk as soon as it is done
_UNLIKE_NOISE = 2  # the ratio of two slices' noise beyond which the fusion network has not learnt to weigh them


@dataclass(frozen=True)
class SeriesDenoising:
    series: Series
    digest: str
    index: int
    problem: Problem
    """The slice at `index`, which is fitted. Its hints and its region hold for all."""
    settings: Settings
    prior: LearntPrior | None = None
    """The one that was asked for. `problem` has it too if it suits."""
    request: tuple[object, ...] = field(init=False, repr=False, compare=False)

    kind: ClassVar[str] = "series"
    outcome_type: ClassVar[type[Any]] = SeriesResult
    streams: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.problem.reference is not None:
            raise SettingsError("A series is denoised with its own noise, without a reference or simulated noise.")
        object.__setattr__(self, "request", (self.settings, self.digest, [file.path for file in self.series.files]))
        object.__setattr__(self, "settings", resolve(self.settings))

    @classmethod
    def of(
        cls,
        series: Series,
        settings: Settings,
        hints: Hints,
        region: Region | None = None,
        prior: LearntPrior | None = None,
    ) -> Self:
        """Fitted on the middle slice, or the nearest to it that is not blank."""
        for index in sorted(range(len(series)), key=lambda index: abs(index - series.middle)):
            if not blankness(image := series[index]):
                problem = under(prior, replace(Problem.of(image, None, hints), region=region))
                return cls(series, series.digest, index, problem, settings, prior)
        raise ImageError(f"Every slice of {series.name} is constant, so there is nothing to denoise.")

    def __len__(self) -> int:
        return len(self.series)

    @property
    def problems(self) -> tuple[Problem, ...]:
        return (self.problem,)

    @property
    def fits(self) -> list[tuple[Problem, Settings]]:
        if not self._shares:
            return [(self.problem, self.settings)] * len(self)
        return [(self.problem, self.settings), *[(self.problem, replace(self.settings, iterations=1))] * len(self)]

    @property
    def _shares(self) -> bool:
        """An untrained network takes no weight from another image, so it is fitted to each slice."""
        return isinstance(PRESETS[self.settings.preset].design, Adaptation)

    def on(self, problems: tuple[Problem, ...]) -> Self:
        return replace(self, problem=problems[0])

    def fraction(self, result: SeriesResult) -> float:
        return result.done / result.length

    def milestones(self, result: SeriesResult) -> int:
        return 1 + (result.posterior is not None) + _SAVES * result.done // result.length

    def summary(self, result: SeriesResult) -> str:
        return f"{label_of(self.settings)}, {result.done} of {result.length} slices"

    def run(
        self, runner: Runner, earlier: SeriesResult | None, checkpoint: Checkpoint | None
    ) -> Iterator[SeriesResult]:
        if self.series.digest != self.digest:
            raise ImageError(f"The files of {self.series.name} have changed since this run began.")
        problem, result = self.problem, earlier
        if result is None:
            keys = tuple(self._keys(runner))
            folder = None if checkpoint is None else checkpoint.folder / "slices"
            result = SeriesResult(folder, len(self), self.digest, problem.region, problem.hints, keys)
            result.clear(problem.cropped.image.pixels)
        waiting = [index for index in range(len(self)) if not result.has(index)]
        yield (result := replace(result, done=len(self) - len(waiting)))
        if self._shares and result.posterior is None:
            fitted = runner.submit(Fit(self._slice(self.index, result), self.settings, checkpoint=checkpoint)).result()
            yield (result := replace(result, posterior=Posterior.of(fitted)))
        # A page shows the fitted slice. From there they go in a row, so that each is read once for all its neighbours.
        waiting.sort(key=lambda index: (index < self.index, abs(index - self.index)))
        odd = self.series.irregularities()
        for index, each in self._results(waiting, result, runner):
            result.keep(index, replace(each, warnings=(*each.warnings, odd[index])) if index in odd else each)
            yield (result := replace(result, done=result.done + 1))

    def _keys(self, runner: Runner) -> Iterator[Key]:
        """A flat region or a repeat exposure is known to be right for its own slice alone."""
        hints = self.problem.hints
        yield Key.of(self.index, self.problem.image, self.problem.noise)
        for index in () if hints.flat or hints.repeat else key_indices(len(self)):
            if runner.stop.is_set():
                raise StoppedError("Stopped.")
            if index != self.index and not blankness(image := self._image(index)):
                # A given level is in the fitted slice's stored values, and each slice may have a slope of its own.
                level = hints.level and hints.level * abs(self.problem.image.slope / image.slope)
                noise, prior = estimate_noise(image, replace(hints, level=level)), self.problem.prior
                yield Key.of(index, image, pooled_noise(prior, image, noise) if prior and hints == Hints() else noise)

    def _results(self, waiting: list[int], so_far: SeriesResult, runner: Runner) -> Iterator[tuple[int, Result]]:
        """Each slice's result as it comes. No more slices are read than keep the workers busy."""
        running: dict[Future[Result], int] = {}

        def finished() -> Iterator[tuple[int, Result]]:
            for future in sorted(wait(running, return_when=FIRST_COMPLETED).done, key=lambda f: bool(f.exception())):
                yield running.pop(future), future.result()

        most, slice_at = runner.capacity + 1, lru_cache(len(OFFSETS) + 2)(partial(self._slice, so_far=so_far))
        for index in waiting:
            problem = slice_at(index)
            if blankness(problem.image):
                yield index, self._unchanged(problem)
            else:
                problem = replace(problem, neighbours=self._neighbours(index, slice_at))
                running[runner.submit(Fit.applying(so_far.posterior, problem, self.settings))] = index
            if len(running) >= most:
                yield from finished()
        while running:
            yield from finished()

    def _neighbours(self, index: int, slice_at: Callable[[int], Problem]) -> dict[int, Problem]:
        """By offset, the slices that no gap or change of echo parts from it, and that have a like noise."""
        if not (self._shares and self.settings.neighbours):
            return {}
        own, found = _noise_level(slice_at(index)), {}
        for offset in OFFSETS:
            if all(map(self.series.are_neighbours, range(*sorted((index, index + offset))))):
                other = slice_at(index + offset)
                if not blankness(other.image) and own / _UNLIKE_NOISE < _noise_level(other) < own * _UNLIKE_NOISE:
                    found[offset] = other
        return found

    def _image(self, index: int) -> Image:
        image, fitted = self.series[index], self.problem.image
        if image.pixels.shape != fitted.pixels.shape or (self.series.is_stack and image.depth != fitted.depth):
            raise ImageError(f"Slices {index} and {self.index} of {self.series.name} differ in size or depth.")
        return without_pattern(image, self.prior.pattern) if self.prior and not blankness(image) else image

    def _slice(self, index: int, so_far: SeriesResult) -> Problem:
        image = with_smear(self._image(index))
        noise = Noise((0.0,), (0.0,)) if blankness(image) else noise_at(index, image, so_far.keys)
        return replace(self.problem, image=image, noise=noise, hints=Hints()).cropped

    def _unchanged(self, problem: Problem) -> Result:
        pixels, steps = problem.image.pixels, self.settings.iterations or 1
        zero, prior = np.where(np.isfinite(pixels), 0, np.nan), prior_of(problem, self.settings).id
        progress = Progress(steps, (steps,), (0.0,))
        result = Result(
            pixels, zero, zero, zero, self.settings, problem.noise, RESIDUAL, progress, "cpu", (), prior, pixels
        )
        return replace(result, display=Display.of(problem.image))


def _noise_level(problem: Problem) -> float:
    """The noise in real units, with what its model misses in a slice that is noisier than the others."""
    return float(np.hypot(problem.noise_level, problem.noise.unexplained)) * abs(problem.image.slope)
