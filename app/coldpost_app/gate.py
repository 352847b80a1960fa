"""The server's handlers for logging in and out, and for a page's connection. Panel's own do the OAuth."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode
from weakref import WeakSet

import panel as pn
from bokeh.server.auth_provider import AuthProvider
from panel.auth import AUTH_COOKIES, OAuthProvider, cookie_options
from panel.io.server import WSHandler
from tornado.template import Template
from tornado.web import HTTPError, RequestHandler, addslash

from coldpost_app.logins import Logins
from coldpost_app.origins import Origins

_TOKEN, _LOGGED_OUT = "coldpost-login", "coldpost-logged-out"  # cookies
_PAGE = Template((files(__package__) / "login.html").read_text("utf-8"))
_CHECKER = ThreadPoolExecutor(1, "coldpost-login")  # one password at a time, as each takes a core and 64 MB


@dataclass
class Gate:
    """What the handlers share. They find it in the application's settings."""

    origins: Origins
    logins: Logins | None
    sockets: WeakSet["Socket"] = field(default_factory=WeakSet)

    def user_of(self, handler: RequestHandler) -> str | None:
        """Panel reads the user from a cookie of its own, so that must agree with the login."""
        user = self.logins.user_of(handler.get_cookie(_TOKEN) or "") if self.logins else None
        claimed = handler.get_signed_cookie("user", max_age_days=pn.config.oauth_expiry)
        return user if user and claimed == user.encode() else None

    def sweep(self) -> None:
        """Close the pages whose login has ended."""
        if self.logins is not None:
            self.logins.refresh()
            for socket in [socket for socket in self.sockets if self.user_of(socket) is None]:
                self.sockets.remove(socket)
                socket.close()


class Socket(WSHandler):
    def check_origin(self, origin: str) -> bool:
        return self.settings["gate"].origins.allow(origin, self.request.host) or super().check_origin(origin)

    def open(self, *arguments: Any, **options: Any) -> Any:
        self.settings["gate"].sockets.add(self)
        return super().open(*arguments, **options)

    async def on_message(self, fragment: str | bytes) -> None:
        if self in self.settings["gate"].sockets:  # a browser may go on sending after it was told to close
            await super().on_message(fragment)


class AddSlash(RequestHandler):
    """Redirects a prefix without its slash, from which the page's relative addresses would lead astray."""

    def initialize(self, **context: Any) -> None:
        pass

    @addslash
    def get(self) -> None:
        pass


class _Door(RequestHandler):
    @property
    def gate(self) -> Gate:
        return self.settings["gate"]

    @property
    def logins(self) -> Logins:
        assert self.gate.logins is not None
        return self.gate.logins

    @property
    def home(self) -> str:
        application: Any = self.application
        return f"{application.prefix}/"

    def prepare(self) -> None:
        if self.gate.origins.have_tls(self.request.host):
            self.request.protocol = "https"  # which makes cookies Secure, even if the proxy does not say so
        self.set_header("Cache-Control", "no-store")
        self.gate.sweep()

    def admit(self, user: str) -> None:
        if not self.logins.knows(user):
            raise HTTPError(403, "%s is not among this server's users.", user)
        self.end_login()
        days = pn.config.oauth_expiry
        self.set_cookie(_TOKEN, self.logins.begin(user, days), expires_days=days, **cookie_options(self))

    def end_login(self) -> None:
        self.logins.end(self.get_cookie(_TOKEN) or "")
        self.gate.sweep()

    def show(self, problem: str = "", note: str = "", query: str = "", name: str = "") -> None:
        asks, login = self.logins.have_passwords, f"{self.home}login{query}"
        self.finish(_PAGE.generate(asks=asks, login=login, problem=problem, note=note, name=name))

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details.get("exc_info", (None, None))[1]
        explained = error.get_message() if isinstance(error, HTTPError) else None
        self.show(problem=explained or "Logging in failed; the server's log says why.")


class _PasswordLogin(_Door):
    def get(self) -> None:
        self.show(query=self._query)

    async def post(self) -> None:
        user, password = self.get_body_argument("username", ""), self.get_body_argument("password", "", strip=False)
        if not await asyncio.wrap_future(_CHECKER.submit(self.logins.is_password, user, password)):
            self.show("Invalid username or password.", query=self._query, name=user)
            return
        self.admit(user)
        self.set_signed_cookie("user", user, expires_days=pn.config.oauth_expiry, **cookie_options(self))
        self.redirect(self._next)

    @property
    def _query(self) -> str:
        return f"?{urlencode({'next': self._next})}"

    @property
    def _next(self) -> str:
        """There is one page, so of the address that was asked for only the query counts."""
        query = self.get_query_argument("next", "").partition("?")[2]
        return f"{self.home}?{query}" if query and query.isascii() and query.isprintable() else self.home


class _OAuthLogin(_Door):
    """Goes before the provider's handler in a class's bases."""

    @property
    def _redirect_uri(self) -> str:
        root = f"{self.request.protocol}://{self.request.host}"
        return pn.config.oauth_redirect_uri or (root if self.home == "/" else root + self.home)

    def prepare(self) -> None:
        """The provider still knows the browser, so after a log-out only a click may go there, not a reload."""
        super().prepare()
        if self.get_query_argument("again", None):
            self.clear_cookie(_LOGGED_OUT)
        elif self.get_cookie(_LOGGED_OUT):
            self.show(note="You have logged out.")

    def set_secure_cookie(self, name: str, value: Any, *arguments: Any, **options: Any) -> None:
        """Every provider's handler sets Panel's cookie once it knows the user."""
        if name == "user":
            self.admit(str(value))
        self.set_signed_cookie(name, value, *arguments, **options)


class _Logout(_Door):
    def get(self) -> None:
        self.end_login()
        for name in (_TOKEN, *AUTH_COOKIES):
            self.clear_cookie(name, **cookie_options(self))
        if not self.logins.have_passwords:
            self.set_cookie(_LOGGED_OUT, "1", **cookie_options(self, path="/"))
        self.show(note="You have logged out.")


class PasswordGate(AuthProvider):  # type: ignore[misc]
    login_url, login_handler, logout_url, logout_handler = "/login", _PasswordLogin, "/logout", _Logout

    @property
    def get_user(self) -> Callable[[RequestHandler], str | None]:
        return lambda handler: handler.settings["gate"].user_of(handler)


class OAuthGate(OAuthProvider):
    @property
    def get_user_async(self) -> Callable[[RequestHandler], Awaitable[str | None]]:
        vouched_for = super().get_user_async

        async def get_user(handler: RequestHandler) -> str | None:
            return handler.settings["gate"].user_of(handler) and await vouched_for(handler)

        return get_user

    @property
    def login_handler(self) -> type[RequestHandler]:
        return type("Login", (_OAuthLogin, super().login_handler), {})

    @property
    def logout_handler(self) -> type[RequestHandler]:
        return _Logout
