"""coldpost runs under its own login or under none. Any other would leave its users sharing one set of runs."""

import gc

from bokeh.server.tornado import BokehTornado

from coldpost.errors import SettingsError


def refuse_foreign_login() -> None:
    """Raise if this process serves pages behind a login that `coldpost serve` has not set up."""
    # Neither Panel nor Bokeh leads from an app to its server, and a login can come from flags, variables or code.
    for server in gc.get_referrers(BokehTornado):
        if type(server) is BokehTornado and "gate" not in server.settings:
            login = server.auth_provider
            if login.get_user or login.get_user_async:
                raise SettingsError(
                    "coldpost does not run behind Panel's logins (--auth-module, --basic-auth, --oauth-provider), as "
                    "it cannot keep their users' runs apart or shut a removed user out. Start it with "
                    "`coldpost serve --users FILE`, which takes passwords or OAuth."
                )
