"""Whether the files in an output folder are this command's own. What was asked decides, not what was estimated."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from coldpost import export
from coldpost.atomic import refuse_to_overwrite
from coldpost.fitting.problem import Problem
from coldpost.fitting.stages import stages_of
from coldpost.jobs.work import Denoising
from coldpost.settings import Settings

Description = dict[str, Any]
"""The content of NAME.json."""


_UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError)


def earlier_result(paths: dict[str, Path], work: Denoising, strength: float) -> Description | None:
    """What the same command left at `paths`, or None if nothing is there. It is "finished" only if it is whole."""
    existing = [path for path in paths.values() if os.path.lexists(path)]
    with suppress(*_UNREADABLE):
        earlier: Description = json.loads(paths["settings"].read_bytes())
        if (
            earlier["strength"] == strength
            and _is_same_input(earlier["input"], work.problem)
            and _are_same_settings(earlier, work)
            and _is_same_noise(earlier, work.problem)
        ):
            return earlier | {"finished": earlier["finished"] and len(existing) == len(paths)}
    refuse_to_overwrite(existing)
    return None


def is_of_other_pixels(description: Path, problem: Problem) -> bool:
    with suppress(*_UNREADABLE):
        return not _is_same_input(json.loads(description.read_bytes())["input"], problem)
    return False


def _is_same_input(earlier: dict[str, Any], problem: Problem) -> bool:
    now = export.describe_input(problem.cropped.image)
    return all(earlier[key] == now[key] for key in ("name", "frame", "sha256", "slope", "intercept"))


def _are_same_settings(earlier: Description, work: Denoising) -> bool:
    """Each is what it would be now, or was left to its default both then and now."""
    (asked,) = work.request
    then = Settings.of(earlier["settings"])
    if not earlier["finished"] and then in (stage.settings for stage in stages_of(work.settings)):
        return True
    defaults = earlier["defaults"]
    return all(
        value == getattr(work.settings, name) or (getattr(asked, name) is None and value == defaults.get(name))
        for name, value in vars(then).items()
    )


def _is_same_noise(earlier: Description, problem: Problem) -> bool:
    if earlier["hints"]:
        return earlier["hints"] == _as_json(export.describe_hints(problem.hints))
    # It was saved from Python, where only the outcome of the hints is known.
    return earlier["noise"] == _as_json(problem.cropped.noise.summary(problem.cropped.image))


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value))
