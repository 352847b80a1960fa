"""What each sinogram repair, and each term of a restoration's `std`, is worth alone: `restoration_ablation [PART...]`.

The parts are `repairs` and `std`. The pictures are held out: no weight or factor was fitted to them.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from skimage.transform import radon, resize

import coldpost
from benchmarks.data import held_out_pictures, scan
from benchmarks.tasks import area_means, blobs_and_scratches
from coldpost.evaluation.metrics import coverage
from coldpost.fitting import loop, restored
from coldpost.fitting.problem import Problem
from coldpost.fitting.uncertainty import FITTED, expected_error
from coldpost.images.image import Array, as_image
from coldpost.notices import codes
from coldpost.operators import Downsample, Inpaint, Operator, Radon
from coldpost.operators.picture import PictureOperator
from coldpost.operators.projection import field_of_view
from tests.support import hardened, rms, textured, with_noise

SIDE, ANGLES = 128, np.arange(0, 180, 3.0)
_ACROSS = np.linspace(-1, 1, SIDE)


def pictures(kind: str, count: int, side: int = SIDE) -> list[Array]:
    chosen = [pixels for each, pixels in held_out_pictures() if each == kind]
    return [resize(chosen[index], (side, side)) for index in np.linspace(0, len(chosen) - 1, count).astype(int)]


def slices(count: int, side: int = SIDE) -> Iterator[Array]:
    """With air around them, and line integrals of up to 2."""
    for picture in pictures("ct", count, side * 3 // 4):
        image = np.pad(picture * field_of_view(len(picture)), side // 8)
        yield 2 * image / radon(image, ANGLES).max()


def _set(views: Array, where: object, values: object) -> Array:
    views = views.copy()
    views[where] = values
    return views


class Fault(NamedTuple):
    repair: str
    name: str
    spoil: Callable[[Array], Array]
    bins: int = SIDE


FAULTS = [
    Fault("logarithm", "A transmission", lambda views: np.exp(-views)),
    Fault("beam", "Counts, 15% fewer at the ends", lambda views: 4e4 * (1 - 0.15 * _ACROSS**2) * np.exp(-views)),
    Fault("sign", "No minus", np.negative),
    Fault("blank-views", "A flat among the views", lambda views: _set(views, 7, with_noise(0 * _ACROSS, 0.005))),
    Fault("dead-bins", "One bin at zero", lambda views: _set(views, np.s_[:, 50], 0)),
    Fault("wild-values", "Three zingers", lambda views: _set(views, ([5, 20, 41], [44, 70, 81]), -1)),
    Fault("drift", "A beam that fades by 5%", lambda views: views + np.linspace(0, 0.05, len(views))[:, None]),
    Fault("rings", "Gains that vary by 1%", lambda views: views + with_noise(0 * views[0], 0.01, 1)),
    Fault("rings", "By 3%, on 384 bins", lambda views: views + with_noise(0 * views[0], 0.03, 1), 384),
    Fault("slope", "Air that slopes by 5%", lambda views: views + 0.025 * _ACROSS),
    Fault("slope", "By 10%", lambda views: views + 0.05 * _ACROSS),
    Fault("air", "A flat that is 3% too bright", lambda views: views + 0.03),
]


def errors(bins: int, spoil: Callable[[Array], Array], *skip: str) -> Array:
    """On two slices."""
    operator, cleans = Radon(ANGLES, bins // 2, skip=skip), list(slices(2, bins))
    scans = (spoil(with_noise(radon(clean, ANGLES).T, 0.005)) for clean in cleans)
    results = (coldpost.restore(views, operator, iterations=1) for views in scans)
    return np.array([rms(result.mean - clean) for result, clean in zip(results, cleans, strict=True)])


def repairs() -> None:
    sound = {bins: errors(bins, np.copy) for bins in {fault.bins for fault in FAULTS}}
    real = (scan(name) for name in ("synchrotron", "neutron_counts", "dendrite", "walnut", "helsinki_a", "helsinki_b"))
    made = [codes(Problem.of(as_image(views), operator=operator).image.notices) for views, operator in real]
    print(f"| Repair | Fault | Error with it | Without | Real scans that get it, of {len(made)} |\n{'|---' * 5}|")
    for repair, name, spoil, bins in FAULTS:
        cells = " | ".join(f"{np.mean(errors(bins, spoil, *skip) / sound[bins]):.2f}" for skip in ((), (repair,)))
        print(f"| `{repair}` | {name} | {cells} | {sum(f'repair-{repair}' in each for each in made)} |", flush=True)


class Fit(NamedTuple):
    group: str
    arguments: tuple
    """Those of `expected_error`, at the end of the fit."""
    clean: Array
    where: Array


def fits() -> Iterator[Fit]:
    def fit(group: str, data: Array, operator: Operator, clean: Array, where: Array, **settings: object) -> Fit:
        with patch.object(loop, "expected_error", wraps=expected_error) as stage:
            coldpost.restore(data, operator, **settings or {"iterations": 1})
        return Fit(group, stage.call_args.args, clean, where)

    rng, distance, everywhere = (
        np.random.default_rng(5),
        np.hypot(*np.mgrid[-64:64, -64:64]),
        np.ones((SIDE,) * 2, bool),
    )
    for index, clean in enumerate([*pictures("radiographs", 6), *pictures("ct", 2), *pictures("mr", 2)]):
        holes, noisy = blobs_and_scratches(clean.shape, 0.2, rng), with_noise(clean, 0.02, index)
        yield (small := fit("small holes", noisy, Inpaint(holes), clean, holes))
        yield small._replace(group="between holes", where=~holes)
        for radius in 14, 36:
            yield fit(f"a hole of radius {radius}", noisy, Inpaint(distance < radius), clean, distance < radius)
        if index % 3 == 0:
            rough, deviation = textured(clean, index)
            yield fit("texture", with_noise(rough, deviation), Inpaint(holes), rough, ~holes)
            yield fit("row noise", noisy + rng.normal(0, 0.02, (SIDE, 1)), Inpaint(holes), clean, ~holes)
            data = with_noise(area_means(clean, 2), 0.01)
            yield fit("enlarged, untrained", data, Downsample(2), clean, everywhere, preset="untrained")
    for index, clean in enumerate(slices(3)):
        inside, views = clean > 0.05 * clean.max(), radon(clean, ANGLES).T
        moved = _set(views, np.s_[30:], radon(np.roll(clean, 1, 0), ANGLES[30:]).T)
        for group, data in ("hardened", hardened(views, 0.05)), ("moved", moved):
            yield fit(group, with_noise(data, 0.005), Radon(ANGLES), clean, inside)
        yield fit(
            "few views, untrained", with_noise(views[::2], 0.005), Radon(ANGLES[::2]), clean, inside, preset="untrained"
        )
        for arc in 45, 90, 150:
            data = with_noise(radon(clean, angles := np.arange(0, arc, 2.5) + 40 * index).T, 0.005)
            yield fit(f"an arc of {arc}°", data, Radon(angles, SIDE // 2), clean, inside)


def _factors(**changes: float) -> AbstractContextManager[object]:
    return patch.object(expected_error, "__defaults__", (FITTED._replace(**changes),))


WITHOUT: dict[str, AbstractContextManager[object]] = {
    "The detail around a gap": _factors(gap_narrow=0, gap_wide=0),
    "Its rise with the width": _factors(gap_wide=FITTED.gap_narrow),
    "What a wedge could hide": _factors(wedge_open=0),
    "What was drawn in a wedge": _factors(wedge_drawn=0),
    "A measured pixel's bound": patch("coldpost.operators.inpaint._MaskInversion.most_error", np.inf),
    "The misfit's factor": patch.object(restored, "_MOST_MISFIT", np.inf),
    "Beam hardening": patch("coldpost.operators.radon.hardening", lambda *_: None),
    "Stripes and doubtful noise": patch.object(PictureOperator, "keeps_values", False),
}


def judged(chosen: list[Fit], change: AbstractContextManager[object]) -> dict[str, Array]:
    """By group: the 90% intervals' score, which adds to their width 20 times what they miss by, and their coverage."""
    groups = defaultdict(list)
    with change:
        for group, (estimate, inversion, prior), clean, where in chosen:
            found = restored.report_restored(inversion, False, estimate, expected_error(estimate, inversion, prior))
            error, std = abs(found.mean - clean)[where], found.std[where]
            score = np.mean(2 * 1.645 * std + 20 * np.maximum(error - 1.645 * std, 0))
            groups[group].append((np.log(score), coverage(std, error)))
    return {group: np.mean(each, 0) for group, each in groups.items()}


def terms(chosen: list[Fit]) -> None:
    whole = judged(chosen, nullcontext())
    print(*(f"{group}: {covered:.0%}" for group, (_, covered) in whole.items()), sep="\n")
    print(f"| Without | Most changed | Score | Coverage | Coverage with it |\n{'|---' * 5}|")
    for name, change in WITHOUT.items():
        table = judged(chosen, change)
        rises = {group: table[group] - whole[group] for group in whole}
        most = max(rises, key=lambda group: abs(rises[group]).sum())
        covered = f"{table[most][1]:.0%} | {whole[most][1]:.0%}"
        print(f"| {name} | {most.capitalize()} | {np.exp(rises[most][0]):.2f} | {covered} |")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["repairs", "std"]:
        repairs() if part == "repairs" else terms(list(fits()))
