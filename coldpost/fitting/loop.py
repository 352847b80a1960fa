"""The training loop of every method and preset."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from threading import Event
from typing import Self

import numpy as np

from coldpost.deferred import Tensor, no_grad, torch
from coldpost.errors import DivergedError, SettingsError, StoppedError
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.presets import design_of, prior_of, trains_on_crops
from coldpost.fitting.preview import Preview, assembling
from coldpost.fitting.problem import Problem
from coldpost.fitting.recipes.base import spaced_steps
from coldpost.fitting.report import Report, report
from coldpost.fitting.restored import report_restored
from coldpost.fitting.result import Neighbour, Progress, Result
from coldpost.fitting.stages import last_step, stages_of
from coldpost.fitting.step import Step
from coldpost.fitting.uncertainty import expected_error
from coldpost.images.display import Display
from coldpost.inference import method_named
from coldpost.inference.base import Weights
from coldpost.networks.tiles import watching
from coldpost.noise.mosaic import Mosaic, find_mosaic
from coldpost.operators.choice import is_capturable
from coldpost.operators.solver.inversion import Inversion
from coldpost.settings import Settings

_MOST_DRAWN_PIXELS = 1024**2  # by a network that draws the whole image in each step


def check_fits(problem: Problem, settings: Settings) -> None:
    pixels, prior = math.prod(problem.shape), prior_of(problem, settings)
    if pixels > _MOST_DRAWN_PIXELS and not (prior.learnt or trains_on_crops(problem, settings)):
        raise SettingsError(
            f"The {settings.preset} preset takes at most {_MOST_DRAWN_PIXELS:,} pixels, not {pixels:,}; "
            f"choose {'' if problem.restores else 'a region, '}a smaller working size or the fast preset."
        )


class Training:
    """The state of one stage of a run of so many `iterations` in all. `settings` are resolved."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        device: torch.device,
        stop: Event,
        iterations: int | None = None,
        preview: Preview | None = None,
    ) -> None:
        check_fits(problem, settings)
        started = time.perf_counter()
        self._problem, self._settings, self._stop = problem, settings, stop
        self._display = Display.of(problem.canvas)
        self._generator = torch.Generator(device).manual_seed(settings.seed)
        method = method_named(settings.method)
        self._inversion = problem.inversion.without_defects() if settings.defects == "fill" else problem.inversion
        self._mosaic = None if problem.restores else find_mosaic(problem.image.pixels)
        if self._mosaic:
            self._inversion = _parted(self._inversion, self._mosaic)
        self._design = design_of(problem, settings)
        is_in_place = not (problem.restores or self._mosaic)
        with watching(assembling(self._inversion.data, preview) if preview and is_in_place else None):
            self._recipe = self._design.begin(self._inversion, method.learns_noise, self._generator, stop)
        self._method = method(self._recipe.start, settings, self._generator)
        self.step = Step(self._recipe, self._method, is_capturable(problem.operator))
        self._steps = last_step(settings) - settings.first_step
        # A new optimiser's first steps are mostly noise, and a short stage could not undo them in a learnt prior.
        self._peak = min(1.5 * self._steps / (settings.iterations or 1), 1) if self._design.prior.learnt else 1
        self.progress = Progress(iterations or last_step(settings), seconds=time.perf_counter() - started)

    def resume(self, weights: Weights, progress: Progress) -> None:
        """Go on from where the stage before this one ended."""
        settings, own = self._settings, self.progress
        self._method.resume(weights, stages_of(settings)[-2].settings)
        # The recipe has drawn what the seed fixes, such as its codes. The steps must not repeat earlier ones.
        self._generator.manual_seed(int(np.random.default_rng([settings.seed, settings.first_step]).integers(2**31)))
        self.progress = replace(progress, iterations=own.iterations, seconds=progress.seconds + own.seconds)

    def load(self, weights: Weights) -> Self:
        """Take `weights` as they are, to predict with."""
        self._method.load(weights)
        return self

    def predict(self, count: int) -> Result:
        """The finished result of `count` predictions, without a step."""
        started = time.perf_counter()
        for _ in range(count):
            self._predict()
        return self._reached(self.progress.iterations, started)

    def remaining_snapshot_steps(self, end: int | None = None) -> list[int]:
        """Up to the step `end`. A continuation has them about as far apart as a full fit."""
        first, iterations = self._settings.first_step, self._settings.iterations or 1
        steps, end = self._recipe.snapshot_steps(iterations), end or first + self._steps
        if first:
            least = 3 if self._design.prior.learnt else 2  # its predictions are averaged over orientations
            steps = spaced_steps(first, first + self._steps, max(round(len(steps) * self._steps / iterations), least))
        steps = [step for step in steps if step < end] + [end]
        return [step for step in steps if step not in self.progress.steps]

    def advance(self, step: int) -> Result:
        """Train up to `step`. At step 0, the prediction is still the prior's."""
        started = time.perf_counter()
        for index in range(self.progress.step, step):
            if self._stop.is_set():
                raise StoppedError
            if self._recipe.start.anneals:
                self._method.set_pace(self._peak * pace(index - self._settings.first_step, self._steps))
            self.step()
        if step:
            self._predict()
        return self._reached(step, started)

    @no_grad()
    def _predict(self) -> None:
        self._recipe.predict(self._method.ensemble)

    def _reached(self, step: int, started: float) -> Result:
        found, before = self._report(step), self.progress
        likelihood, divergence = self._method.terms.tolist()
        self.progress = Progress(
            before.iterations,
            (*before.steps, step),
            (*before.scores, self._problem.score(found.mean)),
            before.seconds + time.perf_counter() - started,
            (*before.likelihoods, likelihood) if step else (),
            (*before.divergences, divergence) if step else (),
        )
        return self.snapshot(found)

    def _report(self, step: int) -> Report:
        estimate = self._recipe.estimate()
        if not all(np.isfinite(array).all() for array in estimate):
            raise DivergedError(f"Training diverged by step {step}; try settings nearer the defaults.")
        inversion, fills = self._inversion, self._settings.defects == "fill"
        std = expected_error(estimate, inversion, self._design.prior)
        if self._problem.restores:
            return report_restored(inversion, fills, estimate, std)
        found = report(inversion.data, fills, estimate, std)
        if self._mosaic is None:
            return found
        mean, std, epistemic, aleatoric = map(self._mosaic.joined, found[:4])
        return Report(mean, std, epistemic, aleatoric, found.warnings, (self._mosaic.notice,))

    def snapshot(self, found: Report | None = None) -> Result:
        found = found or self._report(self.progress.step)
        return Result(
            mean=found.mean,
            std=found.std,
            epistemic=found.epistemic,
            aleatoric=found.aleatoric,
            warnings=self._problem.warnings + found.warnings + self._problem.score.warnings(self.progress.scores[-1]),
            settings=self._settings,
            noise=self._problem.noise,
            score_name=self._problem.score.name,
            progress=self.progress,
            device=str(self._generator.device),
            prior=self._design.prior.id,
            noisy=self._problem.image.pixels,
            operator=self._problem.operator,
            classical=self._problem.canvas.pixels if self._problem.restores else None,
            notices=self._problem.image.notices + found.notices,
            weights=self._method.learnt(),
            neighbours=tuple(
                Neighbour(offset, each.noise, each.image.slope, each.image.intercept)
                for offset, each in self._problem.neighbours.items()
            ),
            display=self._display,
        )

    def state(self) -> dict[str, Tensor]:
        return {"generator": self._generator.get_state(), **self._recipe.state._asdict(), **self.step.state()}

    def restore(self, checkpoint: Checkpoint) -> bool:
        state = self.state()
        if (progress := checkpoint.restore(state, self.progress.iterations)) is None:
            return False
        self._generator.set_state(state["generator"])
        self.progress = progress
        return True


def _parted(inversion: Inversion, mosaic: Mosaic) -> Inversion:
    neighbours = {offset: _parted(each, mosaic) for offset, each in inversion.neighbours.items()}
    return replace(inversion, image=mosaic.parted(inversion.image), neighbours=neighbours)


def pace(step: int, steps: int) -> float:
    """A short warm-up, a plateau, and a linear fall over the last 60% of the steps to a twentieth."""
    return min((step + 1) / min(10, steps / 8), 1, 0.05 + 0.95 * (1 - step / steps) / 0.6)
