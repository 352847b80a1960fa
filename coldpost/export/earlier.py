"""Whether a description is of the same request. What was asked decides, not what was estimated or left to a default."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from coldpost.export.folder import UNREADABLE, Description
from coldpost.export.result import describe_hints, describe_input
from coldpost.fitting.presets import prior_of
from coldpost.fitting.problem import Problem
from coldpost.fitting.stages import stages_of
from coldpost.jobs.work import Denoising
from coldpost.networks.priors import LEARNT
from coldpost.settings import Settings


def is_same_request(earlier: Description, work: Denoising, strength: float = 1.0) -> bool:
    return (
        earlier["strength"] == strength
        and _is_same_input(earlier["input"], work.problem)
        and _is_same_operator(earlier.get("operator", {}), work.problem)
        and _are_same_settings(earlier, work)
        and _is_same_noise(earlier, work.problem)
        and _is_same_prior(earlier.get("prior") or {}, work)
    )


def is_of_other_pixels(description: Path, problem: Problem) -> bool:
    with suppress(*UNREADABLE):
        return not _is_same_input(json.loads(description.read_bytes())["input"], problem)
    return False


def _is_same_input(earlier: dict[str, Any], problem: Problem) -> bool:
    now = describe_input(problem.cropped.image)
    return all(earlier[key] == now[key] for key in ("name", "frame", "sha256", "slope", "intercept"))


def _is_same_operator(earlier: dict[str, Any], problem: Problem) -> bool:
    if not problem.restores:
        return not earlier
    asked = {name: value for name, value in earlier.items() if not name.startswith(("caution", "result_"))}
    return asked == _as_json({"kind": type(problem.operator).__name__, **problem.operator.summary()})


def _are_same_settings(earlier: Description, work: Denoising) -> bool:
    """Whether each setting is what it would be now, or was left to its default both then and now."""
    (asked,) = work.request
    then = Settings.of(earlier["settings"])
    if not earlier["finished"] and then in (stage.settings for stage in stages_of(work.settings)):
        return True
    defaults = earlier["defaults"]
    return all(
        value == getattr(work.settings, name) or (getattr(asked, name) is None and value == defaults.get(name))
        for name, value in vars(then).items()
    )


def _is_same_prior(earlier: dict[str, str], work: Denoising) -> bool:
    """A general prior stands for that of any version, as it was not asked for."""
    now = prior_of(work.problem, work.settings).id
    return LEARNT not in (now.name, earlier.get("name")) or earlier.get("digest") == now.digest


def _is_same_noise(earlier: Description, problem: Problem) -> bool:
    if earlier["hints"]:
        return earlier["hints"] == _as_json(describe_hints(problem.hints))
    # It was saved from Python, where only the outcome of the hints is known.
    return earlier["noise"] == _as_json(problem.cropped.noise.summary(problem.cropped.image))


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value))
