"""What one process shares among its pages or commands."""

import atexit
import logging
import os
import warnings
from threading import Lock

from coldpost.jobs.service import Service
from coldpost.jobs.store import Store

_lock = Lock()
_service: Service | None = None


def shared_service(
    data_dir: os.PathLike[str] | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    quota: str | None = None,
    resume: bool = False,
) -> Service:
    """The first call creates it, and the environment fills in what that call leaves out."""
    global _service
    with _lock:
        if _service is None:
            environment = os.environ.get
            _service = Service(
                Store(data_dir, quota),
                device or environment("COLDPOST_DEVICE"),
                scheduler or environment("COLDPOST_SCHEDULER"),
            )
            atexit.register(_service.close)
            if resume:
                _service.resume_interrupted()
        return _service


def silence_decoders() -> None:
    """pydicom's complaints quote the values of tags, which must stay out of logs."""
    warnings.filterwarnings("ignore", module="pydicom|PIL")
    for library in ("pydicom", "tifffile", "imagecodecs"):
        logger = logging.getLogger(library)  # a level would not last: pydicom sets its own when it is imported
        logger.handlers, logger.propagate = [logging.NullHandler()], False
