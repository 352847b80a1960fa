"""The addresses under which browsers may open the dashboard."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bokeh.server.util import match_host

from coldpost.errors import SettingsError

_PORTS = {"http": 80, "https": 443}
_FORM = re.compile(r"(?:(https?)://)?(?:([\w.*-]+)|\[([0-9a-f:.]+)\])(?::([0-9]{1,5}))?/?")


class Origin(NamedTuple):
    """An allowed origin. Without a scheme it stands for both, and without a port for the scheme's own."""

    scheme: str | None
    host: str
    port: int | None

    @classmethod
    def parse(cls, text: str) -> "Origin":
        found = _FORM.fullmatch(text.lower())
        if found is None or int(found[4] or 0) > 65_535:
            raise SettingsError(
                f"An origin is HOST, HOST:PORT or https://HOST, not {text!r}; a path goes into --prefix."
            )
        return cls(found[1], found[2] or found[3], int(found[4]) if found[4] else None)

    def covers(self, other: "Origin") -> bool:
        """`other` has a scheme."""
        if self == (None, "*", None):
            return True
        usual = _PORTS[other.scheme or "http"]
        is_host = self.host == other.host or ("*" in self.host and match_host(other.host, self.host))
        return is_host and self.scheme in (None, other.scheme) and (self.port or usual) == (other.port or usual)


@dataclass(frozen=True)
class Origins:
    named: Sequence[Origin]
    is_shared: bool
    """Whether other machines are meant to reach the server."""

    def allow(self, origin: str, host: str) -> bool:
        """Whether a page from `origin` may connect, given the request's Host header.

        A page from the very IP address that it connects to is the server's own. The same cannot be
        said of a name, which a stranger's DNS may point here.
        """
        try:
            page, asked = Origin.parse(origin), Origin.parse(host)
        except SettingsError:
            return False
        is_own = _is_address(asked.host) and (self.is_shared or is_loopback(asked.host)) and asked.covers(page)
        return is_own or any(each.covers(page) for each in self.named)

    def have_tls(self, host: str) -> bool:
        """Whether a request with this Host header came through a proxy that was named as speaking TLS."""
        try:
            asked = Origin.parse(f"https://{host}")
        except SettingsError:
            return False
        return any((each.scheme == "https" or each.port == 443) and each.covers(asked) for each in self.named)


def is_loopback(address: str) -> bool:
    if _is_address(address):
        return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
    return address.lower() == "localhost"


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return False
    return True
