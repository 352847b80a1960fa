"""coldpost's dashboard and command line."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coldpost_app.dashboard import Dashboard

__all__ = ["Dashboard"]


def __getattr__(name: str) -> Any:
    if name == "Dashboard":  # imported on first use, so that `coldpost --help` waits for neither Panel nor torch
        from coldpost_app.dashboard import Dashboard

        return Dashboard
    raise AttributeError(f"module 'coldpost_app' has no attribute {name!r}")
