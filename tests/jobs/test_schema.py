import subprocess
import sys
from dataclasses import dataclass, fields, is_dataclass
from typing import get_args, get_type_hints

from coldpost.jobs import codec
from coldpost.jobs.request import Request
from coldpost.jobs.schema import SCHEMA, Keys
from coldpost.jobs.work import KINDS
from coldpost_app.state.history import Bookmark


def stored_classes(kind, found):
    for part in get_args(kind):
        stored_classes(part, found)
    if is_dataclass(kind) and kind not in found:
        found.add(kind)
        for name in {each.name for each in fields(kind)} - {"raw"}:
            stored_classes(get_type_hints(kind)[name], found)
    return found


def test_no_class_or_attribute_is_left_out_by_accident():
    roots = *KINDS.values(), *(kind.outcome_type for kind in KINDS.values()), Bookmark, Request, codec.Packed
    attributes = {
        kind.__name__: {each.name for each in fields(kind) if each.init} - {"unshrunk", "raw", "nameless"}
        for kind in stored_classes(tuple[roots], set())
    }
    attributes["Problem"].remove("neighbours")  # a series poses them anew
    attributes["Neighbour"].remove("noisy")
    assert attributes == {name: set(keys.by_attribute) for name, keys in SCHEMA.items()}


def test_renaming_an_attribute_changes_no_stored_run(monkeypatch):
    @dataclass
    class Renamed:
        deviation: float
        scratch: int = 0

    monkeypatch.setitem(SCHEMA, "Renamed", Keys("level", attributes={"level": "deviation"}, retired=("old",)))
    assert codec.encode(Renamed(2.0, 5), {}) == {"level": 2.0}
    assert codec.decode({"level": 2.0, "old": 1}, Renamed) == Renamed(2.0)


def test_listing_runs_loads_no_fitting_code():
    script = "import sys; from coldpost_app.cli import app; app(['runs']); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
