"""The lab server: real processes, reloaded, killed and shared."""

import json
import re
import sys

from playwright.sync_api import expect

import coldpost
from tests.browser.page import Page
from tests.support import COLDPOST, ROOT, Server, free_port, program, wait_until


def test_a_reload_picks_the_live_run_up_again(dashboard):
    dashboard.set(Preset="mini", Iterations=2400)
    dashboard.click("Denoise")
    dashboard.until(lambda: dashboard.picture("denoised"))
    dashboard.open(dashboard.tab.url).state("Denoising:")
    points = dashboard.until(dashboard.curve_lengths)[0]
    dashboard.until(lambda: dashboard.curve_lengths()[0] > points)
    dashboard.click("Stop")
    dashboard.state("Denoising stopped")


def test_a_killed_server_continues_its_search_and_the_page_follows(page, tmp_path):
    command = [COLDPOST, "serve", "--port", free_port()]
    with Server(command, tmp_path / "first") as server:
        page.open(server.url).field("Working size").select_option(label="64 px")
        page.set(Iterations=60, Search_steps=2)
        page.click("Find best T, σ")
        run_id = page.until(lambda: re.search(r"run=(\w+)", page.tab.url))[1]
        wait_until(lambda: coldpost.list_runs() and (study := coldpost.open_run(run_id).outcome) and study.finished)
        server.process.kill()
    before = coldpost.open_run(run_id)
    assert before.record.state == "running"
    page.state("Connection lost")
    with Server(command, tmp_path / "second"):
        page.state("Search finished")
    after = coldpost.open_run(run_id).outcome
    # A trial holds its own duration, so one that was run again would differ.
    assert all(after.trials[trial.number] == trial for trial in before.outcome.finished)
    assert (
        len({tuple(trial.values.values()) for trial in after.finished})
        == len(after.trials)
        > len(before.outcome.finished)
    )
    assert len(after.surfaces) == 3


def test_two_users_are_isolated_behind_the_documented_nginx_prefix(page, browser, tmp_path):
    (tmp_path / "users.json").write_text(json.dumps({"ada": "one", "bo": "two"}))
    port, proxy_port = free_port(), free_port()
    location = re.search(r"```nginx\n(.*?)```", (ROOT / "docs" / "server.md").read_text(), re.DOTALL)[1].replace(
        "5006", str(port)
    )
    paths = "".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; error_log stderr notice; events {{}}"
        f"http {{ access_log off; {paths} server {{ listen 127.0.0.1:{proxy_port}; {location} }} }}"
    )
    options = ["--users", tmp_path / "users.json", "--prefix", "/coldpost", "--origin", f"127.0.0.1:{proxy_port}"]
    url = f"http://127.0.0.1:{proxy_port}/coldpost/"
    with (
        Server([program("nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf"], tmp_path / "nginx", r"(nginx/\S+)"),
        Server([COLDPOST, "serve", "--port", port, *options], tmp_path / "log"),
    ):
        page.log_in(url, "ada", "two")
        page.shows("Invalid username or password")
        page.log_in(url, "ada", "one")
        page.set(Preset="mini", Iterations=2400)
        page.click("Denoise")
        page.until(lambda: page.picture("denoised"))

        other = Page(browser)
        other.log_in(url, "bo", "two")
        other.state("Ready")
        other.open(page.tab.url).shows("There is no such run.")
        assert other.picture("denoised") is None
        expect(other.tab.get_by_role("button", name="Stop", exact=True)).to_be_disabled()
        other.view("Runs")
        other.shows("No runs yet")
        page.view("Runs")
        expect(page.tab.get_by_role("cell", name="running")).to_be_visible()
        assert page.problems == other.problems == []


def test_panel_serve(page, tmp_path):
    port = free_port()
    flags = ["--address", "127.0.0.1", "--port", port, "--allow-websocket-origin", f"127.0.0.1:{port}"]
    with Server([sys.executable, "-m", "panel", "serve", ROOT / "app", *flags], tmp_path / "log"):
        page.open(f"http://127.0.0.1:{port}/app").click("Denoise")
        assert page.until(lambda: page.picture("denoised"))[0] == 241
        assert page.problems == []
