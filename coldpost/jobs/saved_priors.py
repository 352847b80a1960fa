"""One owner's learnt priors, each under a name."""

import io
import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from coldpost.atomic import replacing
from coldpost.errors import PriorError, printable
from coldpost.fitting.learnt_prior import LearntPrior, as_prior
from coldpost.jobs.record import Record
from coldpost.jobs.saved_settings import LONGEST_NAME, checked_name, hashed

MOST_PRIORS = 50


class Label(NamedTuple):
    name: str
    about: str


@dataclass(frozen=True)
class NamedPrior:
    name: str
    prior: LearntPrior


def key_of(prior: LearntPrior) -> str:
    """Priors that gained nothing share their weights, but not their images."""
    return hashed(prior.digest + prior.learnt_from.digest)


def name_for(record: Record) -> str:
    """What the prior of that run is called until its owner names it."""
    return f"Prior of {record.created[:10]}"


class SavedPriors:
    """A file is named by its prior's key. Its label is the archive's comment, so that a list reads no weights."""

    def __init__(self, data_dir: Path, owner: str = "") -> None:
        self._folder = data_dir / "priors" / hashed(owner)

    def labels(self) -> dict[str, Label]:
        """By key, in the order of their names."""
        found = {}
        for path in self._folder.glob("*.npz"):
            with suppress(OSError, BadZipFile, ValueError, TypeError), ZipFile(path) as archive:
                found[path.stem] = Label(*json.loads(archive.comment))
        return dict(sorted(found.items(), key=lambda item: item[1].name.casefold()))

    def add(self, name: str, prior: LearntPrior) -> str:
        """Returns its name: that which it already has here, or else `name`, with a number if that is taken."""
        labels = self.labels()
        if key_of(prior) in labels:
            return labels[key_of(prior)].name
        if len(labels) >= MOST_PRIORS:
            raise PriorError(f"You have {MOST_PRIORS} priors; delete one to keep another.")
        stem, taken = name[: LONGEST_NAME - 5].strip() or "prior", {each.name for each in labels.values()}
        names = (f"{stem} ({number})" if number > 1 else stem for number in count(1))
        return self._write(next(each for each in names if each not in taken), prior)

    def load(self, key: str) -> NamedPrior:
        return NamedPrior(self._label(key).name, as_prior(self._folder / f"{key}.npz"))

    def rename(self, key: str, name: str) -> None:
        name = checked_name(name, "a prior")
        if any(label.name == name and other != key for other, label in self.labels().items()):
            raise PriorError(f"Another prior is already named “{name}”.")
        self._write(name, self.load(key).prior)

    def delete(self, key: str) -> None:
        name = self._label(key).name
        try:
            (self._folder / f"{key}.npz").unlink()
        except OSError as error:
            raise PriorError(f"Cannot delete the prior “{name}”: {error.strerror}.") from error

    def _label(self, key: str) -> Label:
        if (label := self.labels().get(key)) is None:
            raise PriorError("There is no such prior; it may have been deleted on another page.")
        return label

    def _write(self, name: str, prior: LearntPrior) -> str:
        content, label = io.BytesIO(prior.encoded()), Label(printable(name), str(prior)[:1000])
        with ZipFile(content, "a") as archive:
            archive.comment = json.dumps(label).encode()
        with replacing(self._folder / f"{key_of(prior)}.npz") as file:
            file.write(content.getvalue())
        return label.name
