"""What the dashboard and the command line have stored."""

import os
import warnings

from coldpost.jobs.record import Record
from coldpost.jobs.run import Run
from coldpost.jobs.store import Store


def list_runs(data_dir: str | os.PathLike[str] | None = None) -> list[Record]:
    """The stored runs, newest first. Each damaged one gives a warning.

    Args:
        data_dir: The data folder. By default COLDPOST_DATA_DIR, or your user data folder.

    Example:
        >>> [(record.id, record.name, record.state) for record in coldpost.list_runs()]
    """
    records, damaged = Store(data_dir).scan()
    for problem in damaged.values():
        warnings.warn(problem, stacklevel=2)
    return records


def open_run(run_id: str, data_dir: str | os.PathLike[str] | None = None) -> Run:
    """A run that the dashboard or the command line stored. Its `outcome` is the result or the study.

    Args:
        run_id: The `id` of one of `list_runs`.
        data_dir: The data folder. By default COLDPOST_DATA_DIR, or your user data folder.

    Example:
        >>> coldpost.open_run(coldpost.list_runs()[0].id).outcome
    """
    return Store(data_dir).open(run_id)
