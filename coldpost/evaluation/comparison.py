"""Several methods or settings on one image with a clean reference, over several seeds."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, count
from statistics import fmean, stdev
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from coldpost.errors import SettingsError
from coldpost.evaluation import metrics
from coldpost.evaluation.others import Other
from coldpost.evaluation.peers import peers_of
from coldpost.figures.cell import sentences_html, table_html
from coldpost.fitting.batch import other_seed, run_all
from coldpost.fitting.checkpoint import Checkpoint
from coldpost.fitting.presets import label_of, resolve, search_box
from coldpost.fitting.problem import Problem
from coldpost.fitting.result import Progress, Result
from coldpost.fitting.runner import Fit, Runner
from coldpost.fitting.saved import as_saved
from coldpost.fitting.scores import Psnr, psnr
from coldpost.images.files import read_sample
from coldpost.images.image import Array
from coldpost.notices import Notice
from coldpost.settings import METHODS, SEEDS, Settings

MOST_VARIANTS = 8
EXAMPLE_SAMPLE, EXAMPLE_SIZE, EXAMPLE_NOISE = "chest", 256, 0.1


@dataclass(frozen=True)
class Scores:
    """A plain denoiser has no uncertainty, and so only the first two."""

    psnr: float
    ssim: float
    calibration: metrics.CalibrationDiagram | None = None
    """The total variance against the noisy image's error, both scaled to a range of 1, as in the paper.

    A restoration has no noisy image on its grid, so there it is of `std` against the clean one.
    """
    coverage: float | None = None
    """The share of the clean image's pixels that lie in the 90% intervals of `std`."""
    ranking: float | None = None


@dataclass(frozen=True)
class Entry:
    """One variant with one seed."""

    label: str
    settings: Settings
    progress: Progress | None = None
    scores: Scores | None = None
    diverged: bool = False
    result: Result | None = field(default=None, repr=False)
    """Kept for each variant's first seed."""

    @property
    def done(self) -> bool:
        return self.diverged or self.scores is not None

    @property
    def measures(self) -> dict[str, float]:
        """The fit's figures by name; empty until it has finished."""
        return {} if self.scores is None or self.progress is None else _measures(self.scores, max(self.progress.scores))


class Spread(NamedTuple):
    """The mean and standard deviation of one measure over seeds. One seed gives no standard deviation."""

    mean: float
    deviation: float | None


@dataclass(frozen=True)
class Table:
    entries: tuple[Entry, ...]
    peers: dict[str, Scores]
    """The scores of the plain methods, and then of the `others` that have a result."""
    others: tuple[Other, ...] = ()

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """The warnings of the `others` and of each variant's first seed. One that not all share names its variants."""
        results = {entry.label: entry.result for entry in self.entries if entry.result}
        concerned = {
            warning: [label for label, other in results.items() if warning in other.warnings]
            for result in results.values()
            for warning in result.warnings
        }
        return tuple(warning for other in self.others for warning in other.warnings) + tuple(
            warning if len(labels) == len(results) else warning.about(", ".join(labels))
            for warning, labels in concerned.items()
        )

    def by_variant(self) -> dict[str, list[Entry]]:
        labels = dict.fromkeys(entry.label for entry in self.entries)
        return {label: [entry for entry in self.entries if entry.label == label] for label in labels}

    def summary(self) -> dict[str, dict[str, Spread]]:
        """Each method's final_psnr and ssim, and for coldpost's own also best_psnr, uce, coverage and ranking."""
        seeds = {
            label: [each.measures for each in entries if each.scores] for label, entries in self.by_variant().items()
        }
        seeds |= {label: [_measures(scores)] for label, scores in self.peers.items()}
        seeds |= {other.name: [] for other in self.others if other.pixels is None}
        return {label: _spreads(measures) for label, measures in seeds.items()}

    def with_others(self, problem: Problem, others: Iterable[Other]) -> "Table":
        """Replace its other methods' results, which cover all of `problem`. A name that is taken gets a number."""
        earlier = {other.name for other in self.others}
        table = Table(self.entries, {name: scores for name, scores in self.peers.items() if name not in earlier})
        for other in others:
            names, taken = chain([other.name], (f"{other.name} ({number})" for number in count(2))), table.summary()
            other = replace(other.cropped(problem.region), name=next(name for name in names if name not in taken))
            scores = {} if other.pixels is None else {other.name: assess(problem.cropped, other)}
            table = Table(table.entries, table.peers | scores, (*table.others, other))
        return table

    def _repr_html_(self) -> str:
        summary = self.summary()
        columns = list(dict.fromkeys(name for spreads in summary.values() for name in spreads))
        body = [[label, *(_written(spreads.get(name)) for name in columns)] for label, spreads in summary.items()]
        return table_html(["", *columns], body) + sentences_html([], self.warnings)


@dataclass(frozen=True)
class Comparison:
    problem: Problem
    variants: tuple[Settings, ...]
    seeds: int
    others: tuple[Other, ...] = ()
    request: tuple[object, ...] = field(init=False, repr=False, compare=False)

    kind: ClassVar[str] = "compare"
    outcome_type: ClassVar[type[Any]] = Table
    streams: ClassVar[bool] = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "request", (self.seeds, *self.variants, *self.others))
        object.__setattr__(self, "variants", tuple(resolve(each, self.problem) for each in self.variants))
        SEEDS.check("seeds", self.seeds)
        if self.problem.reference is None:
            raise SettingsError("A comparison needs a clean image: simulate the noise, or give a reference.")
        if not (self.variants or self.others) or not len(self.variants) == len(set(self.labels)) <= MOST_VARIANTS:
            raise SettingsError(f"Choose from 1 to {MOST_VARIANTS} different variants to compare.")

    @property
    def labels(self) -> list[str]:
        """Each variant's method and hyperparameters, and whatever else sets it apart."""
        presets, labels = {variant.preset for variant in self.variants}, []
        for variant in self.variants:
            alike = [other for other in self.variants if other.preset == variant.preset]
            label = label_of(variant) if len(presets) == 1 else f"{variant.preset}: {label_of(variant)}"
            for name in sorted(Settings.specs().keys() - {"preset", "method", *search_box(variant)}):
                values = {getattr(other, name) for other in alike} - {None}
                if len(values) > 1 and (value := getattr(variant, name)) is not None:
                    label += f" {name}={value}"
            labels.append(label)
        return labels

    @property
    def problems(self) -> tuple[Problem, ...]:
        return (self.problem,)

    @property
    def settings(self) -> Settings:
        return self.variants[0]

    @property
    def fits(self) -> list[tuple[Problem, Settings]]:
        return [(self.problem, variant) for variant in self.variants] * self.seeds

    def on(self, problems: tuple[Problem, ...]) -> Self:
        return replace(self, problem=problems[0])

    def fraction(self, table: Table) -> float:
        return fmean(1 if entry.done else entry.progress.fraction if entry.progress else 0 for entry in table.entries)

    def milestones(self, table: Table) -> int:
        return sum(entry.done for entry in table.entries)

    def summary(self, table: Table) -> str:
        fits = f"{self.milestones(table)} of {len(table.entries)} fits, {len(table.by_variant())} variants"
        return ", beside ".join([fits, *(other.name for other in self.others)])

    def run(self, runner: Runner, table: Table | None = None, checkpoint: Checkpoint | None = None) -> Iterator[Table]:
        """Yield the table whenever it changes. Given an earlier `table`, run only what it lacks."""
        problem = self.problem.cropped
        table = table or Table(
            tuple(
                Entry(label, other_seed(variant, repeat))
                for repeat in range(self.seeds)
                for label, variant in zip(self.labels, self.variants, strict=True)
            ),
            {name: assess(problem, estimate) for name, estimate in peers_of(problem).items()},
        )
        table = table.with_others(self.problem, self.others)
        yield table
        entries = list(table.entries)
        fits = {index: Fit(problem, entry.settings) for index, entry in enumerate(entries) if not entry.done}
        for index, event in run_all(runner, fits):
            if isinstance(event, Result):
                kept = event if index < len(self.variants) else None
                entries[index] = replace(
                    entries[index], progress=event.progress, scores=assess(problem, event), result=kept
                )
            else:
                entries[index] = replace(
                    entries[index], progress=event or entries[index].progress, diverged=event is None
                )
            yield replace(table, entries=tuple(entries))


def method_variants(settings: Settings, methods: Iterable[str]) -> list[Settings]:
    """`settings` for each method. Each reads its own hyperparameters from them."""
    return [replace(settings, method=method) for method in methods]


def variant_of(choice: str | Mapping[str, Any] | Settings, shared: Settings) -> Settings:
    """A method's name, or settings by name, with the rest from `shared`; or whole settings, as they are."""
    if isinstance(choice, Settings):
        return choice
    if not isinstance(choice, str | Mapping):
        raise SettingsError(
            f"A variant is a method's name, a dict of settings, a function or an array, not {choice!r}."
        )
    return Settings.of(asdict(shared) | ({"method": choice} if isinstance(choice, str) else dict(choice)))


def example() -> Comparison:
    """The paper's experiment in small: its four methods on a deep image prior, and ordinary Bayes, where T is 1/N."""
    problem = Problem.simulated(read_sample(EXAMPLE_SAMPLE).shrunk(EXAMPLE_SIZE), EXAMPLE_NOISE)
    bayes = Settings("mini", temperature=float(f"{1 / problem.image.pixels.size:.2g}"))
    return Comparison(problem, (*method_variants(Settings("mini"), METHODS), bayes), seeds=1)


def assess(problem: Problem, outcome: Result | Array | Other) -> Scores:
    """Score against the reference: a result or an estimate as its file would hold it, and another's as it is."""
    clean = problem.reference
    assert clean is not None
    if isinstance(outcome, Other):
        estimate = np.asarray(outcome.pixels, float)
    else:
        estimate = as_saved(outcome.mean if isinstance(outcome, Result) else outcome, problem.image, problem.operator)
    black, where = clean.limits[0], Psnr(problem.inversion, clean).where
    scores = Scores(
        psnr(estimate[where], clean.pixels[where], clean.span),
        metrics.ssim(estimate - black, clean.pixels.astype(float) - black, clean.span, where),
    )
    if not isinstance(outcome, Result):
        return scores
    std, error = outcome.std[where], (estimate - clean.pixels)[where]
    spread, misses = (
        (std, error) if problem.restores else (outcome.total[where], (estimate - problem.image.pixels)[where])
    )
    return replace(
        scores,
        calibration=metrics.calibration((spread / clean.span) ** 2, misses / clean.span),
        coverage=metrics.coverage(std, error),
        ranking=metrics.error_ranking(std, error),
    )


def _measures(scores: Scores, best_psnr: float | None = None) -> dict[str, float]:
    measures = {
        "final_psnr": scores.psnr,
        "best_psnr": best_psnr,
        "ssim": scores.ssim,
        "uce": scores.calibration.uce if scores.calibration else None,
        "coverage": scores.coverage,
        "ranking": scores.ranking,
    }
    return {name: value for name, value in measures.items() if value is not None}


def _written(spread: Spread | None) -> str:
    if spread is None:
        return ""
    return f"{spread.mean:.4g}" + ("" if spread.deviation is None else f" ± {spread.deviation:.2g}")


def _spreads(seeds: list[dict[str, float]]) -> dict[str, Spread]:
    columns = {name: [seed[name] for seed in seeds] for name in (seeds[0] if seeds else ())}
    return {name: Spread(fmean(each), stdev(each) if len(each) > 1 else None) for name, each in columns.items()}
