"""Sparse-view CT beside total variation from PyProximal and ASTRA, in seconds of one core.

The rival gets every advantage: its weight is tuned on the clean image at no charge, and it is stopped as soon as it is
within 0.05 dB of the best that it ever reaches.
"""

import time
from collections.abc import Iterator

import numpy as np
import pylops
from skimage.transform import radon

import coldpost
from benchmarks.tasks import Case, cases
from benchmarks.total_variation import astra_projector, own_projector, total_variation
from coldpost.operators import Radon
from tests.support import ct_slice, with_noise

_WEIGHTS = 6e-5, 1.2e-4, 2.5e-4, 5e-4, 1e-3, 2e-3


def scans() -> Iterator[Case]:
    yield from cases("ct")
    clean, angles = ct_slice(512), np.arange(0, 180, 3)
    views = radon(clean, angles).T
    yield Case("ct", "head_512_bins_60_views", with_noise(views, 0.005 * views.max()), Radon(angles), clean, float)


def course(case: Case, projector: pylops.LinearOperator, weight: float) -> np.ndarray:
    """(2, steps): the PSNR after each step, and the seconds until then, without those of the scoring."""
    rows, started = [], time.process_time()

    def watch(image: np.ndarray) -> None:
        nonlocal started
        now = time.process_time()
        rows.append((case.psnr(image * case.operator.support(image.shape)), now - started))
        started += time.process_time() - now

    total_variation(
        projector, case.data, case.operator.classical(case.data, np.isfinite(case.data)), weight, 150, watch
    )
    return np.transpose(rows)


def ended(scores: np.ndarray, seconds: np.ndarray) -> str:
    step = np.argmax(scores > scores.max() - 0.05)
    return f"{scores.max():.2f} dB in {seconds[step]:.1f} s, {step + 1} steps"


def ours(case: Case) -> list[str]:
    cells, started = [], time.process_time()

    def note(result: coldpost.Result) -> None:
        cells.append(f"{case.psnr(result.mean):.2f} dB in {time.process_time() - started:.1f} s")

    coldpost.restore(case.data, case.operator, progress=note)
    return [cells[0], cells[-1]]


if __name__ == "__main__":
    coldpost.restore(radon(ct_slice(32), range(0, 180, 9)).T, Radon(range(0, 180, 9)))  # loads the libraries
    print(f"| Scan | First picture | `fast` | Total variation | The same on coldpost's projector |\n{'|---' * 5}|")
    for case in scans():
        cells, geometry = ours(case), (case.operator, len(case.clean))
        courses = {weight: course(case, own_projector(*geometry), weight) for weight in _WEIGHTS}
        best = max(courses, key=lambda weight: courses[weight][0].max())
        cells += ended(*course(case, astra_projector(*geometry), best)), ended(*courses[best])
        print(f"| {' | '.join([case.name, *cells])} |", flush=True)
