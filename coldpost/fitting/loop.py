"""The training loop of every method and preset."""

import math
import time
from collections.abc import Callable, Generator
from functools import partial
from threading import Event

import numpy as np
import torch

from coldpost.errors import DivergedError, SettingsError, StoppedError
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.devices import Lane
from coldpost.fitting.presets import PRESETS, prior_of, resolve, restoration_of
from coldpost.fitting.problem import Problem
from coldpost.fitting.recipes.base import Borrower, Estimate
from coldpost.fitting.report import Report, report
from coldpost.fitting.restored import report_restored
from coldpost.fitting.result import Progress, Result
from coldpost.fitting.step import Step
from coldpost.images.image import Array
from coldpost.inference import method_named
from coldpost.settings import Settings

_LENT_SURVEYS = 2


def fit(
    problem: Problem,
    settings: Settings,
    device: torch.device,
    stop: Event | None = None,
    checkpoint: Checkpoint | None = None,
) -> Generator[Result, None, None]:
    """Train, and yield immutable snapshots. The last is the result.

    Setting `stop` ends the generator between two steps or tiles. Between snapshots it holds nothing
    that belongs to a thread, so any thread may advance it.
    """
    lane, stop = Lane(device), stop or Event()
    try:
        with lane.active():
            run = Training(problem.cropped, resolve(settings), device, stop)
            resumed = checkpoint is not None and run.restore(checkpoint)
            snapshot = run.snapshot() if resumed else None
        if snapshot is not None:
            yield snapshot
        for step in run.remaining_snapshot_steps():
            with lane.active():
                snapshot = run.advance(step)
                if checkpoint is not None:
                    checkpoint.save_if_due(run.state(), run.progress)
            yield snapshot
    except StoppedError:
        return


def check_fits(problem: Problem, settings: Settings) -> None:
    pixels, most = math.prod(problem.shape), PRESETS[settings.preset].most_pixels
    if problem.operator is not None:
        restoration_of(settings)
    if pixels > most:
        raise SettingsError(
            f"The {settings.preset} preset takes at most {most:,} pixels, not {pixels:,}; "
            f"choose {'' if problem.operator else 'a region, '}a smaller working size or the fast preset."
        )


class Training:
    """The state of one run. `settings` are resolved."""

    def __init__(self, problem: Problem, settings: Settings, device: torch.device, stop: Event) -> None:
        check_fits(problem, settings)
        started = time.perf_counter()
        self._problem, self._settings, self._stop = problem, settings, stop
        self._generator = torch.Generator(device).manual_seed(settings.seed)
        method = method_named(settings.method)
        how, fills = (method.learns_noise, self._generator, stop), settings.defects == "fill"
        self._reported: Callable[[Estimate, bool], Report]
        if problem.operator is None:
            self._recipe = PRESETS[settings.preset].design.begin(problem.measurement, *how)
            self._reported = partial(report, problem.measurement, fills)
        else:
            inversion = problem.inversion.without_defects() if fills else problem.inversion
            self._recipe = restoration_of(settings).begin(inversion, *how)
            self._reported = partial(report_restored, inversion, fills)
        self._method = method(self._recipe.start, settings, self._generator)
        self.step = Step(self._recipe, self._method)
        self.progress = Progress(settings.iterations or 0, seconds=time.perf_counter() - started)

    def remaining_snapshot_steps(self) -> list[int]:
        steps = self._recipe.snapshot_steps(self.progress.iterations)
        return (steps if self._problem.draws is None else steps[-1:])[len(self.progress.steps) :]

    def advance(self, step: int) -> Result:
        started, before = time.perf_counter(), self.progress
        if self._problem.draws is None:
            self._train(step - before.step)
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

    def _train(self, steps: int) -> None:
        for _ in range(steps):
            if self._stop.is_set():
                raise StoppedError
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
        return self._reported(estimate, step == self.progress.iterations)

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
