from dataclasses import dataclass, replace

import numpy as np

from coldpost import Settings
from coldpost.fitting.presets import PRESETS
from coldpost.fitting.problem import Problem
from coldpost.images.image import Region, as_image
from coldpost.jobs.identity import fingerprint
from coldpost.jobs.work import Denoising
from coldpost.noise.hints import Hints
from coldpost.noise.model import Noise

IMAGE = as_image(np.arange(1024, dtype="<u2").reshape(32, 32))
PROBLEM = Problem(IMAGE, Noise((0.0,), (2.0,)))


def of(settings=None, **changes):
    return fingerprint(Denoising(replace(PROBLEM, **changes), settings or Settings()))


def test_a_fingerprint_is_the_same_in_every_version():
    assert of(Settings(temperature=1e-7), hints=Hints(level=3)) == "d963ac510acd3a98"


def test_new_fields_defaults_and_estimates_change_no_fingerprint(monkeypatch):
    @dataclass(frozen=True, eq=False)
    class Later(Problem):
        wavelength: str = "short"

    before = of()
    monkeypatch.setitem(PRESETS, "fast", replace(PRESETS["fast"], iterations=7))
    assert of(noise=Noise((0.0,), (5.0,)), image=replace(IMAGE, notices=("Reworded.",))) == before
    assert fingerprint(Denoising(Later(IMAGE, PROBLEM.noise), Settings())) == before
    assert fingerprint(Denoising(Later(IMAGE, PROBLEM.noise, wavelength="long"), Settings())) != before


def test_all_that_can_be_asked_changes_the_fingerprint():
    other, part = as_image(IMAGE.pixels[::-1]), Region(0, 0, 16, 16)
    hints = Hints(level=2), Hints(correlation=0), Hints(flat=part), Hints(repeat=IMAGE), Hints(repeat=other)
    images = IMAGE, other, replace(IMAGE, name="other"), replace(IMAGE, header=b"another patient")
    prints = [
        *(of(hints=each) for each in hints),
        *(of(image=each) for each in images),
        *(of(Settings(**each)) for each in ({"seed": 1}, {"defects": "fill"}, {"iterations": 3})),
        of(region=part),
        of(reference=other),
    ]
    assert len(set(prints)) == len(prints)
