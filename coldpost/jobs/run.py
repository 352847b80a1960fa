"""A run: what was asked, and what has come of it so far."""

from dataclasses import dataclass, field, replace
from typing import Any, Generic, cast

from typing_extensions import TypeVar

from coldpost.fitting.presets import prior_of
from coldpost.jobs.codec import Packed
from coldpost.jobs.record import VERSIONS, Record
from coldpost.jobs.work import Denoising, Work
from coldpost.networks.priors import FUSION, PriorId
from coldpost.notices import Notice

Outcome = TypeVar("Outcome", default=Any)
Other = TypeVar("Other")


@dataclass(frozen=True)
class Run(Generic[Outcome]):
    record: Record
    work: Work[Outcome] = field(repr=False)
    outcome: Outcome | None = field(default=None, repr=False)
    """The latest result, study or table; None until there is a first one."""
    priors: tuple[PriorId, ...] = ()
    """The priors that its outcome came from."""
    setup: Packed | None = field(default=None, repr=False)
    """Whatever its submitter gave to be kept with it."""

    def of(self, kind: type[Work[Other]]) -> "Run[Other] | None":
        """This run with its outcome's type known, if it is of that kind of work."""
        return cast("Run[Other]", self) if isinstance(self.work, kind) else None

    @property
    def fraction(self) -> float:
        if self.outcome is None:
            return self.work.head_start if isinstance(self.work, Denoising) else 0
        return 1 if self.record.state == "finished" else self.work.fraction(self.outcome)

    @property
    def milestones(self) -> int:
        return 0 if self.outcome is None else self.work.milestones(self.outcome)

    @property
    def is_outdated(self) -> bool:
        """Whether this coldpost would fit it with other weights."""
        return set(self.priors) != set(priors_of(self.work))

    def noting(self, notice: Notice) -> "Run[Outcome]":
        notices = tuple(dict.fromkeys((*self.record.notices, notice)))
        return replace(self, record=replace(self.record, notices=notices))

    def afresh(self) -> "Run[Outcome]":
        """The run at its start, under today's priors and today's estimate of the noise."""
        work = self.work.on(tuple(each.reestimated() for each in self.work.problems))
        record = replace(self.record, versions=VERSIONS.copy(), fraction=0)
        return Run(record, work, None, priors_of(work), self.setup)


def priors_of(work: Work[Any]) -> tuple[PriorId, ...]:
    priors = dict.fromkeys(prior_of(*fit).id for fit in work.fits)
    is_fused = work.kind == "series" and prior_of(*work.fits[0]).learnt and work.fits[0][1].neighbours
    return (*priors, FUSION.id) if is_fused else tuple(priors)
