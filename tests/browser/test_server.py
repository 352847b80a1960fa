"""The lab server: real processes, reloaded, killed and shared."""

import re
import sys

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


def panel_serve(port, log, *more):
    flags = ["--address", "127.0.0.1", "--port", port, "--allow-websocket-origin", f"127.0.0.1:{port}", *more]
    return Server([sys.executable, "-m", "panel", "serve", ROOT / "app", *flags], log)


def test_panels_own_passwords_open_no_dashboard(page, tmp_path):
    port, mistyped = free_port(), str(tmp_path / "user.json")
    with panel_serve(port, tmp_path / "log", "--basic-auth", mistyped, "--cookie-secret", "secret") as server:
        page.tab.context.request.post(f"http://127.0.0.1:{port}/login", form={"username": "ada", "password": mistyped})
        page.tab.goto(f"http://127.0.0.1:{port}/app")
        page.shows("coldpost serve --users FILE")
        assert page.button("Denoise").count() == 0
    assert "coldpost serve --users FILE" in server.log.read_text()


def test_panel_serve(page, tmp_path):
    port = free_port()
    with panel_serve(port, tmp_path / "log"):
        page.open(f"http://127.0.0.1:{port}/app").click("Denoise")
        assert page.until(lambda: page.picture("denoised"))[0] == 241
        assert page.problems == []
