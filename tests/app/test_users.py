import getpass
import io
import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import argon2
import pytest

from coldpost import ColdpostError
from coldpost_app import passwords
from coldpost_app.logins import Logins
from coldpost_app.users import add_user
from tests.support import users_json


@pytest.fixture
def file(tmp_path):
    return tmp_path / "users.json"


@pytest.fixture
def users(command, monkeypatch, file):
    """Runs `coldpost users ARGUMENTS` on `file`, with `piped` on its standard input."""

    def run(*arguments, piped=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(piped))
        return command("users", *arguments, "--users", file)

    return run


@pytest.fixture
def cheap(monkeypatch):
    monkeypatch.setattr(passwords, "_HASHER", argon2.PasswordHasher.from_parameters(argon2.profiles.CHEAPEST))


def server_of(file):
    return Logins(file, file.with_name("logins.json"), "secret")


def test_a_new_file_is_private_and_holds_a_strong_hash_alone(users, file):
    done = users("add", "zoë", piped=" pässword \r\n")
    assert done.returncode == 0
    assert "ssword" not in file.read_text("utf-8") + done.stdout + done.stderr
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert list(file.parent.iterdir()) == [file]
    stored = json.loads(file.read_bytes())["zoë"]
    costs = argon2.extract_parameters(stored)
    assert (costs.type, costs.memory_cost >= 2**16, costs.time_cost >= 3) == (argon2.Type.ID, True, True)  # RFC 9106
    assert [server_of(file).is_password("zoë", word) for word in (" pässword ", "pässword", stored)] == [
        True,
        False,
        False,
    ]


def test_the_reference_implementations_hash_is_understood_and_a_damaged_one_is_no_password():
    stored = "$argon2i$v=19$m=65536,t=2,p=4$c29tZXNhbHQ$RdescudvJCsgt3ub+b+dWRWJTmaaJObG"  # from its README
    assert passwords.matches(stored, "password")
    for damaged in stored[:8], stored[:40], stored + "é":
        assert not passwords.matches(damaged, damaged)


def test_plain_passwords_are_refused_until_the_file_is_converted(users, file, cheap):
    file.write_text(users_json(ada="one!")[:-1] + ', "bö": "twö! ", "cy": "three!"}', "utf-16")
    kept = json.loads(file.read_bytes())["ada"]
    with pytest.raises(ColdpostError, match=r"'bö' is plain text.*coldpost users hash") as caught:
        server_of(file)
    assert "!" not in str(caught.value)
    assert "Hashed 2 plain passwords" in users("hash").stderr
    converted = file.read_text("utf-8")
    assert "!" not in converted
    assert json.loads(converted)["ada"] == kept
    assert all(server_of(file).is_password(*pair) for pair in (("ada", "one!"), ("bö", "twö! "), ("cy", "three!")))
    assert "Hashed 0" in users("hash").stderr
    assert file.read_text("utf-8") == converted


def test_an_edit_ends_only_the_logins_it_should(users, file, cheap, caplog):
    file.write_text(users_json(ada="one!", bo="two!", cy="three!"), "utf-16")
    server = server_of(file)
    tokens = [server.begin(name, days=1) for name in ("ada", "bo", "cy")]
    assert "Changed the password of bo" in users("add", "bo", piped="new!").stderr
    assert users("remove", "cy").returncode == 0
    assert "!" not in file.read_text()
    server.refresh()
    caplog.clear()
    for each in server, server_of(file):
        assert list(map(each.user_of, tokens)) == ["ada", None, None]
        tries = ("ada", "one!"), ("bo", "new!"), ("bo", "two!"), ("cy", "three!")
        assert [each.is_password(*pair) for pair in tries] == [True, True, False, False]
    assert not caplog.records


def test_an_edit_keeps_the_files_link_owner_and_permissions(users, file, cheap):
    target = file.with_name("real.json")
    target.write_text('{"ada": "one"}')
    target.chmod(0o640)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(target, *owner)
    file.symlink_to(target)
    assert users("remove", "ada").returncode == 0
    assert json.loads(target.read_text()) == {}
    assert (target.stat().st_uid, target.stat().st_gid, stat.S_IMODE(target.stat().st_mode)) == (*owner, 0o640)


def test_an_oauth_list_stays_one(users, file):
    file.write_text("[]")
    for action, name in ("add", "ada"), ("add", "bo"), ("add", "bo"), ("remove", "ada"):
        assert users(action, name).returncode == 0
    assert json.loads(file.read_text()) == ["bo"]


def test_edits_at_the_same_moment_lose_no_user(file, cheap):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: add_user(file, name, "word"), "abcd"))
    assert sorted(json.loads(file.read_text())) == list("abcd")


@pytest.mark.parametrize(
    ("content", "arguments", "piped", "cause"),
    [
        ('{"ada": "one"}', ["add", "bo"], "\n", "A password is"),
        ('{"ada": "one"}', ["add", "bo "], "two", "A user name is"),
        ('{"ada": "one"}', ["remove", "bo"], "", "has no user 'bo'"),
        ('{"ada": "one",}', ["add", "bo"], "two", "line 1, column 14 is not JSON"),
        ('"ada"', ["add", "bo"], "two", "something else"),
    ],
)
def test_a_refused_edit_changes_nothing(users, file, content, arguments, piped, cause):
    file.write_text(content)
    done = users(*arguments, piped=piped)
    assert (done.returncode, cause in done.stderr, file.read_text()) == (1, True, content)


def test_a_typed_password_must_be_repeated(command, file, monkeypatch):
    answers = iter(["one", "onr"])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr(getpass, "getpass", lambda prompt: next(answers))
    assert "differ" in command("users", "add", "ada", "--users", file).stderr
    assert not file.exists()
