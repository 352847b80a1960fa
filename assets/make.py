"""Redraw the screenshots from the dashboard, on its samples: `python -m assets.make [NAME…]`."""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.browser.page import CHROMIUM_FLAGS, Page
from tests.support import COLDPOST, Server, program


def shoot(page: Page, name: str, state: str) -> None:
    page.tab.get_by_text(state).wait_for(timeout=900_000)
    page.tab.mouse.move(0, 0)
    page.tab.wait_for_timeout(2000)
    page.tab.screenshot(path=Path(__file__).with_name(f"{name}.png"))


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


RECIPES = {recipe.__name__: recipe for recipe in (denoise, tune, restore)}

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server([COLDPOST, "serve", "--port", 0, "--data-dir", scratch], Path(scratch) / "log") as server,
        sync_playwright() as playwright,
    ):
        page = Page(playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS))
        for name in sys.argv[1:] or RECIPES:
            RECIPES[name](page.open(server.url))
