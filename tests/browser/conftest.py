import pytest
from playwright.sync_api import sync_playwright

from tests.browser.page import CHROMIUM_FLAGS, Page
from tests.support import COLDPOST, Server, program


@pytest.fixture(scope="package")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    page = Page(browser)
    yield page
    for context in browser.contexts:
        context.close()


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with Server([COLDPOST, "serve", "--port", 0, "--data-dir", folder], folder / "log") as server:
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def dashboard(page, server):
    """An open page, which must log no error and ask nothing of another machine."""
    yield page.open(server.url)
    assert page.problems == []
