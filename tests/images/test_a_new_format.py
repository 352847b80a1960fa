"""The format that docs/architecture.md adds, from that page's own code."""

import re
from typing import BinaryIO

import numpy as np
import PIL.Image
import pytest

import coldpost
from coldpost.images import files, image
from coldpost.images.series.folders import files_at
from tests.support import ROOT

PIXELS = np.random.default_rng(0).integers(60, 200, (24, 32), np.uint8)


@pytest.fixture
def path(tmp_path, monkeypatch):
    names = vars(image) | {"BinaryIO": BinaryIO}
    exec(re.search(r"def open_pgm.*?(?=```)", (ROOT / "docs" / "architecture.md").read_text(), re.DOTALL)[0], names)
    monkeypatch.setitem(files.OPENERS, (b"P5",), names["open_pgm"])
    PIL.Image.fromarray(PIXELS).save(tmp_path / "scan.pgm")
    return tmp_path / "scan.pgm"


def test_it_is_found_in_a_folder_read_and_its_result_written(path):
    assert [file.name for file in files_at(path.parent)] == ["scan.pgm"]
    scan = coldpost.read_image(path)
    np.testing.assert_array_equal(scan.pixels, PIXELS, strict=True)
    denoised, *_ = coldpost.save_result(coldpost.denoise(scan, iterations=1), scan, path.parent)
    assert (denoised.suffix, coldpost.read_image(denoised).pixels.shape) == (".tif", PIXELS.shape)


def test_a_damaged_file_is_refused_in_a_sentence(path):
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(coldpost.ColdpostError, match="damaged or truncated"):
        coldpost.read_image(path)
