import errno
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from coldpost import ColdpostError
from coldpost.atomic import holding, replacing

NAMES = ("a.png", "a.tif", "a.json")
NEW = dict.fromkeys(NAMES, b"new")


def content(folder, pattern="*"):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.glob(pattern)}


def write(folder, files):
    with holding(folder) as held:
        held.write(files)


def before_each_write(patch, action):
    def wrapped(real):
        return lambda *arguments, **options: (action(), real(*arguments, **options))[1]

    for name in ("fsync", "replace", "mkdir", "unlink", "rmdir"):
        patch.setattr(os, name, wrapped(getattr(os, name)))


@pytest.mark.parametrize("old", [{}, dict.fromkeys(NAMES, b"old"), {"a.tif": b"old"}])
def test_a_failure_or_a_kill_at_any_write_leaves_one_whole_set(old, tmp_path, monkeypatch):
    for failing in itertools.count():
        folder, kills = tmp_path / str(failing) / "out", []
        folder.mkdir(parents=True)
        for name, data in old.items():
            (folder / name).write_bytes(data)

        def action(failing=failing, folder=folder, kills=kills):
            """What is on disk now is what a kill would leave."""
            kills.append({path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")})
            if len(kills) == failing + 1:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            before_each_write(patch, action)
            try:
                write(folder, NEW)
                assert content(folder, "a.*") == NEW
            except ColdpostError:
                assert content(folder, "a.*") in (old, NEW)

        for state in kills[failing:]:
            shutil.rmtree(folder)
            folder.mkdir()
            for path, data in sorted(state.items()):
                (folder / path).mkdir() if data is False else (folder / path).write_bytes(data)
            seen = content(folder, "a.*")
            assert len(set(seen.values())) <= 1
            assert "a.json" not in seen or len(seen) == 3
            with holding(folder):
                pass
            assert content(folder) in (old, NEW)
        if len(kills) <= failing:
            break
    assert failing > 10


def test_writers_take_turns(tmp_path):
    def count(_):
        with holding(tmp_path) as held:
            held.write({"count": content(tmp_path).get("count", b"") + b"x"})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(24)))
    assert content(tmp_path) == {"count": b"x" * 24}


def test_abandoned_partial_files_go_and_others_stay(tmp_path):
    for name in (".0123456789ab.partial", ".ba9876543210.partial", ".mine.partial"):
        (tmp_path / name).touch()
    os.utime(tmp_path / ".0123456789ab.partial", (0, 0))
    with replacing(tmp_path / "a"):
        pass
    assert content(tmp_path).keys() == {"a", ".ba9876543210.partial", ".mine.partial"}
    write(tmp_path, {"a": b""})
    assert content(tmp_path).keys() == {"a", ".mine.partial"}


def test_a_save_waits_for_a_reader_as_on_windows(tmp_path, monkeypatch):
    refusals, real = [PermissionError(), PermissionError()], os.replace

    def replace(*paths):
        if refusals:
            raise refusals.pop()
        real(*paths)

    monkeypatch.setattr(os, "replace", replace)
    with replacing(tmp_path / "run.json") as file:
        file.write(b"new")
    assert content(tmp_path) == {"run.json": b"new"}
