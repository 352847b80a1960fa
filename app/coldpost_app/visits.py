"""What a visitor gets from a server whose logins are not coldpost's own: `panel serve`, or one with no users."""

import logging
import os
from pathlib import Path
from typing import Any

import panel as pn

from coldpost.errors import SettingsError
from coldpost_app.dashboard import Dashboard
from coldpost_app.origins import is_loopback
from coldpost_app.process import shared_service, silence_decoders
from coldpost_app.users import UsersFile
from coldpost_app.views.base import Text

NO_LOGIN = "COLDPOST_NO_LOGIN"
USERS = "COLDPOST_USERS"
SWEEP = 2000  # milliseconds between looks at the users file

_LOG = logging.getLogger("coldpost")
_NOT_LISTED = f"You are not among this coldpost server's users, whom the file in {USERS} lists."
_BASIC_AUTH = (
    "coldpost does not run under Panel's --basic-auth, which keeps a removed user in and takes a mistyped path for "
    "the password. Start it with `coldpost serve --users FILE`, which reads the same file."
)


def page() -> pn.viewable.Viewable:
    """`panel serve` listens everywhere unless told not to, so each visit is checked."""
    if pn.config.oauth_provider:
        return _while_listed(pn.state.user)
    if pn.config.basic_auth:  # its cookie does not say which password was given, so no check here could mend it
        _LOG.error(_BASIC_AUTH)
        return Text(_BASIC_AUTH)
    context: Any = pn.state.curdoc and pn.state.curdoc.session_context
    visitor = getattr(context and context.request, "remote_ip", None)
    if visitor and not (is_loopback(visitor) or pn.state.user or os.environ.get(NO_LOGIN) == "1"):
        return Text("This coldpost server has no login, so it answers its own machine alone.")
    return dashboard()


def dashboard() -> pn.viewable.Viewable:
    """For a visitor who has been let in."""
    silence_decoders()
    shared_service(resume=True)
    return Dashboard().__panel__()


def _while_listed(user: str | None) -> pn.viewable.Viewable:
    """The dashboard, until the users file no longer names `user`."""
    try:
        file = UsersFile(Path(os.environ[USERS])) if USERS in os.environ else None
    except SettingsError as error:
        _LOG.warning("%s Nobody can log in.", error)
        file = None
    if file is None or user not in file.users:
        return Text(_NOT_LISTED)
    frame = pn.Column(dashboard(), sizing_mode="stretch_both")

    def sweep() -> None:
        file.refresh()
        if user not in file.users:
            frame.objects = [Text(_NOT_LISTED)]
            timer.stop()

    timer = pn.state.add_periodic_callback(sweep, SWEEP)
    return frame
