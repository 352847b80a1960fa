"""The training loop of every method and preset."""

import math
import time
from collections.abc import Callable, Generator
from dataclasses import replace
from functools import partial
from threading import Event

import numpy as np
import torch

from coldpost.errors import DivergedError, SettingsError, StoppedError
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.devices import Lane
from coldpost.fitting.presets import PRESETS, prior_of, resolve, restoration_of, trains_on_crops
from coldpost.fitting.problem import Problem
from coldpost.fitting.recipes.base import Borrower, Estimate, spaced_steps
from coldpost.fitting.report import Report, report
from coldpost.fitting.restored import report_restored
from coldpost.fitting.result import Progress, Result
from coldpost.fitting.stages import Origin, last_step, stages_of
from coldpost.fitting.step import Step
from coldpost.images.image import Array
from coldpost.inference import method_named
from coldpost.settings import Settings

_LENT_SURVEYS = 2
_MOST_DRAWN_PIXELS = 1024**2  # by a network that draws the whole image in each step


def fit(
    problem: Problem,
    settings: Settings,
    device: torch.device,
    stop: Event | None = None,
    checkpoint: Checkpoint | None = None,
    origin: Origin | None = None,
) -> Generator[Result, None, None]:
    """Train, and yield immutable snapshots. The last is the result.

    The earlier stages of `settings` are gone through first, unless `origin` is where they ended.
    Setting `stop` ends the generator between two steps or tiles. Between snapshots it holds nothing
    that belongs to a thread, so any thread may advance it.
    """
    lane, stop, settings = Lane(device), stop or Event(), resolve(settings, problem.restores)
    stages, iterations = stages_of(settings), last_step(settings)
    try:
        for stage, end in stages if origin is None else stages[-1:]:
            kept = checkpoint if stage == settings else None  # it names no stage, so it serves the last
            with lane.active():
                run = Training(problem.cropped, stage, device, stop, origin, iterations)
                snapshot = run.snapshot() if kept is not None and run.restore(kept) else None
            if snapshot is not None:
                yield snapshot
            for step in run.remaining_snapshot_steps(end):
                with lane.active():
                    snapshot = run.advance(step)
                    if kept is not None:
                        kept.save_if_due(run.state(), run.progress)
                yield snapshot
            origin = Origin.of(snapshot)
    except StoppedError:
        return


def check_fits(problem: Problem, settings: Settings) -> None:
    pixels, prior = math.prod(problem.shape), prior_of(problem, settings)
    if pixels > _MOST_DRAWN_PIXELS and not (prior.learnt or trains_on_crops(problem, settings)):
        raise SettingsError(
            f"The {settings.preset} preset takes at most {_MOST_DRAWN_PIXELS:,} pixels, not {pixels:,}; "
            f"choose {'' if problem.operator else 'a region, '}a smaller working size or the fast preset."
        )


class Training:
    """The state of one stage of a run of so many `iterations` in all. `settings` are resolved."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        device: torch.device,
        stop: Event,
        origin: Origin | None = None,
        iterations: int | None = None,
    ) -> None:
        check_fits(problem, settings)
        started = time.perf_counter()
        self._problem, self._settings, self._stop = problem, settings, stop
        self._generator = torch.Generator(device).manual_seed(settings.seed)
        method = method_named(settings.method)
        how, fills = (method.learns_noise, self._generator, stop), settings.defects == "fill"
        self._reported: Callable[[Estimate], Report]
        if problem.operator is None:
            self._recipe = PRESETS[settings.preset].design.begin(problem.measurement, *how)
            self._reported = partial(report, problem.measurement, fills)
        else:
            inversion = problem.inversion.without_defects() if fills else problem.inversion
            self._recipe = restoration_of(settings).begin(inversion, *how)
            self._reported = partial(report_restored, inversion, fills)
        self._method = method(self._recipe.start, settings, self._generator)
        progress = Progress(0) if origin is None else origin.progress
        if origin is not None:
            self._method.resume(origin.posterior, stages_of(settings)[-2].settings)
            # The recipe has drawn what the seed fixes, such as its codes. The steps must not repeat earlier ones.
            seeds = np.random.default_rng([settings.seed, settings.first_step])
            self._generator.manual_seed(int(seeds.integers(2**31)))
        self.step = Step(self._recipe, self._method)
        self._steps = last_step(settings) - settings.first_step
        seconds = progress.seconds + time.perf_counter() - started
        self.progress = replace(progress, iterations=iterations or last_step(settings), seconds=seconds)

    def remaining_snapshot_steps(self, end: int | None = None) -> list[int]:
        """Up to the step `end`. A continuation has them about as far apart as a full fit."""
        first, iterations = self._settings.first_step, self._settings.iterations or 1
        steps, end = self._recipe.snapshot_steps(iterations), end or first + self._steps
        if first:
            steps = spaced_steps(first, first + self._steps, max(round(len(steps) * self._steps / iterations), 2))
        steps = [step for step in steps if step < end and self._problem.draws is None] + [end]
        return [step for step in steps if step not in self.progress.steps]

    def advance(self, step: int) -> Result:
        started, before = time.perf_counter(), self.progress
        if self._problem.draws is None:
            self._train(before.step, step)
        else:
            assert isinstance(self._recipe, Borrower)
            self._recipe.borrow(torch.tensor(self._problem.draws, device=self._generator.device))
        found = self._report(step)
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

    def _train(self, first: int, last: int) -> None:
        for step in range(first, last):
            if self._stop.is_set():
                raise StoppedError
            if self._recipe.start.anneals:
                self._method.set_pace(_pace(step - self._settings.first_step, self._steps))
            self.step()
        with torch.no_grad():
            self._recipe.survey(self._method.ensemble)

    @torch.no_grad()
    def _draws(self) -> Array:
        return torch.stack([torch.stack(self._method.ensemble()) for _ in range(_LENT_SURVEYS)]).cpu().numpy()

    def _report(self, step: int) -> Report:
        estimate = self._recipe.estimate()
        if not all(np.isfinite(array).all() for array in estimate):
            raise DivergedError(f"Training diverged by step {step}; try settings nearer the defaults.")
        return self._reported(estimate)

    def snapshot(self, found: Report | None = None) -> Result:
        found = found or self._report(self.progress.step)
        return Result(
            mean=found.mean,
            std=found.std,
            epistemic=found.epistemic,
            aleatoric=found.aleatoric,
            warnings=found.warnings + self._problem.warnings(self.progress.scores[-1]),
            settings=self._settings,
            noise=self._problem.noise,
            score_name=self._problem.score_name,
            progress=self.progress,
            device=str(self._generator.device),
            prior=prior_of(self._problem, self._settings).id,
            noisy=self._problem.image.pixels,
            draws=self._draws() if self._problem.lends and self.progress.fraction == 1 else None,
            operator=self._problem.operator,
            classical=None if self._problem.operator is None else self._problem.canvas.pixels,
            posterior=self._method.posterior(),
        )

    def state(self) -> dict[str, torch.Tensor]:
        return {"generator": self._generator.get_state(), **self._recipe.state._asdict(), **self.step.state()}

    def restore(self, checkpoint: Checkpoint) -> bool:
        state = self.state()
        if (progress := checkpoint.restore(state, self.progress.iterations)) is None:
            return False
        self._generator.set_state(state["generator"])
        self.progress = progress
        return True


def _pace(step: int, steps: int) -> float:
    """A short warm-up, a plateau, and a linear fall over the last 60% of the steps to a twentieth."""
    return min((step + 1) / min(10, steps / 8), 1, 0.05 + 0.95 * (1 - step / steps) / 0.6)
