"""What a released slider does: the fit on show goes on under the new value."""

from dataclasses import replace

from coldpost.fitting.posterior import Posterior
from coldpost.fitting.stages import continued, hyperparameters
from coldpost.jobs.job import Job
from coldpost.jobs.work import Denoising
from coldpost.settings import Settings
from coldpost_app.state.history import History, is_retuned
from coldpost_app.state.setup import Setup


def fit_to_continue(history: History, setup: Setup) -> Job | None:
    """The latest on this input, if the sliders alone have changed since."""
    latest = history.latest(setup, "denoise", "series")
    if latest is None or latest[0].kind == "series" or not is_retuned(latest[0], latest[1].run.work, setup):
        return None
    run, runner = latest[1].run, latest[1].runner
    is_halted = run.record.state != "finished" and (runner is None or runner.stop.is_set())
    is_behind = hyperparameters(run.work.settings) != hyperparameters(setup.settings)
    has_weights = run.outcome is None or run.outcome.weights is not None
    return latest[1] if (is_behind or is_halted) and has_weights and not run.is_outdated else None


def continuation(job: Job, setup: Setup) -> Denoising:
    """The work that carries an ended job on. One that had no picture yet begins again where it began."""
    work, result, values = job.run.work, job.run.outcome, hyperparameters(setup.settings)
    assert isinstance(work, Denoising)
    if result is None:
        return replace(work, settings=Settings.of(vars(work.settings) | values))
    return Denoising(work.problem, continued(result, values), Posterior.of(result))


def is_passed_over(job: Job) -> bool:
    """Whether it is a slider's move that ended before it had a picture, so that nothing of it is worth keeping."""
    return job.done.is_set() and job.run.outcome is None and bool(job.run.work.settings.earlier)
