"""How far “Denoise all” has come, the way on after a stop, and its download."""

from collections.abc import Callable, Iterator
from functools import partial

from coldpost.export.runs import archive_of
from coldpost.jobs.job import Job
from coldpost.jobs.series_result import SeriesResult
from coldpost_app.components.form import Control
from coldpost_app.state.history import Card, differences
from coldpost_app.state.session import Question, Session
from coldpost_app.views.base import button


def slices_done(job: Job[SeriesResult]) -> str:
    """The progress in words, such as "5 of 20 slices"."""
    work, outcome = job.run.work, job.run.outcome
    return f"{outcome.done if outcome else 0:,} of {len(work):,} slices"  # type: ignore[arg-type]


def halted_series(session: Session) -> tuple[Card, Job[SeriesResult]] | None:
    """The job on the input's series, if it has ended unfinished."""
    whole = session.history.latest(session.setup, "series")
    return whole if whole and whole[1].done.is_set() and whole[1].run.record.state != "finished" else None


def way_on(session: Session) -> Iterator[Control]:
    if halted := halted_series(session):
        job, elsewhere = halted[1], halted[1].run.record.state == "running"
        words = f"The series {'is not running here' if elsewhere else 'stopped'}, with {slices_done(job)} denoised."
        yield Control("note", words, name="halted", style="caution grows")
        yield button(
            "Continue the series",
            partial(session.resume, job),
            session.may_start("series"),
            style="primary",
            help="Denoise the other slices with the settings that the series began with.",
        )


def download(session: Session) -> Iterator[Control]:
    whole = session.history.latest(session.setup, "series")
    if whole and (file := archive_of(whole[1].run, session.strength)):
        card, job = whole
        label = "Series" if job.fraction == 1 else slices_done(job)
        yield button(f"↓ {label}", partial(_download, session, card, *file), name="series")


def _download(session: Session, card: Card, name: str, content: Callable[[], bytes]) -> None:
    shown, deliver = session.history.result(session.setup), partial(session.download, lambda: (name, content()))
    if shown is None or shown.card.run_id == card.run_id:
        return deliver()
    had = "; ".join(differences(card, shown.card.shown))
    session.question = Question(
        "The picture is of another run, on this slice alone, which the series does not hold. "
        f"{f'The series had {had}. ' if had else ''}Press “Denoise all” to renew it.",
        "Download the series as it is",
        deliver,
    )
    return None
