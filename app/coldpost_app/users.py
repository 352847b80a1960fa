"""The users file: `{"name": "password's hash", ...}`, or for OAuth `["name", ...]`."""

import json
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coldpost.atomic import holding, replacing
from coldpost.errors import SettingsError
from coldpost_app.passwords import hashed, is_hash

Users = dict[str, str | None]
"""Password hashes by name. None is for a user whom the OAuth provider vouches for."""

_LOG = logging.getLogger("coldpost")


def read_users(path: Path) -> Users:
    """Read the users for a server that is about to start: there must be one, and all must be usable."""
    entries = _entries(path)
    users = _usable(entries)
    if flaw := _flaw(entries, users):
        raise _refusal(path, flaw)
    return users


class UsersFile:
    """A running server's view of the file. Whoever has no usable entry in it is out, even if that is everyone."""

    def __init__(self, path: Path) -> None:
        self.path, self.users = path, read_users(path)
        self.has_passwords = None not in self.users.values()
        self._complaint = ""

    def refresh(self) -> None:
        try:
            entries = _entries(self.path)
        except SettingsError as error:  # an editor may be halfway through saving it
            self._complain(f"{error} The users stay as they were.")
            return
        users = _usable(entries)
        if users and isinstance(entries, dict) != self.has_passwords:
            users, flaw = {}, "changing between passwords and OAuth needs a restart"
        else:
            flaw = _flaw(entries, users)
        self.users = users
        self._complain(flaw and f"{_refusal(self.path, flaw)} {'The others' if users else 'Nobody'} can log in.")

    def _complain(self, complaint: str) -> None:
        if complaint and complaint != self._complaint:
            _LOG.warning("%s", complaint)
        self._complaint = complaint


def wants_password(path: Path) -> bool:
    """Whether a new user of this file, which need not exist yet, has one."""
    return not os.path.lexists(path) or not isinstance(_entries(path), list)


def add_user(path: Path, name: str, password: str | None) -> bool:
    """Add `name`, or change their password. True if they are new."""
    with _editing(path) as entries:
        is_new = name not in entries
        if isinstance(entries, dict):
            assert password is not None
            entries[name] = hashed(password)
        elif is_new:
            entries.append(name)
    return is_new


def remove_user(path: Path, name: str) -> None:
    _entries(path)  # a mistyped path is named as such, and makes no folder
    with _editing(path) as entries:
        if name not in entries:
            raise SettingsError(f"{path} has no user {name!r}.")
        if isinstance(entries, dict):
            del entries[name]
        else:
            entries[:] = [each for each in entries if each != name]


def hash_passwords(path: Path) -> int:
    """Replace each plain password by its hash, and count them."""
    _entries(path)  # as in `remove_user`
    with _editing(path) as entries:
        if isinstance(entries, list):
            return 0
        plain = {name: word for name, word in entries.items() if _is_text(word) and not is_hash(word)}
        entries |= {name: hashed(word) for name, word in plain.items()}
    return len(plain)


@contextmanager
def _editing(path: Path) -> Iterator[dict[str, Any] | list[Any]]:
    """The entries, which are written back afterwards."""
    target = Path(os.path.realpath(path))
    with holding(target.parent):
        entries = _entries(path) if target.exists() else {}
        if not isinstance(entries, dict | list):
            raise _refusal(path, _flaw(entries, {}))
        yield entries
        with replacing(target) as file:
            _copy_access(target, Path(file.name))
            file.write(f"{json.dumps(entries, indent=2, ensure_ascii=False)}\n".encode())


def _copy_access(old: Path, new: Path) -> None:
    """A server that could not read the file after `sudo coldpost users remove` would keep its users as they were."""
    new.chmod(0o600)
    if old.exists():
        if hasattr(os, "chown"):
            os.chown(new, old.stat().st_uid, old.stat().st_gid)
        shutil.copystat(old, new)


def _entries(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            return {}
        cause = _syntax_error(error)
    except UnicodeDecodeError:
        cause = "it is not UTF-8 or UTF-16"
    except OSError as error:
        cause = f"it cannot be read: {error.strerror}"
    raise _refusal(path, cause)


def _syntax_error(error: json.JSONDecodeError) -> str:
    """Python reports a trailing comma at the bracket after it, which may be on a later line."""
    if error.doc[error.pos :].startswith(("}", "]")) and (comma := re.search(r",\s*\Z", error.doc[: error.pos])):
        error = json.JSONDecodeError("No comma may follow the last entry", error.doc, comma.start())
    return f"line {error.lineno}, column {error.colno} is not JSON: {error.msg.removesuffix(' at')}"


def _usable(entries: Any) -> Users:
    if isinstance(entries, dict):
        return {name: word for name, word in entries.items() if name and _is_text(word) and is_hash(word)}
    return dict.fromkeys(filter(_is_text, entries)) if isinstance(entries, list) else {}


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value)


def _flaw(entries: Any, usable: Users) -> str:
    if not isinstance(entries, dict | list):
        return "it holds something else"
    for entry in entries:
        if not _is_text(entry):
            return "one of its names is empty, or not text"
        if entry not in usable and isinstance(entries, dict) and _is_text(entries[entry]):
            return f"the password of {entry!r} is plain text. `coldpost users hash --users FILE` converts the file"
        if entry not in usable:
            return f"the password of {entry!r} is empty, or not text"
    return "" if entries else "it names nobody"


def _refusal(path: Path, cause: str) -> SettingsError:
    return SettingsError(
        f"{path} must hold user names and passwords, as `coldpost users add` writes them, or for OAuth a list of "
        f"names, but {cause}."
    )
