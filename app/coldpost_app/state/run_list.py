"""A page of the user's stored runs, read off the event loop."""

import math
from typing import NamedTuple

from coldpost.jobs.record import Record
from coldpost.jobs.service import Service
from coldpost_app.wording import Rows

PAGE = 50  # runs
DAMAGED = "damaged"


class Listing(NamedTuple):
    rows: Rows
    states: dict[str, str]
    """Each run's state, by its id."""
    page: int
    total: int
    usage: str

    @property
    def is_last(self) -> bool:
        return (self.page + 1) * PAGE >= self.total


def list_runs(service: Service, owner: str, page: int) -> Listing:
    """One page of runs, newest first, after any damaged folders. A page past the end is the last one."""
    records, damaged = service.store.scan(owner)
    total = len(damaged) + len(records)
    page = max(min(page, math.ceil(total / PAGE) - 1), 0)
    body, states = [], {}
    entries: list[str | Record] = [*sorted(damaged), *records]
    for entry in entries[page * PAGE : (page + 1) * PAGE]:
        if isinstance(entry, str):
            states[entry] = DAMAGED
            body.append(["", "", "", "", DAMAGED, damaged[entry], entry])
            continue
        status = service.status(entry)
        states[entry.id] = status.state
        progress = "" if status.state in ("finished", "queued") else f", {status.fraction:.0%}"
        started, outcome = entry.created[:16].replace("T", " "), " ".join([entry.summary, *entry.notices])
        setup = ", ".join(entry.particulars)
        body.append([started, entry.title, entry.name, setup, status.state + progress, outcome, entry.id])
    return Listing(
        Rows(["Started (UTC)", "Kind", "Image", "Setup", "State", "Outcome", "Run"], body),
        states,
        page,
        total,
        f"Data folder: {service.store.usage()}.",
    )
