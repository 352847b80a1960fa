import copy
import json
import pickle
import re
from dataclasses import dataclass

import numpy as np
import pytest

import coldpost
from coldpost import Notice
from coldpost.images.image import as_image
from coldpost.jobs import codec
from coldpost.notices import codes
from coldpost.operators import Operator
from tests.support import ROOT

NOISY = np.random.default_rng(0).normal(100, 5, (32, 32))


def test_the_docs_list_every_code_and_no_other():
    source = "".join(path.read_text() for path in (ROOT / "coldpost").rglob("*.py"))
    used = {code.replace("{name}", "NAME") for code in re.findall(r'(?:Notice|Finding|_note)\(\s*f?"([^"]+)"', source)}
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "notices.md").read_text(), re.MULTILINE)
    assert sorted(re.findall(r"`(.*?)`", " ".join(cells))) == sorted(used | {"uncoded"})


@pytest.mark.parametrize(
    "carried",
    [copy.deepcopy, lambda said: pickle.loads(pickle.dumps(said))],
    ids=["copy", "to a worker process"],
)
def test_a_notice_is_its_sentence_and_keeps_its_code(carried):
    notice = carried(Notice("colour", "It is in colour."))
    assert (notice, notice.code, json.dumps(notice)) == ("It is in colour.", "colour", '"It is in colour."')


def test_codes_reach_the_json_and_survive_the_stored_form(tmp_path):
    image = as_image(np.where(np.eye(32), np.nan, NOISY))
    result = coldpost.denoise(image, noise_level=20, iterations=1)
    assert "level-disagrees" in codes(result.warnings)
    described = json.loads(coldpost.save_result(result, image, tmp_path)[-1].read_bytes())
    assert list(zip(described["warning_codes"], described["warnings"], strict=True)) == [
        (each.code, each) for each in result.warnings
    ]
    assert described["input"]["notice_codes"] == ["not-finite"]
    again = codec.Packed.of(result).unpack(coldpost.Result)
    assert again.warnings == result.warnings
    assert [each.code for each in again.warnings + again.notices] == codes(result.warnings + result.notices)


def test_a_series_lists_each_code_once():
    result = coldpost.denoise_series(np.stack([NOISY, NOISY.T]), noise_level=20, iterations=1)
    (warning,) = (each for each in result.warnings if each.code == "level-disagrees")
    assert warning.startswith("Slices 0, 1: ")


def test_a_bare_sentence_of_a_users_operator_is_uncoded():
    @dataclass(frozen=True)
    class Doubtful(Operator):
        def image_shape(self, data):
            return data

        def on(self, shape, device):
            return lambda image: 2 * image

        def diagnose(self, data):
            return ("It may be so.",)

    result = coldpost.restore(NOISY, Doubtful(), noise_level=5, iterations=1)
    assert [each.code for each in result.warnings if each == "It may be so."] == ["uncoded"]


def test_the_notices_example_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "notices.md").read_text(), re.DOTALL)[1], {})
    assert "another noise level" in capsys.readouterr().out


def test_a_fans_warning_has_a_code():
    fan = coldpost.operators.FanBeam(range(0, 352, 11), 100, 200, 1)
    assert codes(fan.diagnose(as_image(NOISY + np.hanning(32) * np.arange(32)[:, None] * 50)))[0] != "uncoded"
