"""The flags of `coldpost tune` and `coldpost compare`."""

import csv
import json

import pytest

from coldpost import ColdpostError
from coldpost_app.cli.studies import box_from

SMALL = ("sample:chest", "--size", 32, "--add-noise", 0.1, "--iterations", 1)


def test_a_search_stays_in_its_box_and_its_best_can_be_compared(command, tmp_path):
    done = command("tune", *SMALL, "--steps", 0, "--box", "prior-scale=2,5", "--save", "mine", "--json")
    outcome = json.loads(done.stdout)
    scales = [trial["prior_scale"] for trial in outcome["trials"] if trial["role"] == "search"]
    assert 2 <= min(scales) <= max(scales) <= 5
    assert outcome["verdict"][0] in done.stderr

    flags = ("--presets", "fast,mini", "--methods", "dip", "--variant", "mine", "--seeds", 1)
    assert command("compare", *SMALL, *flags, "-o", tmp_path).returncode == 0
    with (tmp_path / "chest.compare.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["preset"]]
    assert [(row["preset"], row["method"]) for row in rows] == [("fast", "dip"), ("mini", "dip"), ("fast", "mfvi")]
    assert float(rows[2]["prior_scale"]) == outcome["best"]["prior_scale"]


@pytest.mark.parametrize("text", ["temperature", "temperature=1", "temperature=1;2"])
def test_a_box_needs_two_numbers(text):
    with pytest.raises(ColdpostError, match="NAME=LOW,HIGH"):
        box_from([text])
