"""The search on the chest sample, with no knowledge of good settings: `search PRESET [warm] [cold] [blind]`.

A search always tries the preset's defaults, and other trials go on from that fit. Here the defaults are replaced by the
poor settings that it starts from. `blind` is the warm start without the reference.
"""

import sys
import time
from collections import deque
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from benchmarks.contest import corner, scores_of
from coldpost.api.arguments import runner_on
from coldpost.evaluation.comparison import example
from coldpost.fitting.presets import PRESETS
from coldpost.fitting.runner import Runner
from coldpost.images.image import Array
from coldpost.settings import SearchSettings, Settings
from coldpost.tuning.search import Search

_CORNERS = {"warm": (0.9, 0.1), "cold": (0.1, 0.9), "blind": (0.9, 0.1)}


def _clocks() -> Array:
    return np.array([time.perf_counter(), time.process_time()])


def main(runner: Runner, settings: Settings, cases: list[str]) -> None:
    problem = example().problem
    scores_of(runner, problem, [replace(settings, iterations=2)])  # so that no import counts as the fit's
    started = _clocks()
    (usual,) = scores_of(runner, problem, [settings])
    one_fit = _clocks() - started
    print(f"The defaults: {usual:.2f} dB in {one_fit[0]:.0f} s, and {one_fit[1]:.0f} s of processor time", flush=True)
    for case in cases:
        start, started = corner(settings, _CORNERS[case]), _clocks()
        seen = replace(problem, reference=None) if case == "blind" else problem
        with patch.dict(PRESETS[settings.preset].defaults["mfvi"], start):
            study = deque(Search((seen,), settings, SearchSettings()).run(runner), 1)[0]
        waited, worked = (_clocks() - started) / one_fit
        print(
            f"{case}: from {start} at {study.current.score:.2f} to {study.best.values} at",
            f"{problem.score(study.result.mean):.2f} dB, in {len(study.trials)} trials, the time of {waited:.1f} fits",
            f"and the processor time of {worked:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    with runner_on(None) as chosen:
        main(chosen, Settings(sys.argv[1]), sys.argv[2:] or list(_CORNERS))
