import base64
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import panel as pn
import pytest

from coldpost import ColdpostError
from coldpost.images import files
from coldpost_app import server, visits
from coldpost_app.components.upload import Upload


@pytest.mark.parametrize(
    ("address", "origins"), [("0.0.0.0", []), ("", []), ("::", []), ("127.0.0.1", ["lab.example:443"])]
)
def test_reaching_beyond_loopback_needs_a_login_or_a_waiver(address, origins, tmp_path):
    with pytest.raises(ColdpostError, match="needs a login"):
        server.check_access(address, origins, None, no_login=False)
    server.check_access(address, origins, None, no_login=True)
    (tmp_path / "users.json").write_text('{"ada": "secret"}')
    server.check_access(address, origins, tmp_path / "users.json", no_login=False)


@pytest.mark.parametrize("content", [None, "hunter2", "[]", "{}", '{"ada": ""}', '{"ada": null}', '["ada"]'])
def test_a_users_file_must_name_users(content, tmp_path):
    if content is not None:
        (tmp_path / "users.json").write_text(content)
    with pytest.raises(ColdpostError, match="user names and passwords"):
        server.check_access("127.0.0.1", [], tmp_path / "users.json", no_login=False)


def test_panel_serve_without_a_login_turns_other_machines_away(monkeypatch):
    request = SimpleNamespace(remote_ip="192.0.2.7")  # a mock: nothing connects
    monkeypatch.setattr(
        pn,
        "state",
        SimpleNamespace(curdoc=SimpleNamespace(session_context=SimpleNamespace(request=request)), user=None),
    )
    assert "no login" in visits.page().object


def test_oauth_needs_a_list_of_users_however_the_server_is_started(monkeypatch, tmp_path):
    monkeypatch.setenv("PANEL_OAUTH_PROVIDER", "generic")
    with pytest.raises(ColdpostError, match="every account"):
        server.check_access("127.0.0.1", [], None, no_login=False)
    monkeypatch.setattr(visits, "dashboard", lambda: pn.pane.HTML("the dashboard"))
    monkeypatch.setattr(pn, "state", Mock(curdoc=None, user="ada"))
    assert "not among" in visits.page().object
    users = tmp_path / "users.json"
    monkeypatch.setenv(visits.USERS, str(users))
    assert "not among" in visits.page().object
    users.write_text('["ada", "bo"]')
    page = visits.page()
    sweep, _ = pn.state.add_periodic_callback.call_args.args
    for listed, shown in ('["ada"]', "the dashboard"), ("[]", "not among"):
        users.write_text(listed)
        sweep()
        assert shown in page[0].object


def test_the_server_counts_an_uploads_bytes_whatever_the_browser_claims(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    received = []
    upload = Upload(lambda files: received.append(files[0].data), nullcontext)

    def send(offset, chunk):
        upload._handle_msg(
            {
                "name": "x",
                "size": 8,
                "total": 8,
                "index": 0,
                "count": 1,
                "offset": offset,
                "chunk": base64.b64encode(chunk),
            }
        )

    send(0, b"123456")
    with pytest.raises(ColdpostError, match="larger than the limit"):
        send(6, b"123456")
    send(0, b"1234")
    send(4, b"5678")
    assert received == [b"12345678"]
