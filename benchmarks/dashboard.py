"""The server under use, in Chromium on loopback: `dashboard [latency] [memory] [waiting]`."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Browser, sync_playwright

import coldpost
from coldpost.fitting.problem import Problem
from tests.browser.page import CHROMIUM_FLAGS, Page
from tests.support import COLDPOST, Server, program

# In the page, so that the driver's own delays do not count: from a click until the server's answer shows.
ROUND_TRIP = """async (button) => {
  const before = button.textContent, host = button.getRootNode(), started = performance.now()
  button.click()
  while (host.querySelector("button")?.textContent === before) await new Promise((next) => setTimeout(next, 2))
  return performance.now() - started
}"""


def waiting(browser: Browser, server: Server) -> None:
    """How long a user waits, and what the open page costs a run."""
    page, image = (
        Page(browser).open(server.url),
        Problem.simulated(coldpost.read_sample("chest").shrunk(256), 0.1).image,
    )
    coldpost.denoise(image, iterations=1)
    firsts, watched, alone = [], [], []
    for _ in range(3):
        page.open(server.url).tab.wait_for_timeout(1500)
        started = time.perf_counter()
        page.click("Denoise")
        page.until(lambda: page.picture("denoised"))
        firsts.append(time.perf_counter() - started)
        page.state("Denoising finished")
        watched.append(json.loads(page.download("Settings").path().read_text())["seconds"])
        alone.append(coldpost.denoise(image).progress.seconds)
    print(
        f"first picture after {np.round(firsts, 2)} s; a run takes {watched} s on the page, "
        f"{np.round(alone, 2)} s alone"
    )
    started = time.perf_counter()
    page.click("Find best T, σ")
    page.until(lambda: page.tab.wait_for_timeout(500) or (len(page.surfaces()) == 3 and all(page.surfaces())))
    first = time.perf_counter() - started
    page.tab.get_by_text("Search finished").wait_for(timeout=900_000)
    print(f"default search: first surfaces after {first:.0f} s, done after {time.perf_counter() - started:.0f} s")
    for preset in ("best", "mini"):
        page.set(Preset=preset)
        page.click("Denoise")
        page.state("left")
        started = time.perf_counter()
        page.click("Stop")
        page.until(lambda: "stopped" in page.tab.locator(".state").inner_text())
        print(f"Stop under {preset} shows after {time.perf_counter() - started:.2f} s")


def latency(browser: Browser, server: Server) -> None:
    """Ten pages open while two of them train."""
    pages = [Page(browser).open(server.url) for _ in range(10)]
    for page in pages[:2]:
        page.set(Preset="best", Iterations=2400)
        page.click("Denoise")
        page.state("left")
    delays = []
    for _ in range(10):
        for page in pages:
            delays.append(
                page.tab.get_by_role("button", name="a region")
                .or_(page.tab.get_by_role("button", name="Now drag"))
                .evaluate(ROUND_TRIP)
            )
            time.sleep(0.2)
    for page in pages[:2]:
        page.state("Denoising:")
        page.click("Stop")
    print(
        f"controls answer in {np.median(delays):.0f} ms at the median, {np.quantile(delays, 0.95):.0f} ms at "
        "the 95th percentile"
    )


def memory(browser: Browser, server: Server) -> None:
    def report(moment: str) -> None:
        print(f"{moment}: {psutil.Process(server.process.pid).memory_info().rss / 2**20:.0f} MB", flush=True)

    page = Page(browser)
    for opened in range(1, 51):
        page.open(server.url)
        if opened % 5 in (0, 3):
            page.set(Iterations=10)
            page.click("Denoise")
            page.state("Denoising finished")
        if opened % 10 == 0:
            report(f"after {opened} page opens and {2 * opened // 5} runs")
    page.set(Preset="mini", Iterations=2400)
    page.click("Denoise")
    page.state("left")
    # A frozen browser keeps its socket open and reads nothing.
    frozen = [child for child in psutil.Process().children(recursive=True) if "chrom" in child.name()]
    for process in frozen:
        process.suspend()
    try:
        for seconds in range(0, 41, 10):
            report(f"{seconds} s into a run whose client has stopped reading")
            time.sleep(10)
    finally:
        for process in frozen:
            process.resume()


if __name__ == "__main__":
    for name in sys.argv[1:] or ("waiting", "latency", "memory"):
        with (
            tempfile.TemporaryDirectory() as scratch,
            Server([COLDPOST, "serve", "--port", 0, "--data-dir", scratch], Path(scratch) / "log") as server,
            sync_playwright() as playwright,
        ):
            chromium = playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS)
            {"waiting": waiting, "latency": latency, "memory": memory}[name](chromium, server)
