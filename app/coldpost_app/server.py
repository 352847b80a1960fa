"""The dashboard on a web server, and who may reach it."""

import gc
import ipaddress
import json
import os
import secrets
import signal
import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import panel as pn

from coldpost.atomic import replacing
from coldpost.errors import SettingsError
from coldpost_app.dashboard import Dashboard
from coldpost_app.process import shared_service, silence_decoders
from coldpost_app.views.base import Text

NO_LOGIN = "COLDPOST_NO_LOGIN"
_LOGIN_PAGE = str(Path(__file__).with_name("login.html"))
_LARGEST_MESSAGE = 4 * 2**20  # an upload's chunk, with room to spare


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return address == "localhost"


def page() -> pn.viewable.Viewable:
    """One visitor's page. `panel serve` listens everywhere unless told not to, so each visit is checked."""
    silence_decoders()
    shared_service(resume=True)
    context: Any = pn.state.curdoc and pn.state.curdoc.session_context
    visitor = getattr(context and context.request, "remote_ip", None)
    if visitor and not (is_loopback(visitor) or pn.state.user or os.environ.get(NO_LOGIN) == "1"):
        return Text("This coldpost server has no login, so it answers its own machine alone.")
    return Dashboard().__panel__()


def check_access(address: str, origins: Sequence[str], users: Path | None, no_login: bool) -> None:
    if users is not None:
        try:  # Panel would take the name of a missing file as a password for everyone
            passwords = json.loads(users.read_bytes())
        except (OSError, ValueError):
            passwords = None
        if not (
            isinstance(passwords, dict)
            and passwords
            and all(name and isinstance(word, str) and word for name, word in passwords.items())
        ):
            raise SettingsError(
                f'{users} must be a JSON file of user names and passwords, such as {{"name": "password"}}.'
            )
    hosts = [address, *(origin.rsplit(":", 1)[0] for origin in origins)]
    exposed = [host for host in hosts if not is_loopback(host)]
    if exposed and not (users or pn.config.oauth_provider or no_login):
        raise SettingsError(
            f"Serving at {exposed[0] or 'every address'} needs a login: give --users FILE, set up OAuth, or "
            "waive it with --no-login."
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
    if no_login:
        os.environ[NO_LOGIN] = "1"
    has_login = users or pn.config.oauth_provider
    try:
        port = port or _free_port(address)
        hosts = [
            "localhost",
            "127.0.0.1",
            address,
            *([] if is_loopback(address) else [socket.gethostname(), socket.getfqdn()]),
        ]
        server = pn.io.server.get_server(
            page,
            port=port,
            address=address,
            websocket_origin=[*(f"{host}:{port}" for host in hosts if host and ":" not in host), *origins],
            title="coldpost",
            prefix=prefix,
            basic_auth=str(users) if users else None,
            oauth_provider=pn.config.oauth_provider,
            cookie_secret=pn.config.cookie_secret or (_cookie_secret(service.store.root) if has_login else None),
            login_template=_LOGIN_PAGE if users else None,
            logout_template=_LOGIN_PAGE if users else None,
            websocket_max_message_size=_LARGEST_MESSAGE,
        )
    except (OSError, OverflowError) as error:
        raise SettingsError(
            f"Cannot listen on {address}, port {port}: {getattr(error, 'strerror', error)}. Try another --port."
        ) from error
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
        with replacing(path) as file:
            os.chmod(file.name, 0o600)  # noqa: PTH101
            file.write(secrets.token_hex(32).encode())
    return path.read_text()
