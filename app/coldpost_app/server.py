"""The dashboard on a web server, and who may reach it."""

import gc
import secrets
import signal
import socket
from collections.abc import Callable, Sequence
from pathlib import Path

import panel as pn
from bokeh.server.auth_provider import NullAuth
from bokeh.server.urls import per_app_patterns
from tornado.ioloop import PeriodicCallback
from tornado.web import RedirectHandler

from coldpost.errors import SettingsError
from coldpost_app.dashboard import Dashboard
from coldpost_app.gate import AddSlash, Gate, OAuthGate, PasswordGate, Socket
from coldpost_app.logins import Logins, write_private
from coldpost_app.origins import Origin, Origins, is_loopback
from coldpost_app.process import shared_service
from coldpost_app.users import read_users
from coldpost_app.visits import dashboard

_ICON = "static/extensions/panel/images/favicon.ico"
_LARGEST_MESSAGE = 4 * 2**20  # an upload's chunk, with room to spare
_SWEEP = 2000  # milliseconds between looks at the users file


def check_access(address: str, origins: Sequence[str], users: Path | None, no_login: bool) -> None:
    if users is not None and None in read_users(users).values() and not pn.config.oauth_provider:
        raise SettingsError(f"{users} must hold user names and passwords, as OAuth is not set up.")
    if users is None and pn.config.oauth_provider:
        raise SettingsError(
            'OAuth would let in every account of the provider; give --users FILE with a list such as ["ada@lab.org"].'
        )
    exposed = [host for host in (address, *(Origin.parse(each).host for each in origins)) if not is_loopback(host)]
    if exposed and not (users or no_login):
        raise SettingsError(
            f"Serving at {exposed[0] or 'every address'} needs a login: give --users FILE, or waive it with --no-login."
        )


def serve(
    address: str,
    port: int,
    origins: Sequence[str],
    prefix: str,
    users: Path | None,
    no_login: bool,
    announce: Callable[[str], None],
) -> None:
    """Run until interrupted. `announce` gets the URL once it answers."""
    service = shared_service()
    secret, logins, provider = None, None, None
    if users is not None:
        secret = pn.config.cookie_secret or _cookie_secret(service.store.root)
        logins = Logins(users, service.store.root / "logins.json", secret)
        provider = PasswordGate() if logins.have_passwords else OAuthGate()
    per_app_patterns[:] = [(route, Socket if route == "/ws" else handler) for route, handler in per_app_patterns]
    per_app_patterns.insert(0, ("", AddSlash))
    try:
        port = port or _free_port(address)
        hosts = ["localhost", *([] if is_loopback(address) else [address, socket.gethostname(), socket.getfqdn()])]
        named = [*(Origin("http", host.lower(), port) for host in hosts), *map(Origin.parse, origins)]
        gate = Gate(Origins(named, is_shared=bool(users or no_login)), logins)
        server = pn.io.server.get_server(
            dashboard,
            port=port,
            address=address,
            title="coldpost",
            prefix=prefix,
            auth_provider=provider or NullAuth(),
            cookie_secret=secret,
            use_xheaders=logins is not None,
            websocket_max_message_size=_LARGEST_MESSAGE,
            gate=gate,
            extra_patterns=[("/favicon.ico", RedirectHandler, {"url": _ICON})],  # Bokeh's own ignores the prefix
        )
    except (OSError, OverflowError) as error:
        raise SettingsError(
            f"Cannot listen on {address}, port {port}: {getattr(error, 'strerror', error)}. Try another --port."
        ) from error
    PeriodicCallback(gate.sweep, _SWEEP).start()
    Dashboard()  # loads what all pages share, before the first visitor waits for it
    gc.freeze()  # Panel collects garbage after every page, which would walk all of torch each time
    service.resume_interrupted()
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))  # Panel's handler ends the loop
    server.start()
    host = socket.gethostname() if address in ("", "0.0.0.0", "::") else "localhost" if ":" in address else address
    announce(f"http://{host}:{port}{server.prefix}/")
    server.io_loop.start()


def _free_port(address: str) -> int:
    with socket.create_server((address, 0)) as probe:
        return int(probe.getsockname()[1])


def _cookie_secret(data_dir: Path) -> str:
    """Kept, so that logins outlive a restart."""
    path = data_dir / "cookie-secret"
    if not path.exists():
        write_private(path, secrets.token_hex(32))
    return path.read_text()
