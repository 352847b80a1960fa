"""What a user does with learnt priors: use, keep, name, upload, download and delete them."""

import io
import re
from dataclasses import replace

from coldpost.fitting.learnt_prior import LearntPrior, decode_prior
from coldpost.images.files import base_name, shortened
from coldpost.images.series.series import SeriesFile
from coldpost.jobs.saved_priors import key_of
from coldpost_app.state.actions import only
from coldpost_app.state.fields import LEARNT_PRIOR
from coldpost_app.state.session import Message, Question, Session
from coldpost_app.state.setup import Setup


def use(session: Session, key: str) -> None:
    """The key "" goes back to the general prior."""

    def make(setup: Setup) -> Setup:
        if _holds(setup, key):  # a run's copy outlasts the saved one
            return setup.with_learnt(setup.learnt)
        return setup.with_learnt(session.priors.load(key) if key else None)

    session.change("Trying the prior", make, besides=LEARNT_PRIOR)


def keep(session: Session, name: str, prior: LearntPrior) -> None:
    session.later("Keeping the prior", lambda: session.priors.add(name, prior))


def upload(session: Session, files: list[SeriesFile]) -> None:
    def add() -> Message:
        file = only(files)
        prior = decode_prior(io.BytesIO(file.data or b""), file.name)
        name = session.priors.add(base_name(file.name).removesuffix(".npz"), prior)
        return Message(f"It is among your priors as “{name}”.")

    session.later("Loading the prior", add, lambda message: setattr(session, "message", message))


def download(session: Session, key: str) -> None:
    def file() -> tuple[str, bytes]:
        named = session.priors.load(key)
        stem = re.sub(r"[^\w() -]+", "_", named.name).strip()
        return f"{shortened(stem, '.npz')}.npz", named.prior.encoded()

    session.download(file)


def rename(session: Session, key: str, name: str) -> None:
    def make(setup: Setup) -> Setup:
        session.priors.rename(key, name)
        return replace(setup, learnt=session.priors.load(key)) if _holds(setup, key) else setup

    session.change("Naming the prior", make, besides=LEARNT_PRIOR)


def delete(session: Session, key: str, name: str) -> None:
    def make(setup: Setup) -> Setup:
        session.priors.delete(key)
        return replace(setup, learnt=None) if _holds(setup, key) else setup

    question = f"Delete the prior “{name}”? The runs that used it keep their copy."
    session.question = Question(question, "Delete it", lambda: session.change("Deleting", make))


def _holds(setup: Setup, key: str) -> bool:
    return setup.learnt is not None and key_of(setup.learnt.prior) == key
