"""`coldpost users`. A password is never an argument, which other users and the shell's history could see."""

import getpass
import sys
from pathlib import Path

from coldpost.errors import SettingsError
from coldpost_app.cli.terminal import say
from coldpost_app.users import add_user, hash_passwords, remove_user, wants_password


def add(path: Path, name: str) -> None:
    if not (name and name.isprintable() and name == name.strip()):  # the login form could not send it
        raise SettingsError(f"A user name is printable text with no space at either end, not {name!r}.")
    password = _ask_password(name) if wants_password(path) else None
    if add_user(path, name, password):
        say(f"Added {name} to {path}.")
    else:
        say(f"Changed the password of {name} in {path}." if password else f"{name} is already in {path}.")


def remove(path: Path, name: str) -> None:
    remove_user(path, name)
    say(f"Removed {name} from {path}. Their runs stay.")


def convert(path: Path) -> None:
    count = hash_passwords(path)
    say(f"Hashed {count} plain password{'s' * (count != 1)} in {path}.")


def _ask_password(name: str) -> str:
    try:
        if sys.stdin.isatty():
            password = getpass.getpass(f"Password for {name}: ")
            if password != getpass.getpass("Once more: "):
                raise SettingsError("The two passwords differ; nothing was changed.")
        else:
            password = sys.stdin.readline().rstrip("\r\n")
    except (EOFError, UnicodeDecodeError):
        password = ""
    if not (password and password.isprintable()):
        raise SettingsError("A password is one line of printable text, typed at the prompt or piped in.")
    return password
