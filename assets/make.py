"""Redraw the screenshots and the animation from the dashboard, on its samples: `python -m assets.make [NAME…]`."""

import io
import sys
import tempfile
from pathlib import Path

import PIL.Image
from playwright.sync_api import sync_playwright

from tests.browser.page import CHROMIUM_FLAGS, Page
from tests.support import COLDPOST, Server, program


def shoot(page: Page, name: str, state: str) -> None:
    page.tab.get_by_text(state).wait_for(timeout=900_000)
    page.tab.mouse.move(0, 0)
    page.tab.wait_for_timeout(2000)
    page.tab.screenshot(path=Path(__file__).with_name(f"{name}.png"))


def live(page: Page) -> None:
    """The whole loop, with the waits shortened."""
    frames: list[PIL.Image.Image] = []
    durations: list[int] = []

    def film(state: str, every: int) -> None:
        is_last = False
        while not is_last:
            page.tab.wait_for_timeout(every)
            is_last = page.tab.get_by_text(state).count() > 0
            page.tab.wait_for_timeout(800 * is_last)
            frames.append(PIL.Image.open(io.BytesIO(page.tab.screenshot())).resize((1024, 576), PIL.Image.LANCZOS))
            durations.append(2200 if is_last else 500)

    page.start("Denoise")
    film("Denoising finished", 6000)
    for label, power in ("Temperature T", -4), ("Temperature T", -6.5), ("Prior scale σ", -2):
        page.slide(label, power)
        film("Denoising finished", 3000)
    page.start("Find best T, σ")
    film("Search finished", 15_000)
    page.click("Apply the best")
    film("Denoising finished", 2000)
    path = Path(__file__).with_name("live.gif")
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0)


def denoise(page: Page) -> None:
    page.start("Denoise")
    shoot(page, "denoise", "Denoising finished")


def tune(page: Page) -> None:
    page.start("Find best T, σ")
    shoot(page, "tune", "Search finished")


def restore(page: Page) -> None:
    page.choose("Task", "Reconstruct CT")
    page.choose("Sample", "head")
    page.shows("head.dcm")
    page.choose("CT", "Soft tissue")
    page.start("Reconstruct")
    shoot(page, "restore", "CT reconstruction finished")


RECIPES = {recipe.__name__: recipe for recipe in (live, denoise, tune, restore)}

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server([COLDPOST, "serve", "--port", 0, "--data-dir", scratch], Path(scratch) / "log") as server,
        sync_playwright() as playwright,
    ):
        page = Page(playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS))
        for name in sys.argv[1:] or RECIPES:
            RECIPES[name](page.open(server.url))
