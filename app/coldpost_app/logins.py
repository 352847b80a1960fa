"""Which browsers are logged in. A login ends with its log-out, its user or its password."""

import hashlib
import hmac
import json
import logging
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import panel as pn

from coldpost.atomic import replacing
from coldpost.errors import RunError
from coldpost_app.passwords import matches
from coldpost_app.users import Users, UsersFile

_LOG = logging.getLogger("coldpost")


def logout_url() -> str | None:
    """The address of the log-out link on the current page; None where nobody is logged in."""
    is_served = pn.state.curdoc and pn.state.curdoc.session_context
    return "./logout" if is_served and pn.state.user else None


def write_private(path: Path, text: str) -> None:
    with replacing(path) as file:
        os.chmod(file.name, 0o600)  # noqa: PTH101
        file.write(text.encode())


class _Login(NamedTuple):
    user: str
    seal: str
    """A digest of the password that the login was made with."""
    expires: float


class Logins:
    """Kept in a file, so that they outlive a restart. A browser holds a token, and the file only its hash."""

    def __init__(self, users_file: Path, path: Path, secret: str) -> None:
        self._file, self._path, self._secret = UsersFile(users_file), path, secret
        self._logins: dict[str, _Login] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):  # then everyone logs in again
            self._logins = {key: _Login(*login) for key, login in json.loads(path.read_bytes()).items()}
        self.refresh()

    @property
    def have_passwords(self) -> bool:
        return self._file.has_passwords

    @property
    def _users(self) -> Users:
        return self._file.users

    def refresh(self) -> None:
        """Follow the users file, and end the logins that it no longer backs."""
        self._file.refresh()
        self._keep({key: login for key, login in self._logins.items() if self._holds(login)})

    def knows(self, user: str) -> bool:
        return user in self._users

    def is_password(self, user: str, password: str) -> bool:
        """Slow by design, and safe in any thread."""
        stored = self._users.get(user)
        return matches(stored, password) and self._users.get(user) == stored  # it may have changed meanwhile

    def begin(self, user: str, days: float) -> str:
        """The token for the browser of a user whom the file `knows`."""
        token, login = (
            secrets.token_hex(32),
            _Login(user, self._seal(user, self._users[user]), time.time() + 86_400 * days),
        )
        self._keep(self._logins | {_hashed(token): login})
        return token

    def user_of(self, token: str) -> str | None:
        login = self._logins.get(_hashed(token))
        return login.user if login else None

    def end(self, token: str) -> None:
        self._keep({key: login for key, login in self._logins.items() if key != _hashed(token)})

    def _holds(self, login: _Login) -> bool:
        return (
            self.knows(login.user)
            and login.seal == self._seal(login.user, self._users[login.user])
            and login.expires > time.time()
        )

    def _seal(self, user: str, password: str | None) -> str:
        return hmac.new(self._secret.encode(), json.dumps([user, password]).encode(), "sha256").hexdigest()

    def _keep(self, logins: dict[str, _Login]) -> None:
        if logins == self._logins:
            return
        self._logins = logins
        try:
            write_private(self._path, json.dumps(logins))
        except RunError as error:  # a full disk must neither lock users out nor, after a restart, undo a log-out
            _LOG.warning("%s Logins will not outlive a restart.", error)
            with suppress(OSError):
                self._path.unlink()


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
