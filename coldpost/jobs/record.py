"""The few facts that a list of runs shows."""

from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Literal

from coldpost.notices import Notice

VERSIONS = {package: version(package) for package in ("coldpost", "torch", "numpy", "gpytorch")}
KINDS = {"denoise": "Denoising", "tune": "Search", "compare": "Comparison", "series": "Series", "learn": "Learning"}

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
    notices: tuple[Notice, ...] = ()
    """What its owner should know of its history, such as a restart, as plain sentences."""
    fingerprint: str | None = None
    """The identity of the command that asked for it. Format 1 has none."""
    task: str = ""
    """Its operator's task, such as "Inpainting"; empty for denoising."""
    particulars: tuple[str, ...] = ()
    """What tells it from other runs on its image, such as "56 iterations"."""

    @property
    def title(self) -> str:
        """Its kind, with its task if that is not denoising."""
        if self.kind == "denoise":
            return self.task or KINDS[self.kind]
        return KINDS[self.kind] + (f": {self.task}" if self.task else "")
