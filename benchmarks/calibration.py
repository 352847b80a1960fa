"""Fit the factors of `coldpost.fitting.uncertainty`, so that 90% intervals cover 90% of each group of pixels below.

The data are the benchmark's radiographs, and for limited angles the head sample, Shepp and Logan's phantom, and
Helsinki's discs against FBP of their whole scans.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy import optimize
from skimage.data import shepp_logan_phantom
from skimage.transform import radon, resize

import coldpost
from benchmarks import devices
from benchmarks.data import CONDITIONS, NAMES, clean_image, noisy_image, scan
from benchmarks.tasks import blobs_and_scratches
from coldpost.fitting import loop
from coldpost.fitting.problem import Problem
from coldpost.fitting.uncertainty import FITTED, Calibration, expected_error
from coldpost.images.image import Array, as_image
from coldpost.operators import Identity, Inpaint, Operator, Radon
from tests.support import ct_slice, with_noise


class Case(NamedTuple):
    group: str
    arguments: tuple
    """Those of `expected_error`, at the end of the fit."""
    error: Array


def fitted(group: str, data: Array, operator: Operator, clean: Array, **settings: object) -> Case:
    with patch.object(loop, "expected_error", wraps=expected_error) as stage:
        result = coldpost.restore(data, operator, **settings)
    arguments = stage.call_args.args
    return Case(group, arguments, abs(result.mean - clean) / arguments[1].data.unit)


def cases() -> Iterator[Case]:
    rng, distance = np.random.default_rng(0), np.hypot(*np.mgrid[-64:64, -64:64])
    for name, condition in zip(NAMES, 2 * list(CONDITIONS), strict=False):
        clean = clean_image(name)
        yield fitted("untrained", noisy_image(clean, condition), Identity(), clean, preset="untrained")
        missing = blobs_and_scratches(clean.shape, 0.2, rng)
        yield fitted("small holes", with_noise(clean, 0.03), Inpaint(missing), clean, iterations=1)
        small = devices.enlarged(clean, 0.5, "lanczos")
        holes = Inpaint(blobs_and_scratches(small.shape, 0.2, rng))
        yield fitted("small holes, untrained", with_noise(small, 0.03), holes, small, preset="untrained")
        for radius in 14, 36:
            for top, left in rng.integers(128, size=(3, 2)):
                part, hole = clean[top : top + 128, left : left + 128], Inpaint(distance < radius)
                yield fitted(f"a hole of radius {radius}", with_noise(part, 0.003), hole, part, iterations=1)
    yield from arcs()


def arcs() -> Iterator[Case]:
    for name in "helsinki_a", "helsinki_b":
        sinogram, operator = scan(name)
        whole = Problem.of(as_image(sinogram), operator=operator).canvas.pixels
        case = fitted("a real arc", *scan(name, slice(0, 181, 2)), whole, iterations=1)
        yield case._replace(error=np.where(whole > 0.05 * whole.max(), case.error, np.nan))
    for index, clean in enumerate([np.pad(ct_slice(88), 4), resize(shepp_logan_phantom(), (96, 96))]):
        for arc in 15, 45, 90, 120, 150:
            views = radon(clean, angles := np.linspace(0, arc, max(16, arc // 3)) + 30 * index).T
            group, operator = f"an arc {'under' if arc < 90 else 'from'} 90°", Radon(angles, len(clean) // 2)
            case = fitted(group, with_noise(views, 0.005 * views.max()), operator, clean, iterations=1)
            yield case._replace(error=np.where(clean > 0.05 * clean.max(), case.error, np.nan))


def ratios(chosen: list[Case], factors: Calibration) -> dict[str, Array]:
    """By group, each error over its 90% interval's half width. A round hole counts without its rim, which is easy."""
    groups = defaultdict(list)
    for group, arguments, error in chosen:
        ratio, depth = error / (1.645 * expected_error(*arguments, factors) + 1e-9), arguments[1].gap_depth
        groups[group].append(ratio[depth > 5 * ("radius" in group)] if depth.any() else ratio.ravel())
    return {group: (values := np.concatenate(each))[np.isfinite(values)] for group, each in groups.items()}


if __name__ == "__main__":
    chosen = list(cases())

    def misses(factors: Array) -> list[float]:
        return [np.log(np.quantile(each, 0.9)) for each in ratios(chosen, Calibration(*factors.tolist())).values()]

    best = Calibration(*optimize.least_squares(misses, FITTED, bounds=(0.5, 5), diff_step=0.02).x.round(2).tolist())
    print(best, *(f"{group}: {np.mean(each < 1):.0%}" for group, each in ratios(chosen, best).items()), sep="\n")
