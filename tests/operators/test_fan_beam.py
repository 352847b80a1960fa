"""Against the closed form of a Gaussian blob's sum along a ray, traced from the source to each bin."""

import numpy as np
import pytest
import torch

import coldpost
from coldpost.fitting.problem import Problem
from coldpost.images.image import as_image
from coldpost.images.spacing import spacing_of
from coldpost.operators import FanBeam, Radon
from tests.support import rms, with_noise

BINS, ANGLES = 64, np.arange(0, 360, 15.0)
LENGTHS = {"source_to_axis": 40, "source_to_detector": 100, "pitch": 1.0}  # pixels of 0.4 mm
BLOBS = [(9, 6, 2.5, 1.0), (-12, 3, 1.8, 1.5), (2, -11, 4, 0.7), (-3, 13, 1.5, 1.0)]  # x, y, width, height
Y, X = np.mgrid[32:-32:-1, -32:32]
CLEAN = sum(height * np.exp(-((X - x) ** 2 + (Y - y) ** 2) / (2 * width**2)) for x, y, width, height in BLOBS)


def traced(centre, sense):
    turn = np.exp(1j * np.radians(ANGLES))[:, None]
    source = sense * 100j * turn
    direction = (np.arange(BINS) - centre) * turn - source
    distances = (((x + 1j * y - source) / (direction / abs(direction))).imag for x, y, *_ in BLOBS)
    return sum(
        height * width * np.sqrt(2 * np.pi) * np.exp(-(distance**2) / (2 * width**2))
        for distance, (*_, width, height) in zip(distances, BLOBS, strict=True)
    )


@pytest.mark.parametrize(("centre", "sense"), [(32, 1), (29.7, -1)])
def test_it_sums_along_the_rays_and_finds_its_own_geometry(centre, sense):
    views = traced(centre, sense)
    assert rms(
        FanBeam(ANGLES, **LENGTHS, centre=centre, sense=sense)(torch.tensor(CLEAN)).numpy() - views
    ) < 0.003 * rms(views)
    problem = Problem.of(as_image(with_noise(views, 0.03)), operator=FanBeam(ANGLES, **LENGTHS))
    assert (problem.operator.centre, problem.operator.sense) == (pytest.approx(centre, abs=0.1), sense)
    assert problem.noise.doubts == ()
    assert spacing_of(problem.canvas).across == pytest.approx(0.4)


def test_it_becomes_a_parallel_beam_as_the_source_recedes():
    fan, parallel = (each(torch.tensor(CLEAN)).numpy() for each in (FanBeam(ANGLES, 1e7, 1e7, 1), Radon(ANGLES)))
    assert rms(fan - parallel) < 0.003 * rms(parallel)


@pytest.mark.parametrize("settings", [{"iterations": 1}, {"preset": "untrained", "iterations": 80}])
def test_either_prior_beats_fbp(settings):
    result = coldpost.restore(with_noise(traced(31.5, -1), 0.1), FanBeam(ANGLES, **LENGTHS), **settings)
    assert rms(result.mean - CLEAN) < 0.5 * rms(result.classical - CLEAN)
    assert result.warnings == ()


def test_a_wrong_geometry_is_named():
    views = as_image(with_noise(traced(32, 1), 0.03))
    assert "Check the angles" in Problem.of(views, operator=FanBeam(0.8 * ANGLES, **LENGTHS)).noise.doubts[0]
    with pytest.raises(coldpost.ColdpostError, match="at least source_to_axis"):
        FanBeam(ANGLES, 100, 40, 1)
