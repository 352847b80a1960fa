"""What a server gives to a visitor."""

import os
from typing import Any

import panel as pn

from coldpost_app.dashboard import Dashboard
from coldpost_app.origins import is_loopback
from coldpost_app.process import shared_service, silence_decoders
from coldpost_app.views.base import Text


def page() -> pn.viewable.Viewable:
    """`panel serve` has no login, and listens everywhere unless told not to, so each visit is checked."""
    context: Any = pn.state.curdoc and pn.state.curdoc.session_context
    visitor = getattr(context and context.request, "remote_ip", None)
    if visitor and not (is_loopback(visitor) or os.environ.get("COLDPOST_NO_LOGIN") == "1"):
        return Text("This coldpost server has no login, so it answers its own machine alone.")
    return dashboard()


def dashboard() -> pn.viewable.Viewable:
    """The dashboard for a visitor who has been let in."""
    silence_decoders()
    shared_service(resume=True)
    return Dashboard().__panel__()
