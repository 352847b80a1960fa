"""What tells one run from another, in a few words."""

from collections.abc import Iterator
from typing import Any

from coldpost.fitting.presets import resolve
from coldpost.fitting.problem import Problem
from coldpost.jobs.work import Work
from coldpost.settings import Settings


def particulars(work: Work[Any]) -> tuple[str, ...]:
    """Its preset, iterations and size, and whatever else is not as usual. Its summary has the hyperparameters."""
    problem, settings = work.problems[0], resolve(work.settings)
    if work.kind == "learn":
        return (f"at most {settings.iterations:,} iterations",)
    usual = resolve(Settings(settings.preset, settings.method))
    unusual = (
        _setting(spec.label.lower(), getattr(settings, name))
        for name, spec in Settings.specs().items()
        if spec.kind is not float and name != "iterations" and getattr(settings, name) != getattr(usual, name)
    )
    frame = [f"frame {problem.image.frame}"] if problem.image.frames > 1 and work.kind != "series" else []
    return settings.preset, f"{settings.iterations:,} iterations", *unusual, *frame, *_of_the_input(problem)


def _setting(label: str, value: object) -> str:
    return f"no {label}" if value is False else f"{label} {value}"


def _of_the_input(problem: Problem) -> Iterator[str]:
    image, hints = problem.image, problem.hints
    yield "{} × {} px".format(*image.pixels.shape)
    if facts := problem.operator.words.facts:
        yield facts
    if problem.prior:
        yield "learnt prior"
    if problem.region:
        yield "region {} {} {} {}".format(*problem.region)
    if image.added_noise:
        yield f"simulated noise {image.added_noise:g}"
    elif problem.reference:
        yield f"reference {problem.reference.name}"
    if hints.level is not None:
        yield f"noise level {hints.level:g}"
    if hints.correlation is not None:
        yield f"correlation {hints.correlation:g}"
    if hints.flat or hints.repeat:
        yield f"noise from a {'flat region' if hints.flat else 'repeat exposure'}"
