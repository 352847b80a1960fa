import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import coldpost
from tests.support import COLDPOST, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_examples(page, folder, monkeypatch):
    """The files that they wrote."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", f"{Path(COLDPOST).parent}{os.pathsep}{os.environ['PATH']}")
    names = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL):
        exec(code, names) if language == "python" else subprocess.run(["sh", "-ec", code], check=True)
    return {str(path.relative_to(folder)) for path in folder.glob("*/*")}


def test_the_restoration_examples_run(tmp_path, monkeypatch):
    written = run_examples("restoration.md", tmp_path, monkeypatch)
    assert {"filled/chest.restored.dcm", "enlarged/chest.restored.dcm", "scanned/head.restored.tif"} <= written


def test_the_measurements_example_runs(tmp_path, monkeypatch, capsys):
    run_examples("measurements.md", tmp_path, monkeypatch)
    assert float(capsys.readouterr().out.split()[0]) > 20


def test_the_usage_examples_run(tmp_path, monkeypatch, capsys):
    written = run_examples("usage.md", tmp_path, monkeypatch)
    assert {
        "from-python/chest.denoised.dcm",
        "search/chest.tune.html",
        "denoised/leg.std.tif",
        "comparison/chest.compare.csv",
    } <= written
    assert "tune chest.dcm finished Study" in capsys.readouterr().out


def test_the_walk_through_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "series.md").read_text(), re.DOTALL)[1], names)
    assert names["found"]["std"].result < names["found"]["std"].input / 2
    assert np.load("denoised/scan.denoised.npy").shape == (3, 96, 96)
    assert "lesion_kept" in Path("scan.csv").read_text()


def test_the_readme_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = coldpost.read_sample("chest").shrunk(64)
    coldpost.save_result(coldpost.denoise(image, iterations=1), image, ".")[0].rename("chest.dcm")
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[1], names)
    assert names["result"].std.shape == image.pixels.shape


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
