"""The runs that a page has started or opened. Each shows only beside the input that it came from."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from coldpost.errors import RunError
from coldpost.fitting.presets import label_of, search_box
from coldpost.fitting.result import Progress, Result
from coldpost.jobs.job import Job
from coldpost.jobs.run import Run
from coldpost.jobs.series_result import SeriesResult
from coldpost.jobs.service import Service
from coldpost.jobs.work import Denoising, Work
from coldpost.settings import Settings
from coldpost_app.state.fields import describe
from coldpost_app.state.file import MOST_STORED_BYTES
from coldpost_app.state.setup import Setup

MOST_CURVES = 8  # as many as there are colours


@dataclass(frozen=True)
class Card:
    """What a page remembers of a run after it has let go of its pictures."""

    run_id: str
    kind: str
    number: int
    """Counts the page's runs of this kind from 1."""
    input_key: str
    yardstick: str
    """The same for runs whose scores can be compared."""
    settings: Settings
    shown: dict[str, str]
    """The setup as the page showed it, by label."""
    progress: Progress | None = None
    upload_key: str = ""
    """The same for runs on the slices of one upload."""

    def is_scored_like(self, setup: Setup) -> bool:
        return self.yardstick == _yardstick(setup)


@dataclass(frozen=True)
class Bookmark:
    """What a run stores of its page."""

    setup: Setup
    earlier: tuple[Card, ...] = ()


class Denoised(NamedTuple):
    card: Card
    run: Run[Result]
    result: Result


class History:
    def __init__(self, cards: tuple[Card, ...] = (), jobs: dict[str, Job] | None = None) -> None:
        self._cards, self._jobs = list(cards), jobs or {}
        self._slice: tuple[object, Result] | None = None

    @property
    def jobs(self) -> list[Job]:
        """Oldest first."""
        return [self._jobs[card.run_id] for card in self._cards if card.run_id in self._jobs]

    def bookmark(self, setup: Setup) -> Bookmark:
        stored = replace(setup, source=setup.source.storable())
        return Bookmark(stored, tuple(map(self._up_to_date, self._of(setup))))

    def add(self, job: Job, setup: Setup) -> None:
        """Let go of the jobs that `job` replaces, but for a result to show until it has its own."""
        record = job.run.record
        peers = [self._up_to_date(card) for card in self._cards if card.kind == record.kind]
        work, number = job.run.work, 1 + max((card.number for card in peers), default=0)
        if isinstance(work, Denoising):
            result = self.result(setup)
            kept = {result.card.run_id} if result else set()
            if work.origin:  # it carries on the curve, and the number, of the run that it goes on from
                number = next((card.number for card in peers if card.progress == work.origin.progress), number)
                peers = [card for card in peers if card.number != number or card.run_id in kept]
        elif record.kind == "series":
            peers = [card for card in peers if card.input_key != setup.source.series_key]
            kept = {card.run_id for card in peers[1 - MOST_CURVES :]}
        else:
            peers, kept, number = [], set(), 1
        card = Card(
            record.id,
            record.kind,
            number,
            setup.source.series_key if record.kind == "series" else setup.source.input_key,
            _yardstick(setup),
            replace(setup.settings, earlier=work.settings.earlier),
            {label: text for label, text in describe(setup, record.kind).items() if label != "Prior"},  # as Preset
        )
        others = [card for card in self._cards if card.kind != record.kind]
        kept |= {card.run_id for card in others}
        self._cards = [*others, *peers[1 - MOST_CURVES :], card]
        self._jobs = {run_id: each for run_id, each in self._jobs.items() if run_id in kept} | {record.id: job}

    def keep_only(self, exists: Callable[[str], bool]) -> None:
        self._cards = [card for card in self._cards if exists(card.run_id)]
        self._jobs = {card.run_id: self._jobs[card.run_id] for card in self._cards if card.run_id in self._jobs}

    def latest(self, setup: Setup, *kinds: str) -> tuple[Card, Job] | None:
        """Of one of `kinds`, or of any."""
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
                result = self._slice[1]
                problem = replace(
                    setup.source.problem, noise=result.noise, region=run.outcome.region, hints=run.outcome.hints
                )
                return Denoised(card, replace(run, work=Denoising(problem, card.settings), outcome=result), result)
        return None

    def curves(self, latest: Card) -> list[Card]:
        """Of the denoising runs that can be compared with `latest`."""
        like = ("denoise", latest.input_key, latest.yardstick)
        cards = (self._up_to_date(card) for card in self._cards if (card.kind, card.input_key, card.yardstick) == like)
        return list({card.number: card for card in cards if card.progress}.values())

    def _of(self, setup: Setup) -> list[Card]:
        return [card for card in self._cards if card.input_key in (setup.source.input_key, setup.source.series_key)]

    def _held(self, setup: Setup) -> list[tuple[Card, Job]]:
        return [(card, self._jobs[card.run_id]) for card in reversed(self._of(setup)) if card.run_id in self._jobs]

    def _up_to_date(self, card: Card) -> Card:
        outcome = self._jobs[card.run_id].run.outcome if card.run_id in self._jobs else None
        return replace(card, progress=outcome.progress) if isinstance(outcome, Result) else card


def reopen(service: Service, run_id: str, owner: str) -> tuple[Setup, History, str]:
    """The page as it was when that run started, and anything that its user should know of the run."""
    job = service.job(run_id, owner)
    run = job.run
    mark = run.setup.unpack(Bookmark) if run.setup else Bookmark(Setup.of_work(run.work))
    beside = {}
    for kind, card in {card.kind: card for card in mark.earlier if card.progress or card.kind != "denoise"}.items():
        if kind != run.work.kind or (kind == "denoise" and run.outcome is None):  # to show until it has its own
            with suppress(RunError):  # deleted since
                beside[card.run_id] = service.job(card.run_id, owner)
    setup = mark.setup
    for each in job, *beside.values():
        setup = setup.with_slices_of(each.run.work)
    history, remarks = History(mark.earlier, beside), job.take_news()
    history.add(job, setup.prepared())
    for file in setup.source.upload, setup.source.reference, setup.source.repeat:
        if file and file.unstored:
            remarks.append(
                f"The upload of {file.image.name} was over {MOST_STORED_BYTES // 2**20} MB, so this run stored only "
                f"what it worked on. Upload it again for its other {file.unstored:,} slices."
            )
    noise = run.work.problems[0].describe_noise()
    if not setup.source.noise_description.endswith(f": {noise}"):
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
    return card.is_scored_like(setup) and not differences(card, fixed) and work.problems[0].noise == setup.problem.noise


def outdated(card: Card, setup: Setup) -> str:
    """How the run differs from what would run now, as a sentence; empty if it does not."""
    then, now = card.shown, describe(setup, card.kind)
    if card.kind == "tune":  # it has tried other values of these anyway
        now = {label: text for label, text in now.items() if label not in _hyperparameters(card.settings)}
    changes = differences(card, now)
    if not changes and not card.is_scored_like(setup):
        changes = [f"Reference: {'another' if 'Reference' in then else 'none'}"]
    return f"The sidebar has changed since this run, which had {'; '.join(changes)}." if changes else ""


def _hyperparameters(settings: Settings) -> set[str]:
    return {Settings.specs()[name].label for name in search_box(settings)}


def _yardstick(setup: Setup) -> str:
    return f"{tuple(setup.region or ())} {setup.source.reference_key}"
