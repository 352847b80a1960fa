import re
import stat

import pytest

from coldpost import ColdpostError
from coldpost_app import logins
from coldpost_app.logins import Logins
from coldpost_app.origins import Origin, Origins
from coldpost_app.users import read_users
from tests.support import users_json


@pytest.fixture
def users(tmp_path):
    (tmp_path / "users.json").write_text(users_json(ada="one", bo="two", cy="three", di="four"))
    return tmp_path / "users.json"


def started(users):
    return Logins(users, users.with_name("logins.json"), "secret")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_file_is_read_as_editors_save_it(users, encoding):
    users.write_text(users_json(zoë="pässword"), encoding)
    assert list(read_users(users)) == ["zoë"]
    assert started(users).is_password("zoë", "pässword")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"ada": "hunter2"\n"bo": "two"}', "line 3, column 1 "),
        ('{\n  "ada": "hunter2",\n\n}', "line 2, column 19 .* comma"),
        ('[\r\n"ada", ]', "line 2, column 6 .* comma"),
    ],
)
def test_a_syntax_error_names_its_place_and_no_password(users, text, cause):
    users.write_text(text)
    with pytest.raises(ColdpostError, match=cause) as caught:
        read_users(users)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("restart", [False, True])
def test_a_login_ends_with_its_user_its_password_or_its_log_out(users, restart):
    server = started(users)
    tokens = [server.begin(name, days=1) for name in ("ada", "bo", "cy", "di", "di")]
    server.end(tokens[3])
    original = users.read_text()
    for text in users_json(ada="one", bo="changed", di="four"), original:
        users.write_text(text)
        server = started(users) if restart else server
        server.refresh()
        assert [server.user_of(token) for token in tokens] == ["ada", None, None, None, "di"]
    kept = users.with_name("logins.json")
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    assert not any(secret in kept.read_text() for secret in (*tokens, "four"))


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("{}", []),
        ("[]", []),
        ("", []),
        ("\ufeff\n", []),
        ("null", []),
        ('["ada", "bo"]', []),
        (users_json(ada="one", bo=""), ["ada"]),
        (users_json(ada="one", bo=None), ["ada"]),
        (users_json(ada="one", cy=3), ["ada"]),
        (users_json(ada="one")[:-1] + ', "bo": "two"}', ["ada"]),
    ],
    ids=lambda value: re.sub(r"\$argon2[^\"]*", "hash", str(value)),  # a salt differs between test processes
)
def test_whoever_has_no_usable_entry_is_out(users, text, left, caplog):
    server = started(users)
    tokens = [server.begin(name, days=1) for name in ("ada", "bo")]
    caplog.clear()
    users.write_text(text, "utf-8")
    server.refresh()
    server.refresh()
    assert list(filter(None, map(server.user_of, tokens))) == list(filter(server.knows, ["ada", "bo"])) == left
    assert server.have_passwords
    assert len(caplog.records) == 1
    users.write_text(users_json(ada="one", bo="two"))
    server.refresh()
    assert server.knows("bo")
    assert server.user_of(tokens[1]) is None


def test_an_emptied_oauth_list_lets_nobody_in_and_asks_for_no_password(users):
    users.write_text('["ada"]')
    server = started(users)
    token = server.begin("ada", days=1)
    users.write_text("[]")
    server.refresh()
    assert (server.user_of(token), server.knows("ada"), server.have_passwords) == (None, False, False)


def test_a_login_expires(users, monkeypatch):
    server = started(users)
    token, later = server.begin("ada", days=1), logins.time.time() + 86_401
    monkeypatch.setattr(logins.time, "time", lambda: later)
    server.refresh()
    assert server.user_of(token) is None


def test_moving_the_users_file_changes_no_password(users, caplog):
    server = started(users)
    caplog.clear()
    users.rename(users.with_name("moved"))
    for _ in range(2):
        server.refresh()
    assert [server.is_password("ada", word) for word in ("one", str(users), "")] == [True, False, False]
    assert not server.is_password("eve", str(users))
    assert len(caplog.records) == 1


@pytest.mark.parametrize(
    ("flag", "page", "allowed"),
    [
        ("lab.example.org:443", "https://lab.example.org", True),
        ("https://Lab.Example.org/", "https://lab.example.org", True),
        ("lab.example.org", "https://lab.example.org", True),
        ("lab.example.org:8443", "https://lab.example.org:8443", True),
        ("*.example.org", "https://lab.example.org", True),
        ("[2001:db8::1]:8080", "http://[2001:db8::1]:8080", True),
        ("lab.example.org:443", "http://lab.example.org", False),
        ("https://lab.example.org", "http://lab.example.org", False),
        ("lab.example.org", "https://lab.example.org:8443", False),
        ("lab.example.org", "https://lab.example.org.example.com", False),
        ("lab.example.org", "null", False),
    ],
)
def test_an_origin_matches_what_browsers_send(flag, page, allowed):
    assert Origins([Origin.parse(flag)], is_shared=True).allow(page, "lab.example.org") == allowed


def test_a_visit_by_address_needs_no_flag_but_one_by_name_does():
    shared, private = Origins([], is_shared=True), Origins([], is_shared=False)
    assert shared.allow("http://192.0.2.7:5006", "192.0.2.7:5006")
    assert private.allow("http://[::1]:5006", "[::1]:5006")
    assert not private.allow("http://192.0.2.7", "192.0.2.7")
    assert not shared.allow("http://192.0.2.8:5006", "192.0.2.7:5006")
    assert not shared.allow("http://192.0.2.7:8000", "192.0.2.7:5006")
    assert not shared.allow("http://other.example:5006", "other.example:5006")


def test_tls_is_known_from_the_origin_even_if_the_proxy_is_silent():
    origins = Origins([Origin.parse("lab.example.org:443"), Origin.parse("plain.example.org")], is_shared=True)
    assert [origins.have_tls(host) for host in ("lab.example.org", "plain.example.org", "localhost:5006")] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("flag", ["", "https://lab.example.org/coldpost", "ftp://lab", "lab:port", "lab:70000"])
def test_a_bad_origin_is_refused_in_words(flag):
    with pytest.raises(ColdpostError, match="An origin is"):
        Origin.parse(flag)
