"""`coldpost runs` and `coldpost runs prune`: what the data folder holds, and making room in it."""

import sys

from rich.prompt import Confirm

from coldpost.errors import RunError
from coldpost.jobs.catalogue import Catalogue
from coldpost.jobs.record import Record
from coldpost.jobs.space import size_text
from coldpost_app.cli.terminal import print_rows, say
from coldpost_app.wording import Rows


def show(store: Catalogue) -> None:
    records, damaged = store.scan()
    print_rows(_rows(store, records))
    for problem in damaged.values():
        say(problem)
    say(f"The runs in {store.root} take {store.usage()}.")


def prune(store: Catalogue, older_than: float | None, keep: str | None, confirmed: bool) -> int:
    """The exit code: 1 if a run that should go is still there."""
    records = store.prunable(older_than, keep)
    if not records:
        say(f"There is nothing to prune; the runs take {store.usage()}.")
        return 0
    print_rows(_rows(store, records))
    question = f"Delete these {size_text(sum(map(store.size, records)))}, with their copies of the images?"
    if not (confirmed or (sys.stdin.isatty() and Confirm.ask(question, default=False))):
        say("Nothing was deleted; give --yes to delete these runs.")
        return 1
    deleted = 0
    for record in records:
        try:
            store.delete(record.id)
            deleted += 1
        except RunError as error:
            say(str(error))
    say(f"Deleted {deleted} of {len(records)}; the runs now take {store.usage()}.")
    return int(deleted < len(records))


def _rows(store: Catalogue, records: list[Record]) -> Rows:
    def cells(record: Record) -> list[str]:
        state = "interrupted" if record.state == "running" and not store.is_claimed(record.id) else record.state
        started, size = record.created[:19].replace("T", " "), size_text(store.size(record))
        return [started, record.title, record.name, state, record.summary, size, record.id]

    return Rows(["Started (UTC)", "Kind", "Image", "State", "Outcome", "Size", "Run"], list(map(cells, records)))
