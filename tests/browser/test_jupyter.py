import json
import os
import sys
from pathlib import Path

from tests.browser.page import Page
from tests.support import ROOT, Server, free_port


def test_the_notebook_streams_while_its_kernel_stays_free(browser, tmp_path):
    notebook = json.loads((ROOT / "app" / "dashboard.ipynb").read_text())
    _, make, show, _, use = notebook["cells"]
    array = "import coldpost\narray = coldpost.read_sample('chest').pixels[600:696, 400:480]\n"
    make["source"] = array + make["source"].replace("Dashboard()", "Dashboard(array)")
    shape = "dashboard.result and print('shape', dashboard.result.mean.shape, dashboard.result.progress.fraction < 1)"
    notebook["cells"] = [
        make,
        show,
        show | {"id": "again"},
        use | {"id": "live", "source": shape},
        use | {"source": "dashboard.study and print('trials', len(dashboard.study.finished))"},
    ]
    (tmp_path / "dashboard.ipynb").write_text(json.dumps(notebook))

    port = free_port()
    offline = [
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    flags = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--IdentityProvider.token=secret",
        *offline,
    ]
    homes = {
        name: str(tmp_path / "home")
        for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    }
    with Server(
        [sys.executable, "-m", "jupyterlab", *flags],
        tmp_path / "log",
        r"is running (at)",
        cwd=tmp_path,
        env=os.environ | homes,
    ):
        page = Page(browser)
        page.tab.add_init_script(path=Path(__file__).with_name("stall.js"))
        page.tab.goto(f"http://127.0.0.1:{port}/lab/tree/dashboard.ipynb?token=secret")

        def run_cell(index):
            page.tab.locator(".jp-CodeCell .cm-content").nth(index).click()
            page.tab.keyboard.press("Control+Enter")

        page.shows("| Idle")
        page.tab.evaluate("stall()")
        page.tab.get_by_role("menuitem", name="Run", exact=True).click()
        page.tab.get_by_text("Run All Cells", exact=True).filter(visible=True).click()
        page.until(lambda: page.tab.evaluate("window.hasStalled"))
        page.shows("The dashboard has moved")
        page.state("Ready")
        app, notebook_area = (
            page.tab.locator(each).last.bounding_box() for each in (".app", ".jp-WindowedPanel-outer")
        )
        assert app["height"] <= notebook_area["height"]
        for view, text in (
            ("Measure", "measure here"),
            ("Compare", "Or press"),
            ("Runs", "No runs"),
            ("Denoise", "trust"),
        ):
            page.view(view)
            page.shows(text)
        page.set(Iterations=2000)
        page.click("Denoise")
        first = page.until(lambda: page.picture("denoised"))
        page.until(lambda: page.picture("denoised") != first and page.curve_lengths()[0] > 1)
        run_cell(3)
        page.shows("shape (96, 80) True")
        page.click("Stop")
        page.state("Denoising stopped")
        assert json.loads(page.download("Settings").path().read_text())["input"]["shape"] == [96, 80]

        page.set(Iterations=4, Search_steps=0)
        page.click("Find best T, σ")
        page.until(lambda: len(page.surfaces()) == 3 and all(page.surfaces()))
        page.click_surface()
        page.shows("The point you clicked")
        run_cell(4)
        page.shows("trials 4")
        (tmp_path / "scan.npy").write_bytes(b"\x93NUMPY" + bytes(12 * 2**20))  # over Jupyter's limit for one message
        page.upload(tmp_path / "scan.npy")
        page.shows("scan.npy is damaged")
        assert page.problems == []

        saved = tmp_path / "dashboard.ipynb"
        page.tab.keyboard.press("Control+s")
        page.until(lambda: "trials 4" in saved.read_text())
        assert saved.stat().st_size < 200_000
        page.tab.reload()
        page.shows("To show this dashboard as you left it")
        assert page.button("Denoise").count() == 0
        page.shows("| Idle")
        run_cell(1)
        page.state("Search finished")
        page.click("Denoise")
        page.state("Denoising finished")
        assert json.loads(page.download("Settings").path().read_text())["input"]["shape"] == [96, 80]
        page.tab.context.close()
