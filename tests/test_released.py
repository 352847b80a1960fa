"""The names, keywords and flags of the first release. Programs use them, so these lists may only grow."""

import inspect
import re

import pytest

import coldpost
import coldpost_app
from coldpost_app.cli import app

SETTINGS = "preset method objective temperature prior_scale dropout step_noise weight_decay iterations seed"
SIGNATURES = {
    "denoise": "image * reference noise_level noise_correlation device progress",
    "tune": "image * reference acquisition steps region noise_level noise_correlation device client progress",
    "read_image": "path frame *",
    "read_sample": "name *",
    "save_result": "result image folder * overwrite",
    "list_runs": "data_dir *",
    "open_run": "run_id data_dir *",
    "Settings": f"{SETTINGS} *",
}
ATTRIBUTES = {
    "Image": "pixels slope intercept units inverted frames notices shrunk",
    "Result": "mean std epistemic aleatoric total settings noise score score_name progress",
    "Study": "best trials finished score_name surfaces",
}
FITTING = f"{SETTINGS} add_noise noise_level noise_correlation size region frame device scheduler data_dir"
FLAGS = {
    "denoise": f"{FITTING} output reference settings overwrite json",
    "tune": f"{FITTING} output reference save overwrite json acquisition steps",
    "compare": f"{FITTING} output reference methods pair seeds overwrite",
    "serve": "port address users no_login origin prefix device scheduler data_dir",
    "runs": "data_dir",
    "runs export": "output overwrite data_dir",
    "runs delete": "data_dir",
}


def test_the_names():
    assert {*SIGNATURES, *ATTRIBUTES, "ColdpostError"} <= set(coldpost.__all__)
    assert callable(coldpost_app.Dashboard)
    for name, attributes in ATTRIBUTES.items():
        kind = getattr(coldpost, name)
        assert set(attributes.split()) <= {*dir(kind), *kind.__dataclass_fields__}


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_arguments_keep_their_names_and_places(name):
    positional, keywords = (part.split() for part in SIGNATURES[name].split("*"))
    signature = inspect.signature(getattr(coldpost, name))
    assert signature.bind(*positional).arguments == {each: each for each in positional}
    assert set(keywords) <= signature.parameters.keys()


def test_the_choices():
    specs = coldpost.Settings.specs()
    assert {"fast", "best", "paper", "mini"} <= set(specs["preset"].choices)
    assert {"mfvi", "dip", "sgld", "mc-dropout"} <= set(specs["method"].choices)
    assert {"full", "partial", "published"} <= set(specs["objective"].choices)


@pytest.mark.parametrize("command", FLAGS)
def test_the_flags(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    app([*command.split(), "--help"])
    shown = set(re.findall(r"(?<![\w-])--?[a-z-]+", capsys.readouterr().out))
    assert {f"--{name.replace('_', '-')}" for name in FLAGS[command].split()} <= shown
    assert ("-o" in shown) == ("output" in FLAGS[command])
