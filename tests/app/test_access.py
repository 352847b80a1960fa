import base64
import gc
from contextlib import nullcontext
from types import SimpleNamespace

import panel as pn
import pytest
from bokeh.application import Application
from bokeh.server.auth_provider import AuthModule
from bokeh.server.tornado import BokehTornado

from coldpost import ColdpostError
from coldpost.images import files
from coldpost_app import server, visits
from coldpost_app.components.upload import Upload
from coldpost_app.dashboard import Dashboard
from tests.support import users_json


@pytest.mark.parametrize(
    ("address", "origins"), [("0.0.0.0", []), ("", []), ("::", []), ("127.0.0.1", ["lab.example:443"])]
)
def test_reaching_beyond_loopback_needs_a_login_or_a_waiver(address, origins, tmp_path):
    with pytest.raises(ColdpostError, match="needs a login"):
        server.check_access(address, origins, None, no_login=False)
    server.check_access(address, origins, None, no_login=True)
    (tmp_path / "users.json").write_text(users_json(ada="secret"))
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


def test_oauth_needs_a_list_of_users(monkeypatch):
    monkeypatch.setenv("PANEL_OAUTH_PROVIDER", "generic")
    with pytest.raises(ColdpostError, match="every account"):
        server.check_access("127.0.0.1", [], None, no_login=False)


def test_a_script_of_the_users_own_gets_no_dashboard_behind_a_foreign_login(monkeypatch, tmp_path):
    (tmp_path / "auth.py").write_text("login_url = '/login'\nasync def get_user_async(handler): return 'ada'")
    servers = [BokehTornado({"/": Application()}, auth_provider=AuthModule(tmp_path / "auth.py"))]  # it never listens
    monkeypatch.setattr(pn, "state", SimpleNamespace(curdoc=SimpleNamespace(session_context=True)))
    try:
        with pytest.raises(ColdpostError, match="coldpost serve --users FILE"):
            Dashboard()
    finally:
        servers.clear()
        gc.collect()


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
