"""Redraw the screenshots from the dashboard, on its samples: `python -m assets.make [NAME…]`."""

import io
import itertools
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import FloatRect, sync_playwright

from tests.browser.page import CHROMIUM_FLAGS, Page
from tests.support import COLDPOST, Server, program


def shoot(page: Page, name: str, state: str, clip: FloatRect | None = None) -> None:
    page.tab.get_by_text(state).wait_for(timeout=900_000)
    page.tab.mouse.move(0, 0)
    page.tab.wait_for_timeout(2000)
    page.tab.screenshot(path=Path(__file__).with_name(f"{name}.png"), clip=clip)


def experiment(page: Page) -> None:
    page.click("Run the paper's experiment")
    shoot(page, "experiment", "Comparison finished", {"x": 302, "y": 213, "width": 1064, "height": 432})


def denoise(page: Page) -> None:
    page.start("Denoise")
    shoot(page, "denoise", "Denoising finished")


def restore(page: Page) -> None:
    page.choose("Task", "Reconstruct CT")
    page.choose("Sample", "head")
    page.shows("head.dcm")
    page.choose("CT", "Soft tissue")
    page.start("Reconstruct")
    shoot(page, "restore", "CT reconstruction finished")


def live(page: Page) -> None:
    """An animation, sped up, with a longer look at each result, and a screenshot of its search."""
    frames: list[tuple[Image.Image, int]] = []

    def film(state: str, every: int = 1) -> None:
        for turn in itertools.count():
            page.tab.wait_for_timeout(1000 * every)
            is_over = turn > 0 and state in page.tab.locator(".status .state").inner_text()
            page.tab.wait_for_timeout(1000 * is_over)
            frame = Image.open(io.BytesIO(page.tab.screenshot())).resize((1024, 576), Image.Resampling.LANCZOS)
            frames.append((frame.quantize(96), 2200 if is_over else 400))
            if is_over:
                return

    page.choose("Prior", "Deep image prior")
    page.click("Dismiss")
    page.click("Denoise")
    film("finished", every=5)
    for label, power in ("Temperature T", -4.5), ("Temperature T", -7.5), ("Prior scale σ", 0):
        page.slide(label, power)
        film("finished")
    page.start("Find best T, σ")
    film("Search finished", every=20)
    shoot(page, "tune", "Search finished")
    page.click("Apply the best")
    film("finished")
    (first, *rest), durations = zip(*frames, strict=True)
    first.save(Path(__file__).with_name("live.gif"), save_all=True, append_images=rest, duration=durations, loop=0)


RECIPES = {recipe.__name__: recipe for recipe in (experiment, denoise, restore, live)}

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server([COLDPOST, "serve", "--port", 0, "--data-dir", scratch], Path(scratch) / "log") as server,
        sync_playwright() as playwright,
    ):
        page = Page(playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS))
        for name in sys.argv[1:] or RECIPES:
            RECIPES[name](page.open(server.url))
