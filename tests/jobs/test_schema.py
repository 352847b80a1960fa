import subprocess
import sys
from dataclasses import dataclass, fields

import pytest

from coldpost.jobs import codec
from coldpost.jobs.schema import SCHEMA, Keys


@pytest.mark.parametrize("kind", SCHEMA, ids=lambda kind: kind.__name__)
def test_no_attribute_is_left_out_by_accident(kind):
    assert {each.name for each in fields(kind) if each.init} - {"unshrunk"} == SCHEMA[kind].by_attribute.keys()


def test_renaming_an_attribute_changes_no_stored_run(monkeypatch):
    @dataclass
    class Renamed:
        deviation: float
        scratch: int = 0

    monkeypatch.setitem(SCHEMA, Renamed, Keys("level", attributes={"level": "deviation"}, retired=("old",)))
    assert codec.encode(Renamed(2.0, 5), {}) == {"level": 2.0}
    assert codec.decode({"level": 2.0, "old": 1}, Renamed) == Renamed(2.0)


def test_listing_runs_loads_no_fitting_code():
    script = "import sys; from coldpost_app.cli import app; app(['runs']); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
