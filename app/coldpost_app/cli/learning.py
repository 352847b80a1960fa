"""`coldpost learn`."""

import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from coldpost.atomic import Content
from coldpost.errors import SettingsError
from coldpost.export.folder import Description, FileSet
from coldpost.export.outputs import Output, Runs
from coldpost.fitting.learnt_prior import as_prior, decode_prior
from coldpost.jobs.learning_work import Learning
from coldpost.jobs.service import Service
from coldpost.jobs.work import Work
from coldpost.learning.collection import Collection
from coldpost.settings import Settings
from coldpost_app.cli.running import Courier
from coldpost_app.cli.terminal import say


class PriorOutput(Output):
    is_written_unfinished = False

    def __init__(self, work: Learning, path: Path) -> None:
        self._work = work
        super().__init__([FileSet([path], self._recognise)])

    def _recognise(self, mark: bytes) -> Description | None:
        return {"finished": True} if self._work.has_given(decode_prior(io.BytesIO(mark), "")) else None

    def works(self) -> Iterable[Work]:
        return [self._work]

    def contents(self, runs: Runs) -> Iterable[Sequence[Content]]:
        prior = next(runs()).outcome
        assert prior is not None
        return [[prior.encoded()]]


def learn(
    service: Service,
    files: Sequence[Path],
    references: Sequence[Path],
    settings: Settings,
    output: Path,
    overwrite: bool,
    as_json: bool,
) -> None:
    if output.suffix != ".npz":
        raise SettingsError(f"-o names the prior's file, which ends in .npz, such as {output / 'protocol.npz'}.")
    collection = Collection.given(files, references or None)
    courier = Courier(service, overwrite, [*files, *references])
    if not courier.complete(PriorOutput(Learning(collection, settings), output), output.parent, keeps_runs=False):
        say(f"{output}: already finished.")
    say(str(prior := as_prior(output)))
    if as_json:
        chosen = {name: getattr(prior.settings, name) for name in ("temperature", "prior_scale")}
        curve = {"steps": prior.progress.steps, "gains": prior.progress.scores}
        facts = {"learnt_from": asdict(prior.learnt_from), "has_pattern": prior.pattern is not None}
        print(json.dumps({"file": str(output), "digest": prior.digest, "gain": prior.gain, **chosen, **facts, **curve}))
