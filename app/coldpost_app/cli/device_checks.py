"""Small fits that between them use every preset, method and operator, to tell whether a device computes rightly."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from coldpost.caching import cached_property
from coldpost.errors import RunError
from coldpost.fitting.devices import Lane
from coldpost.fitting.posterior import fit
from coldpost.fitting.presets import PRESETS
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Result
from coldpost.images.files import read_sample
from coldpost.images.image import Image, as_image
from coldpost.operators import Downsample, FanBeam, Identity, Inpaint, Linear, Operator, Radon
from coldpost.settings import METHODS, Settings

CPU = torch.device("cpu")
_SIDE, _NOISE = 32, 0.05
_STEPS = 8  # on a GPU, the later ones are replayed from a graph
_MOST_ROUNDING = 1e-4  # of a map's largest value
# Devices draw different random numbers. So fits may differ by a few times what two seeds' do, and a bit of their error.
_SEED_GAPS, _ERROR_SHARE = 3, 0.1


def checks_of(devices: list[torch.device]) -> dict[str, Callable[[], str]]:
    """The checks of a device, by name. Each returns its details or raises."""
    denoising, *restorations = _operators()
    cases = [_Case(denoising, Settings(preset)) for preset in PRESETS]
    cases += [_Case(denoising, Settings(method=method)) for method in METHODS if method != Settings().method]
    cases += [_Case(operator, Settings(preset)) for operator in restorations for preset in ("fast", "untrained")]
    cases.append(_Case(restorations[0], Settings("best")))
    checks: dict[str, Callable[[], str]] = {}
    for device in devices:
        checks |= {f"{type(each).__name__} on {device}": partial(_check_map, each, device) for each in restorations}
        checks |= {f"Fit on {device}: {case.name}": partial(case.check, device) for case in cases}
        checks[f"Speed of {device}"] = partial(_speed, device)
    return checks


def _operators() -> list[Operator]:
    blur = torch.ones(_SIDE, _SIDE).tril(1).triu(-1) / 3  # on the CPU, as a user's tensors are unless they are moved
    return [
        Identity(),
        Inpaint(np.eye(_SIDE)),
        Downsample(2, 0.7),
        Radon(range(0, 180, 9), _SIDE / 2 - 0.3),
        FanBeam(range(0, 360, 18), 100, 200, 1),
        Linear(lambda image: blur @ image @ blur, (_SIDE, _SIDE)),
    ]


def _phantom() -> Image:
    """A disc within a disc. A real picture as small as this would be all detail, with nothing to improve."""
    rows, columns = np.indices((_SIDE, _SIDE)) / _SIDE
    return as_image(
        0.5 * (np.hypot(rows - 0.5, columns - 0.5) < 0.4) + 0.5 * (np.hypot(rows - 0.4, columns - 0.6) < 0.15)
    )


def _check_map(operator: Operator, device: torch.device) -> str:
    """The operator and its adjoint use no random numbers, so devices may differ by rounding alone."""
    generator = torch.Generator().manual_seed(0)
    image = torch.rand(_SIDE, _SIDE, generator=generator)
    data = torch.rand(operator(image).shape, generator=generator)
    with Lane(device).active():
        found = operator(image.to(device)).cpu(), operator.adjoint(data.to(device)).cpu()
    with Lane(CPU).active():
        expected = operator(image), operator.adjoint(data)
    errors = [(one - other).abs().max() / other.abs().max() for one, other in zip(found, expected, strict=True)]
    errors.append(((found[0] * data).sum() / (found[1] * image).sum() - 1).abs())
    if not (error := float(torch.stack(errors).max())) < _MOST_ROUNDING:
        raise RunError(f"It or its adjoint is off by {error:.1e}.")
    return f"with its adjoint, exact to {max(error, 1e-7):.0e}"


def _speed(device: torch.device) -> str:
    problem, started = Problem.simulated(read_sample("chest").shrunk(128), _NOISE), time.perf_counter()
    *_, result = fit(problem, Settings(iterations=4 * _STEPS), device)
    return f"{result.progress.step / (time.perf_counter() - started):.1f} steps a second, of the fast preset"


@dataclass
class _Case:
    operator: Operator
    settings: Settings

    @property
    def name(self) -> str:
        return f"{self.settings.preset}, {self.settings.method}, {type(self.operator).__name__}"

    @cached_property
    def problem(self) -> Problem:
        return Problem.simulated(_phantom(), _NOISE, operator=self.operator)

    def check(self, device: torch.device) -> str:
        result = self._on_cpu if device == CPU else self._fit(device)
        details = f"{_STEPS} steps"
        if PRESETS[self.settings.preset].prior.learnt:  # the others need many more to improve anything
            before = self.problem.score(self.problem.canvas.pixels)
            details += f", {before:.2f} → {result.score:.2f} dB"
            if not result.score > before:
                raise RunError(f"It did not improve the image: {details}.")
        if device == CPU:
            return details
        share = _distance(result, self._on_cpu) / self._allowance
        details += f", off the CPU's result by {share:.0%} of what chance allows"
        if not share < 1:
            raise RunError(f"It disagrees with the CPU: {details}.")
        return details

    def _fit(self, device: torch.device, seed: int = 0) -> Result:
        *_, result = fit(self.problem, replace(self.settings, iterations=_STEPS, seed=seed), device)
        return result

    @cached_property
    def _on_cpu(self) -> Result:
        return self._fit(CPU)

    @cached_property
    def _allowance(self) -> float:
        error = float(np.linalg.norm(self._on_cpu.mean - _phantom().pixels))
        return _SEED_GAPS * _distance(self._fit(CPU, seed=1), self._on_cpu) + _ERROR_SHARE * error


def _distance(one: Result, other: Result) -> float:
    return float(np.linalg.norm([one.mean - other.mean, one.std - other.std]))
