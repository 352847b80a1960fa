"""All that a user has chosen, as one immutable value. Controls show it, and a run stores it."""

from dataclasses import dataclass, field, replace
from typing import Literal

from coldpost.caching import cached_property
from coldpost.errors import SettingsError
from coldpost.evaluation.comparison import Comparison
from coldpost.evaluation.others import Other
from coldpost.fitting.learnt_prior import LearntPrior
from coldpost.fitting.presets import resolve, search_box
from coldpost.fitting.problem import Problem
from coldpost.images.image import MIN_SIDE, Region
from coldpost.jobs.saved_priors import NamedPrior, key_of
from coldpost.jobs.series_work import SeriesDenoising
from coldpost.jobs.work import Denoising, Work
from coldpost.settings import METHODS, SearchSettings, Settings
from coldpost.tuning.region import telling_region
from coldpost.tuning.search import Search
from coldpost_app.state.file import File
from coldpost_app.state.source import Source
from coldpost_app.state.task import Task
from coldpost_app.wording import number

_PRESETS = {"deep image prior": ("mini", "paper"), "untrained": ("untrained",), "pre-trained": ("fast", "best")}
"""Of each prior, from the usual one on."""
ONE_SLICE = "This task takes one slice at a time; only “Denoise” takes a whole series."


def _prior_of(settings: Settings) -> str:
    return next(prior for prior, presets in _PRESETS.items() if settings.preset in presets)


@dataclass(frozen=True)
class Lineup:
    """What a comparison holds: the one of `methods`, `pairs` and `presets` that `vary` names."""

    vary: Literal["methods", "pairs", "presets"] = "methods"
    methods: tuple[str, ...] = METHODS
    pairs: tuple[str, ...] = ()
    """Each is "T,σ" for MFVI, or the name of a method."""
    presets: tuple[str, ...] = ("untrained", "fast")
    seeds: int = 3

    @classmethod
    def of(cls, comparison: Comparison) -> "Lineup":
        variants, seeds = comparison.variants, comparison.seeds
        presets, methods = tuple(each.preset for each in variants), tuple(each.method for each in variants)
        if len(set(presets)) > 1:
            return cls("presets", presets=tuple(dict.fromkeys(presets)), seeds=seeds)
        if len(set(methods)) == len(methods):
            return cls("methods", methods, seeds=seeds)
        pairs = (
            f"{number(each.temperature)},{number(each.prior_scale)}" if each.method == "mfvi" else each.method
            for each in variants
        )
        return cls("pairs", pairs=tuple(pairs), seeds=seeds)


@dataclass(frozen=True, eq=False)
class Setup:
    source: Source
    region: Region | None = None
    settings: Settings = field(default_factory=lambda: resolve(Settings()))
    """Always resolved, so that the page shows the very values that run."""
    set_aside: tuple[Settings, ...] = ()
    """What was last set for each other preset and method. It comes back with them."""
    prior_is_chosen: bool = False
    """Until the user has chosen, an upload or a restoration takes the pre-trained prior."""
    search: SearchSettings = field(default_factory=SearchSettings)
    box: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The ranges to search, where they are not the preset's."""
    lineup: Lineup = field(default_factory=Lineup)
    learnt: NamedPrior | None = None
    """It stays while another prior or task is chosen."""

    @classmethod
    def of_work(cls, work: Work) -> "Setup":
        """The setup of work that no page has set up, such as a command's."""
        problem = work.problems[0]
        if work.kind == "learn":  # one of its tiles
            return cls(Source.of_problem(problem))
        prior = work.prior if isinstance(work, SeriesDenoising) else problem.prior
        learnt = NamedPrior("From the command line", prior) if prior else None
        setup = cls(Source.of_problem(problem), problem.region, replace(work.settings, earlier=()), learnt=learnt)
        if isinstance(work, Comparison):
            # The sidebar ends on the most usual one, from which a user would go on.
            usual = resolve(Settings(work.settings.preset), problem)
            for variant in sorted(work.variants, key=lambda each: (each.method == usual.method, each == usual)):
                setup = setup.with_settings(variant)
            return replace(setup, lineup=Lineup.of(work))
        return replace(setup, search=work.search, box=work.box or {}) if isinstance(work, Search) else setup

    @property
    def problem(self) -> Problem:
        is_tried = self.in_use and not self.source.file.is_blank
        return self.typical_problem if is_tried else replace(self.source.problem, region=self.region)

    @cached_property
    def typical_problem(self) -> Problem:
        """That which stands for the series, under any learnt prior."""
        return self.source.typical.problem_in(self.region, self._learnt_prior)

    @property
    def in_use(self) -> NamedPrior | None:
        """`learnt`, which goes with denoising under the pre-trained prior alone."""
        return self.learnt if self.prior == "pre-trained" and not self.source.task.restores else None

    @property
    def prior_key(self) -> str:
        return key_of(self.in_use.prior) if self.in_use else ""

    @property
    def _learnt_prior(self) -> LearntPrior | None:
        return self.in_use.prior if self.in_use else None

    def work(self, kind: str) -> Work:
        source = self.source.typical if kind == "series" else self.source
        if source.obstacle:
            raise SettingsError(source.obstacle)
        if source.mode == "reference" and source.reference is None:
            raise SettingsError("Upload the clean reference, or choose “Its own” noise.")
        if source.noise_from == "flat" and source.flat is None:
            raise SettingsError("Draw the flat region on the input, or measure the noise in “The whole image”.")
        if source.noise_from == "repeat" and source.repeat is None:
            raise SettingsError("Upload the repeat exposure, or measure the noise in “The whole image”.")
        if kind == "series" and (series := source.series) and (whole := source.file.series):
            if source.task.restores:
                raise SettingsError(ONE_SLICE)
            if source.mode != "own":
                raise SettingsError("A series is denoised with “Its own” noise; choose that first.")
            problem, prior = self.typical_problem, self._learnt_prior
            return SeriesDenoising(series, whole.digest, source.file.index, problem, self.settings, prior)
        if kind == "compare":
            return Comparison(self.problem, self.variants, self.lineup.seeds, self.others)
        if kind == "tune":
            box = {name: ends for name, ends in self.box.items() if name in search_box(self.settings)}
            return Search((self.problem,), self.settings, self.search, box)
        return Denoising(self.problem, self.settings)

    @property
    def others(self) -> tuple[Other, ...]:
        return (other,) if (other := self.source.other_result) else ()

    @property
    def variants(self) -> tuple[Settings, ...]:
        lineup, preset = self.lineup, self.settings.preset
        if lineup.vary == "presets":
            return tuple(self.settings_for(each, self.settings.method) for each in lineup.presets)

        def variant(entry: str) -> Settings:
            if entry in METHODS:
                return self.settings_for(preset, entry)
            temperature, prior_scale = map(float, entry.split(","))
            return replace(self.settings_for(preset, "mfvi"), temperature=temperature, prior_scale=prior_scale)

        return tuple(map(variant, lineup.methods if lineup.vary == "methods" else lineup.pairs))

    def settings_for(self, preset: str, method: str) -> Settings:
        """What was last set for them, or else their defaults. A preset's methods share its iterations."""
        now = self.settings
        of_preset = [each for each in (now, *self.set_aside) if each.preset == preset]
        own = next((each for each in of_preset if each.method == method), Settings(preset, method))
        iterations = of_preset[0].iterations if of_preset else None
        own = replace(own, iterations=iterations, seed=now.seed, defects=now.defects, neighbours=now.neighbours)
        return resolve(own, self.source.task)

    def with_settings(self, settings: Settings) -> "Setup":
        others = (
            each
            for each in (self.settings, *self.set_aside)
            if (each.preset, each.method) != (settings.preset, settings.method)
        )
        return replace(self, settings=resolve(replace(settings, earlier=())), set_aside=tuple(others))

    @property
    def prior(self) -> str:
        return _prior_of(self.settings)

    def with_prior(self, prior: str) -> "Setup":
        """Switch to a prior, in the preset that it was last used with, or else in its usual one.

        A deep image prior draws every pixel in every step, so it gets a region of a large image.
        """
        used = (each.preset for each in (self.settings, *self.set_aside) if _prior_of(each) == prior)
        setup = self.with_settings(self.settings_for(next(used, _PRESETS[prior][0]), self.settings.method))
        if prior != "deep image prior" or self.region or self.source.obstacle:
            return setup
        return replace(setup, region=telling_region(self.problem))

    def with_learnt(self, learnt: NamedPrior | None) -> "Setup":
        """Switch to a learnt prior, and to the task and the prior that it goes with."""
        if learnt is None:
            return replace(self, learnt=None)
        setup = self.with_task(replace(self.source.task, kind="denoise")) if self.source.task.restores else self
        return replace(setup.with_prior("pre-trained"), learnt=learnt, prior_is_chosen=True)

    def with_best_prior(self) -> "Setup":
        return self.with_prior(self.prior if self.prior_is_chosen else "pre-trained")

    def with_slices_of(self, work: Work) -> "Setup":
        """Take the slices from a series' work, if the setup lacks them, as a command's does."""
        if not isinstance(work, SeriesDenoising) or self.source.file.series:
            return self
        series, kept = replace(work.series, size=None), self.source.file
        index = kept.index if kept.unstored else work.index
        file = File(series[index], (series,), 0, index, kept.left_out, max(kept.unstored + 1 - len(series), 0))
        return replace(self, source=replace(self.source, upload=file, size=work.series.size))

    def with_source(self, source: Source) -> "Setup":
        """Switch to another image. The region is dropped, and the kind of task stays."""
        task = self.source.task
        return replace(self, source=source.for_task(task.for_another_image()) if task.restores else source, region=None)

    def with_task(self, task: Task) -> "Setup":
        """Hyperparameters that were at the defaults of the last task take those of this one."""

        def moved(settings: Settings) -> Settings:
            unset = Settings.of(vars(settings) | dict.fromkeys(search_box(settings)))
            return resolve(unset, task) if resolve(unset, self.source.task) == settings else settings

        settings, *others = map(moved, (self.settings, *self.set_aside))
        setup = replace(self, source=self.source.for_task(task), settings=settings, set_aside=tuple(others))
        if not task.restores:
            return setup
        setup = setup.with_prior("untrained") if setup.prior == "deep image prior" else setup
        return replace(setup, region=None).with_best_prior()

    def at_size(self, size: int | None) -> "Setup":
        """Change the working size. Regions keep their place in the picture, unless they become too small."""
        source = replace(self.source, size=size)
        before, after = self.source.image.pixels.shape, source.image.pixels.shape

        def scaled(region: Region | None) -> Region | None:
            if region is None:
                return None
            (top, bottom), (left, right) = (
                (round(span.start * new / old), round(span.stop * new / old))
                for span, old, new in zip(region.slices, before, after, strict=True)
            )
            return (
                Region(top, left, bottom - top, right - left) if min(bottom - top, right - left) >= MIN_SIDE else None
            )

        return replace(self, source=replace(source, flat=scaled(source.flat)), region=scaled(self.region))

    def prepared(self) -> "Setup":
        _ = self.source.prepared(), self.typical_problem, self.prior_key
        return self
