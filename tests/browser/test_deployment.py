"""The documented unit's flags behind the documented nginx block, with TLS. Chromium resolves its name to loopback."""

import json
import os
import re
import shlex
import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.page import CHROMIUM_FLAGS, Page
from tests.support import COLDPOST, ROOT, Server, free_port, program, users_json

DOCS = (ROOT / "docs" / "server.md").read_text()
URL = "https://lab.example.org/coldpost/"


@pytest.fixture
def visitor(browser, tmp_path):
    """Makes pages, each with cookies of its own. Its `port` is where nginx expects coldpost."""
    port, tls_port = free_port(), free_port()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab -keyout key -out cert"
    subprocess.run([program("openssl"), *request.split()], cwd=tmp_path, check=True, capture_output=True)
    location = re.search(r"```nginx\n(.*?)```", DOCS, re.DOTALL)[1].replace("5006", str(port))
    paths = "".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; error_log stderr notice; events {{}}"
        f"http {{ access_log off; {paths} server {{ listen 127.0.0.1:{tls_port} ssl; "
        f"ssl_certificate {tmp_path}/cert; ssl_certificate_key {tmp_path}/key; {location} }} }}"
    )
    rules = f"MAP lab.example.org:443 127.0.0.1:{tls_port}, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    flags = [*CHROMIUM_FLAGS, f"--host-resolver-rules={rules}", "--no-proxy-server", "--ignore-certificate-errors"]
    with (
        Server([program("nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf"], tmp_path / "nginx", r"(nginx/\S+)"),
        browser.browser_type.launch(executable_path=program("chromium"), args=flags) as chromium,
    ):

        def visitor():
            page = Page(chromium)
            page.tab.unroute_all()
            return page

        visitor.port = port
        yield visitor


@contextmanager
def documented_server(port, folder, **environment):
    command = re.search(r"ExecStart=\S+ (.*?[^\\])\n", DOCS, re.DOTALL)[1].replace("\\\n", "")
    flags = shlex.split(re.sub("/var/lib/coldpost|/etc/coldpost", str(folder), command))
    with Server([COLDPOST, *flags, "--port", port], folder / "log", env=os.environ | environment) as server:
        yield
    assert "Traceback" not in server.log.read_text()


def another_tab(page):
    tab = page.tab.context.new_page()
    tab.goto(URL)
    expect(tab.locator(".status .state")).to_be_visible()
    return tab


def test_passwords_isolate_users_and_logins_end(visitor, tmp_path):
    users = tmp_path / "users.json"
    users.write_text(users_json(ada="one", bö="two"), "utf-16")
    with documented_server(visitor.port, tmp_path):
        ada, bo = visitor(), visitor()
        ada.log_in(URL, "ada", "two")
        ada.shows("Invalid username or password")
        expect(ada.tab.get_by_label("User name")).to_have_value("ada")
        expect(ada.tab.get_by_label("Password")).to_be_focused()
        ada.tab.keyboard.type("one\n")
        ada.state("Ready")
        cookies = ada.tab.context.cookies()
        assert {(cookie["secure"], cookie["httpOnly"]) for cookie in cookies} == {(True, True)}
        ada.click("Denoise")
        ada.until(lambda: "run=" in ada.tab.url and ada.picture("denoised"))

        bo.tab.goto(f"http://127.0.0.1:{visitor.port}/coldpost")
        expect(bo.tab.get_by_label("Password")).to_be_visible()
        bo.log_in(ada.tab.url, "bö", "two")
        bo.shows("There is no such run.")
        assert bo.picture("denoised") is None
        bo.view("Runs")
        bo.shows("No runs yet")
        assert ada.problems == bo.problems == []

        left_open = another_tab(ada)
        ada.tab.get_by_role("link", name="Log out").click()
        expect(left_open.get_by_label("Password")).to_be_visible()
        ada.tab.context.add_cookies(cookies)
        ada.tab.goto(URL)
        expect(ada.tab.get_by_label("Password")).to_be_visible()

        bo.shows("No runs yet")
        subprocess.run([COLDPOST, "users", "add", "bö", "--users", users], input=b"three\n", check=True)
        expect(bo.tab.get_by_label("Password")).to_be_visible()
        bo.log_in(URL, "bö", "three")
        bo.state("Ready")
        users.write_text("{}")
        expect(bo.tab.get_by_label("Password")).to_be_visible()


class Provider(BaseHTTPRequestHandler):
    """Vouches at once for `server.user`, and notes where it was told to send the browser."""

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/user":
            return self.answer({"email": self.server.user})
        query = dict(parse_qsl(url.query))
        self.server.returns.append(query["redirect_uri"])
        self.send_response(302)
        self.send_header("Location", f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}")
        return self.end_headers()

    def do_POST(self):
        self.server.returns.append(
            dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))["redirect_uri"]
        )
        self.answer({"access_token": "token"})

    def answer(self, data):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.returns = []
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_oauth_admits_the_listed_users_until_they_log_out(visitor, provider, tmp_path):
    (tmp_path / "users.json").write_text('["ada@lab.example.org"]')
    urls = {
        f"PANEL_OAUTH_{part.upper()}_URL": f"http://127.0.0.1:{provider.server_port}/{part}"
        for part in ("authorize", "token", "user")
    }
    oauth = {"PANEL_OAUTH_PROVIDER": "generic", "PANEL_OAUTH_KEY": "key", "PANEL_OAUTH_SECRET": "secret", **urls}
    with documented_server(visitor.port, tmp_path, **oauth):
        page, provider.user = visitor(), "<b>eve</b>@example.org"
        page.tab.goto(URL)
        page.shows("<b>eve</b>@example.org is not among this server's users.")
        assert "user" not in {cookie["name"] for cookie in page.tab.context.cookies()}

        provider.user = "ada@lab.example.org"
        page.tab.get_by_role("button", name="Log in").click()
        page.state("Ready")
        assert set(provider.returns) == {URL}
        assert all(cookie["secure"] for cookie in page.tab.context.cookies())

        left_open = another_tab(page)
        page.tab.goto(f"{URL}logout")
        expect(left_open.get_by_text("You have logged out.")).to_be_visible()
        left_open.get_by_role("button", name="Log in").click()
        expect(left_open.locator(".status .state")).to_be_visible()
