"""The lab server: real processes, reloaded, killed and shared."""

import os
import re
import subprocess
import sys

import pytest

import coldpost
from tests.support import COLDPOST, ROOT, Server, free_port, wait_until


def test_a_reload_picks_the_live_run_up_again(dashboard):
    dashboard.set(Iterations=1200)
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
        page.open(server.url).choose("Working size", "64 px")
        page.set(Preset="paper", Iterations=20, Search_steps=1)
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
    assert len(after.surfaces) == 2


def panel_serve(port, *more):
    flags = ["--address", "127.0.0.1", "--port", str(port), "--allow-websocket-origin", f"127.0.0.1:{port}", *more]
    return [sys.executable, "-m", "panel", "serve", ROOT / "app", *flags]


@pytest.mark.parametrize(
    ("flags", "variables"),
    [
        ("--auth-module auth.py", {}),
        ("", {"BOKEH_AUTH_MODULE": "auth.py"}),
        ("--basic-auth word --cookie-secret s", {}),
        ("--oauth-provider generic --oauth-key k --oauth-secret s --cookie-secret s", {}),
    ],
)
def test_panel_serve_does_not_start_with_a_login(tmp_path, flags, variables):
    (tmp_path / "auth.py").write_text("login_url = '/login'\ndef get_user(handler): return 'ada'")
    command, environment = panel_serve(free_port(), *flags.split()), os.environ | variables
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 1
    assert "coldpost serve --users FILE" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_panel_serve(page, tmp_path):
    port = free_port()
    with Server(panel_serve(port), tmp_path / "log"):
        page.open(f"http://127.0.0.1:{port}/app").click("Denoise")
        assert page.until(lambda: page.picture("denoised"))[0] == 241
        assert page.problems == []


def test_a_page_that_outlasts_its_session_while_loading_asks_the_internet_for_nothing(page, tmp_path):
    def slowly(route):
        page.tab.wait_for_timeout(1500)
        route.continue_()

    port, impatient = free_port(), ["--unused-session-lifetime", "100", "--check-unused-sessions", "100"]
    with Server(panel_serve(port, *impatient), tmp_path / "log"):
        page.tab.route("**/panel.min.js*", slowly)
        page.open(f"http://127.0.0.1:{port}/app").view("Measure")
        page.shows("measure here")
        assert page.problems == []
