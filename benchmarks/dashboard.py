"""The server under use, in Chromium on loopback: `dashboard [upload|waiting|search|cost|latency|memory|runs]`."""

import json
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from bokeh.document import Document
from playwright.sync_api import Browser, Locator, sync_playwright

import coldpost
from benchmarks.data import folder
from coldpost.jobs.service import Service
from coldpost.jobs.store import Store
from coldpost.settings import Settings
from coldpost_app import page as dashboard_page
from coldpost_app.components.table import TextTable
from coldpost_app.state.session import Session
from coldpost_app.state.setup import Setup
from coldpost_app.state.source import sample_source
from tests.browser.page import CHROMIUM_FLAGS, Page
from tests.support import COLDPOST, Server, program

ROUNDS = 3
HAS_PICTURE = "models.find((each) => each.name === 'denoised').renderers[0].data_source.data.image.length"
HAS_MAP = HAS_PICTURE.replace("denoised", "map")
HAS_STOPPED = "models.some((each) => each.attributes.state === 'Denoising stopped')"
HAS_NEW_LABEL = "button.textContent !== label"


def seconds_from_click(button: Locator, condition: str) -> float:
    """Until `condition` holds and is painted. Timed in the page, so that the driver's own delays do not count."""
    return button.evaluate(f"""async (button) => {{
      const models = [...Bokeh.documents[0].all_models], label = button.textContent
      const started = performance.now()
      button.click()
      while (!({condition})) await new Promise((next) => setTimeout(next, 10))
      await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))
      return (performance.now() - started) / 1000
    }}""")


def upload(browser: Browser, server: Server) -> None:
    """From choosing a full radiograph to its first pictures, beside the Python call's. Round one warms both up.

    Denoise is pressed as soon as the file is sent. CPU time is the server's, and tells more on a busy machine.
    """
    path, page, process = folder() / "dicom" / "RG2_JPLL.dcm", Page(browser), psutil.Process(server.process.pid)

    def clocks(of: psutil.Process) -> np.ndarray:
        return np.array([time.perf_counter(), sum(of.cpu_times()[:2])])

    def in_python() -> np.ndarray:
        started, moments = clocks(psutil.Process()), []
        coldpost.denoise(coldpost.read_image(path), progress=lambda _: moments.append(clocks(psutil.Process())))
        return moments[0] - started

    def in_browser() -> list[np.ndarray]:
        page.open(server.url).tab.wait_for_timeout(1500)
        started, moments = clocks(process), []
        page.upload(path)
        page.state("Loading the image")
        page.button("Denoise").evaluate("(button) => button.click()")
        for condition in HAS_PICTURE, HAS_MAP:
            page.tab.wait_for_function(f"(models => {condition})([...Bokeh.documents[0].all_models])", polling=50)
            moments.append(clocks(process) - started)
        page.state("Denoising finished")
        return moments

    rounds = np.median([[in_python(), *in_browser()] for _ in range(ROUNDS)][1:], 0)
    for name, times in zip(("Python, first picture", "Browser, first tile", "Browser, all of it"), rounds, strict=True):
        print(
            "{}: {:.1f} s, and {:.1f} s of CPU time; ratios {:.2f} and {:.2f}".format(name, *times, *times / rounds[0])
        )


def cost(browser: Browser, server: Server) -> None:
    """What the open page costs a run. Watched and unwatched runs take turns, as the machine's speed drifts."""
    page, process = Page(browser), psutil.Process(server.process.pid)

    def page_thread_seconds() -> float:
        return next(each.user_time + each.system_time for each in process.threads() if each.id == process.pid)

    def run(watched: bool) -> tuple[float, float]:
        page.open(server.url).tab.wait_for_timeout(1500)
        before = page_thread_seconds()
        page.click("Denoise")
        url = page.until(lambda: "run=" in page.tab.url and page.tab.url)
        if not watched:
            page.tab.goto("about:blank")
        while process.cpu_percent(1) > 30:  # asking the page would cost more than the page does
            pass
        serving = page_thread_seconds() - before
        page.open(url).state("Denoising finished")
        return json.loads(page.download("Settings").path().read_text())["seconds"], serving

    runs = np.array([[run(watched) for watched in (True, False)] for _ in range(7)])
    (watched, serving), (unwatched, _) = np.median(runs, 0)
    print(f"watched {runs[:, 0, 0]} s, unwatched {runs[:, 1, 0]} s: medians {watched:.1f} and {unwatched:.1f} s")
    print(f"the server spends {serving:.2f} s of CPU time on the page, {serving / watched:.0%} of the run")


def waiting(browser: Browser, server: Server) -> None:
    """The first picture and Stop. The first round meets a server that has never trained."""
    page = Page(browser)
    for preset in ("untrained", "fast", "best"):
        pictures, stops = [], []
        for _ in range(5):
            page.open(server.url).set(Preset=preset, Iterations=600)
            page.tab.wait_for_timeout(1500)
            pictures.append(seconds_from_click(page.button("Denoise"), HAS_PICTURE))
            page.state("left")
            stops.append(seconds_from_click(page.button("Stop"), HAS_STOPPED))
        print(f"{preset}: first picture after {np.round(pictures, 2)} s, Stop shows after {np.round(stops, 2)} s")


def search(browser: Browser, server: Server) -> None:
    page = Page(browser).open(server.url)
    started = time.perf_counter()
    page.start("Find best T, σ")
    page.until(lambda: page.tab.wait_for_timeout(500) or (len(page.surfaces()) == 3 and all(page.surfaces())))
    first = time.perf_counter() - started
    page.tab.get_by_text("Search finished").wait_for(timeout=900_000)
    print(f"default search: first surfaces after {first:.0f} s, done after {time.perf_counter() - started:.0f} s")


def latency(browser: Browser, server: Server) -> None:
    """Ten pages open while two of them train."""
    pages = [Page(browser).open(server.url) for _ in range(10)]
    for page in pages[:2]:
        page.set(Preset="best", Iterations=1500)
        page.click("Denoise")
        page.state("left")
    delays = []
    for _ in range(10):
        for page in pages:
            toggle = page.button("Draw a region").or_(page.button("Now drag on the input"))
            delays.append(1000 * seconds_from_click(toggle, HAS_NEW_LABEL))
            time.sleep(0.2)
    for page in pages[:2]:
        page.state("Denoising:")
        page.click("Stop")
    median, slow = np.quantile(delays, [0.5, 0.95])
    print(f"controls answer in {median:.0f} ms at the median, {slow:.0f} ms at the 95th percentile")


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
    page.set(Preset="mini", Iterations=1500)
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


def runs() -> None:
    """What a redraw of the Runs view holds the event loop for, with 2,000 stored runs. It needs no browser."""
    with tempfile.TemporaryDirectory() as scratch:
        service = Service(Store(scratch))
        setup = Setup(replace(sample_source("chest"), size=32)).with_settings(Settings(iterations=1)).prepared()
        (job := service.submit(setup.work("denoise"))).done.wait()
        first = service.store.folder(job.run.record.id)
        for number in range(1, 2000):
            shutil.copytree(first, first.with_name(f"{number:016x}"))
        session, due = Session(service, "", setup), []
        session.view, started = "runs", time.perf_counter()
        layout = dashboard_page.Page(session, due.append, has_address=False).layout
        layout.get_root(Document())
        (table,), listed, delays = layout.select(TextTable), None, []
        while len(delays) < 100:
            time.sleep(0.1)
            session.touch()
            before = time.perf_counter()
            due.pop()()
            delays.append(1000 * (time.perf_counter() - before))
            listed = listed or (table.rows["body"] and time.perf_counter() - started)
        service.close()
    print(f"first listed after {listed:.1f} s; a redraw takes {np.median(delays):.0f} ms, at most {max(delays):.0f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (upload, waiting, search, cost, latency, memory)}
    for name in sys.argv[1:] or [*parts, "runs"]:
        if name == "runs":
            runs()
            continue
        with (
            tempfile.TemporaryDirectory() as scratch,
            Server([COLDPOST, "serve", "--port", 0, "--data-dir", scratch], Path(scratch) / "log") as server,
            sync_playwright() as playwright,
        ):
            chromium = playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS)
            parts[name](chromium, server)
