from functools import cache

import numpy as np
import pytest

import coldpost
from benchmarks.subjects import lattice
from tests.app.conftest import command  # noqa: F401

LEVEL = 0.1
MARK = np.pad(np.full((6, 6), 0.3), ((40, 82), (70, 52)))
"""A bright square, in the same place of every image of the collection."""


def specimen(seed, subject=lattice):
    """A clean picture, and its noise."""
    rng = np.random.default_rng(seed)
    return subject(rng, 128), rng.normal(0, LEVEL, (128, 128))


def collection(count, first=100):
    return [sum(specimen(seed)) for seed in range(first, first + count)]


@cache
def quick_prior():
    return coldpost.learn(collection(5), iterations=40)


@pytest.fixture(scope="session")
def prior():
    return coldpost.learn([image + MARK for image in collection(12)], iterations=120)
