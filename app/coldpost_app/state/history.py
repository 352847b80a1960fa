"""The runs that a page has started or opened. Each shows only beside the input that it came from."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from coldpost.errors import RunError
from coldpost.evaluation.comparison import Comparison, Table
from coldpost.fitting.presets import label_of, search_box
from coldpost.fitting.result import Progress, Result
from coldpost.jobs.job import Job
from coldpost.jobs.run import Run
from coldpost.jobs.series_result import SeriesResult
from coldpost.jobs.service import Service
from coldpost.jobs.work import Denoising, Work
from coldpost.settings import Settings
from coldpost_app.state.fields import LEARNT_PRIOR, describe
from coldpost_app.state.file import File
from coldpost_app.state.setup import Setup

MOST_CURVES = 8  # as many as there are colours
_MOST_HELD_PIXELS = 2**25  # of the results on other slices, at 20 bytes each


@dataclass(frozen=True)
class Card:
    """What a page remembers of a run after it has let go of its pictures."""

    run_id: str
    kind: str
    number: int
    """The run's number among the page's runs of this kind, from 1."""
    input_key: str
    yardstick: str
    """A key that is equal for runs whose scores can be compared."""
    settings: Settings
    shown: dict[str, str]
    """The setup as the page showed it, by label."""
    progress: Progress | None = None
    upload_key: str = ""
    """A key that is equal for runs on the slices of one upload."""
    prior_key: str = ""
    """Of the learnt prior that was asked for. Two may have had one name."""

    def is_of(self, setup: Setup) -> bool:
        return self.input_key in (setup.source.input_key, setup.source.series_key)

    def is_scored_like(self, setup: Setup) -> bool:
        return self.yardstick == _yardstick(setup)


@dataclass(frozen=True)
class Bookmark:
    """What a run stores of its page."""

    setup: Setup
    earlier: tuple[Card, ...] = ()

    def storable(self) -> "Bookmark":
        return replace(self, setup=replace(self.setup, source=self.setup.source.with_files(File.storable)))


class Denoised(NamedTuple):
    card: Card
    run: Run[Result]
    result: Result

    def at(self, strength: float) -> Result:
        """Weakened, and scored as it then is."""
        return self.result.blended(strength, self.run.work.problems[0].cropped.score)


class History:
    def __init__(self, cards: tuple[Card, ...] = (), jobs: dict[str, Job] | None = None) -> None:
        self._cards, self._jobs = list(cards), jobs or {}
        self._slice: tuple[object, Result] | None = None

    @property
    def jobs(self) -> list[Job]:
        """The jobs that the page holds, oldest first."""
        return [self._jobs[card.run_id] for card in self._cards if card.run_id in self._jobs]

    def bookmark(self, setup: Setup) -> Bookmark:
        cards = (card for card in self._cards if card.is_of(setup) or self._is_held_beside(card, setup))
        return Bookmark(setup, tuple(map(self._up_to_date, cards)))

    def address(self, setup: Setup) -> str:
        """The run that a reload should reopen: the latest, unless it has ended and this input has one of its own."""
        held = [card for card in self._cards if card.run_id in self._jobs]
        if not held:
            return ""
        own = [card for card in held if card.is_of(setup) or self._is_held_beside(card, setup)]
        return (own if own and self._jobs[held[-1].run_id].done.is_set() else held)[-1].run_id

    def add(self, job: Job, setup: Setup) -> None:
        """Let go of the jobs that `job` replaces."""
        record, work = job.run.record, job.run.work
        self._cards = list(map(self._up_to_date, self._cards))
        peers = [card for card in self._cards if card.kind == record.kind]
        number = 1 + max((card.number for card in peers), default=0)
        if isinstance(work, Denoising) and work.origin:  # it carries on that run's curve, and its number
            number = next((card.number for card in peers if card.progress == work.origin.progress), number)
        new = Card(
            record.id,
            record.kind,
            number,
            setup.source.series_key if record.kind == "series" else setup.source.input_key,
            _yardstick(setup),
            replace(setup.settings, earlier=work.settings.earlier),
            {label: text for label, text in describe(setup, record.kind).items() if label != "Prior"},  # as Preset
            upload_key=setup.source.file.upload_key,
            prior_key=setup.prior_key,
        )
        held = {card.run_id for card in self._cards if card.kind != new.kind} | self._spared(peers, new, setup)
        curves = list({card.number: card.run_id for card in peers if card.progress and card.number != number}.values())
        remembered = held.union(curves[1 - MOST_CURVES :])
        self._cards = [*(card for card in self._cards if card.run_id in remembered), new]
        self._jobs = {run_id: each for run_id, each in self._jobs.items() if run_id in held} | {record.id: job}

    def _spared(self, peers: list[Card], new: Card, setup: Setup) -> set[str]:
        """The ids of the runs of the same kind that stay in memory beside `new`."""
        latest = _latest(card for card in peers if card.run_id in self._jobs)
        others = [card for card in latest if card.input_key != new.input_key]
        if new.kind == "series":  # their slices are on disk
            return {card.run_id for card in others[1 - MOST_CURVES :]}
        room = max(_MOST_HELD_PIXELS // setup.source.image.pixels.size, 1)
        spared = [card for card in others if self._is_held_beside(card, setup)][-room:]
        if new.kind == "denoise":  # to show until it has a picture of its own
            spared += [card for card in latest if card.input_key == new.input_key]
        return {card.run_id for card in (*spared, *(_first(peers, each) for each in spared))}

    def keep_only(self, exists: Callable[[str], bool]) -> None:
        self._cards = [card for card in self._cards if exists(card.run_id)]
        self._jobs = {card.run_id: self._jobs[card.run_id] for card in self._cards if card.run_id in self._jobs}

    def latest(self, setup: Setup, *kinds: str) -> tuple[Card, Job] | None:
        """The latest run on this input, of one of `kinds` or of any."""
        return next((each for each in self._held(setup) if not kinds or each[0].kind in kinds), None)

    def result(self, setup: Setup) -> Denoised | None:
        """The latest denoising that has a picture, of this image alone or of its series."""
        for card, job in self._held(setup):
            run, index = job.run, setup.source.file.index
            if isinstance(run.outcome, Result):
                return Denoised(card, run, run.outcome)
            if isinstance(run.outcome, SeriesResult) and run.outcome.has(index):
                if self._slice is None or self._slice[0] != (card.run_id, index):
                    self._slice = (card.run_id, index), run.outcome[index]
                result, problem = self._slice[1], setup.source.problem
                noise = problem.noise if setup.source.file.is_blank else result.noise
                region, hints, prior = run.outcome.region, run.outcome.hints, run.work.problems[0].prior
                problem = replace(problem, noise=noise, region=region, hints=hints, prior=prior)
                return Denoised(card, replace(run, work=Denoising(problem, card.settings), outcome=result), result)
        return None

    def table_to_rescore(self, setup: Setup) -> Table | None:
        """The latest comparison's, if a new one would have the same fits beside another method's new result."""
        if (latest := self.latest(setup, "compare")) is None:
            return None
        card, run, then = latest[0], latest[1].run, latest[1].run.work
        assert isinstance(then, Comparison)
        is_usable = run.record.state == "finished" and not run.is_outdated and card.is_scored_like(setup)
        fits = setup.variants, setup.lineup.seeds, setup.problem.noise
        is_same = (then.variants, then.seeds, then.problem.noise) == fits and card.prior_key == setup.prior_key
        return run.outcome if is_usable and is_same and then.others != setup.others else None

    def first_result(self, card: Card) -> Result | None:
        """The result of the fit from which the sliders have led to this one."""
        first = _first(self._cards, card)
        job = self._jobs.get(first.run_id) if first.run_id != card.run_id else None
        return job.run.outcome if job else None

    def curves(self, latest: Card) -> list[Card]:
        """The cards of the denoising runs that can be compared with `latest`."""
        like = ("denoise", latest.input_key, latest.yardstick)
        cards = (self._up_to_date(card) for card in self._cards if (card.kind, card.input_key, card.yardstick) == like)
        return list({card.number: card for card in cards if card.progress}.values())

    def _held(self, setup: Setup) -> list[tuple[Card, Job]]:
        held = (card for card in reversed(self._cards) if card.run_id in self._jobs)
        return [(card, self._jobs[card.run_id]) for card in held if card.is_of(setup)]

    def _is_held_beside(self, card: Card, setup: Setup) -> bool:
        """Whether it is of the same upload, such as of another slice."""
        return card.run_id in self._jobs and "" != card.upload_key == setup.source.file.upload_key

    def _up_to_date(self, card: Card) -> Card:
        outcome = self._jobs[card.run_id].run.outcome if card.run_id in self._jobs else None
        return replace(card, progress=outcome.progress) if isinstance(outcome, Result) else card


def _latest(cards: Iterable[Card]) -> list[Card]:
    """For each kind and input, the last card that has something to show. Oldest first."""
    shown = [card for card in cards if card.progress or card.kind != "denoise"]
    last = {(card.kind, card.input_key): card for card in shown}
    return [card for card in shown if last[card.kind, card.input_key] is card]


def _first(cards: Iterable[Card], later: Card) -> Card:
    """The first of the runs that make one curve with `later`."""
    return next((card for card in cards if (card.kind, card.number) == (later.kind, later.number)), later)


def reopen(service: Service, run_id: str, owner: str) -> tuple[Setup, History, str]:
    """The page as it was when that run started, and anything that its user should know of the run."""
    job = service.job(run_id, owner)
    run = job.run
    mark = run.setup.unpack(Bookmark) if run.setup else Bookmark(Setup.of_work(run.work))
    beside, latest = {}, _latest(mark.earlier)
    for other in {card.run_id for card in (*latest, *(_first(mark.earlier, each) for each in latest))}:
        with suppress(RunError):  # deleted since
            beside[other] = service.job(other, owner)
    # An earlier page stored its noise level in the image's units. The work has always had it in stored values.
    source, is_learning = mark.setup.source, run.work.kind == "learn"
    source = source if is_learning else replace(source, noise_level=run.work.problems[0].hints.level)
    setup = replace(mark.setup, source=source.with_files(lambda file: file.reunited(service.store)))
    for each in job, *beside.values():
        setup = setup.with_slices_of(each.run.work)
    history, remarks = History(mark.earlier, beside), list[str](job.take_news())
    history.add(job, setup.prepared())
    remarks += [
        f"This run has only the part of {file.image.name} that it worked on. Upload it again for its other "
        f"{file.unstored:,} slices."
        for file in setup.source.files
        if file.unstored
    ]
    noise = run.work.problems[0].describe_noise()
    if not is_learning and (setup.source.typical.obstacle or setup.typical_problem.describe_noise() != noise):
        remarks.append(f"This run took the noise as {noise}; a new one would take it as the sidebar says.")
    if len(run.work.problems) > 1:
        remarks.append(f"This run is of {len(run.work.problems)} images; the sidebar holds the first.")
    return setup, history, " ".join(remarks)


def curve_labels(cards: list[Card]) -> list[str]:
    """Each run's number and hyperparameters, and whatever else tells it from the others."""
    named = {"Method"}.union(*(_hyperparameters(card.settings) for card in cards))
    differing = [
        label
        for label in dict.fromkeys(label for card in cards for label in card.shown)
        if label not in named and len({card.shown[label] for card in cards if label in card.shown}) > 1
    ]
    return [
        ", ".join(
            [f"{card.number}. {label_of(card.settings)}"]
            + [f"{label.lower()} {card.shown[label]}" for label in differing if label in card.shown]
        )
        for card in cards
    ]


def differences(card: Card, shown: dict[str, str]) -> list[str]:
    """What the run had, wherever `shown` has something else."""
    return [f"{label}: {text}" for label, text in card.shown.items() if shown.get(label, text) != text]


def is_retuned(card: Card, work: Work, setup: Setup) -> bool:
    """Whether a fit of `setup` would differ from the card's `work` in its hyperparameters at most."""
    now = describe(setup, "denoise")
    fixed = {label: text for label, text in now.items() if label not in _hyperparameters(card.settings)}
    is_alike = card.is_scored_like(setup) and card.prior_key == setup.prior_key
    return is_alike and not differences(card, fixed) and work.problems[0].noise == setup.problem.noise


def outdated(card: Card, setup: Setup) -> str:
    """How the run differs from what would run now, as a sentence; empty if it does not."""
    then, now = card.shown, describe(setup, card.kind)
    if card.kind == "tune":  # it has tried other values of these anyway
        now = {label: text for label, text in now.items() if label not in _hyperparameters(card.settings)}
    changes = differences(card, now)
    if not changes and not card.is_scored_like(setup):
        changes = [f"Reference: {'another' if 'Reference' in then else 'none'}"]
    if not changes and card.prior_key != setup.prior_key:
        changes = [f"{LEARNT_PRIOR}: {'another' if card.prior_key else 'none'}"]
    return f"The sidebar has changed since this run, which had {'; '.join(changes)}." if changes else ""


def _hyperparameters(settings: Settings) -> set[str]:
    return {Settings.specs()[name].label for name in search_box(settings)}


def _yardstick(setup: Setup) -> str:
    return f"{tuple(setup.region or ())} {setup.source.reference_key}"
