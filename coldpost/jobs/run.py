"""A run: what was asked, what has come of it so far, and the few facts that a list of runs shows."""

from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any, Generic, Literal, cast

from typing_extensions import TypeVar

from coldpost.fitting.presets import prior_of
from coldpost.jobs.codec import Packed
from coldpost.jobs.work import Work
from coldpost.networks.priors import PriorId

VERSIONS = {package: version(package) for package in ("coldpost", "torch", "numpy", "gpytorch")}

Outcome = TypeVar("Outcome", default=Any)
Other = TypeVar("Other")
State = Literal["running", "finished", "stopped", "failed"]


@dataclass(frozen=True)
class Record:
    """What a list of runs shows. A run whose process died is still "running"."""

    id: str
    kind: str
    owner: str
    origin: Literal["dashboard", "command"]
    created: str
    name: str
    input_hash: str
    state: State = "running"
    summary: str = ""
    versions: dict[str, str] = field(default_factory=VERSIONS.copy)
    fraction: float = 0.0
    """How much was done when the run was last stored."""
    notices: tuple[str, ...] = ()
    """What its owner should know of its history, such as a restart, as plain sentences."""
    fingerprint: str | None = None
    """Of the command that asked for it. Format 1 has none."""
    task: str = ""
    """That of its operator, if it has one."""


@dataclass(frozen=True)
class Run(Generic[Outcome]):
    record: Record
    work: Work[Outcome] = field(repr=False)
    outcome: Outcome | None = field(default=None, repr=False)
    """None until there is a first one."""
    priors: tuple[PriorId, ...] = ()
    """Those that its outcome came from."""
    setup: Packed | None = field(default=None, repr=False)
    """Whatever its submitter gave to be kept with it."""

    def of(self, kind: type[Work[Other]]) -> "Run[Other] | None":
        """This run with its outcome's type known, if it is of that kind of work."""
        return cast("Run[Other]", self) if isinstance(self.work, kind) else None

    @property
    def fraction(self) -> float:
        if self.outcome is None:
            return 0
        return 1 if self.record.state == "finished" else self.work.fraction(self.outcome)

    @property
    def milestones(self) -> int:
        return 0 if self.outcome is None else self.work.milestones(self.outcome)

    @property
    def is_outdated(self) -> bool:
        """Whether this coldpost would fit it with other weights."""
        return set(self.priors) != set(priors_of(self.work))

    def noting(self, notice: str) -> "Run[Outcome]":
        notices = tuple(dict.fromkeys((*self.record.notices, notice)))
        return replace(self, record=replace(self.record, notices=notices))

    def afresh(self) -> "Run[Outcome]":
        """At its start, under today's priors and today's estimate of the noise."""
        work = self.work.on(tuple(each.reestimated() for each in self.work.problems))
        record = replace(self.record, versions=VERSIONS.copy(), fraction=0)
        return Run(record, work, None, priors_of(work), self.setup)


def priors_of(work: Work[Any]) -> tuple[PriorId, ...]:
    return tuple(dict.fromkeys(prior_of(*fit).id for fit in work.fits))
