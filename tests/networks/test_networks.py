from threading import Event

import numpy as np
import pytest
import torch
from coldpost.physics.stabiliser import Stabiliser
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import eager_paper
from coldpost.networks import pyramid
from coldpost.networks.hourglass import Hourglass
from coldpost.networks.priors import PHANTOMS
from coldpost.networks.tiles import predict
from coldpost.physics.noise import Noise

PAPER = Hourglass(16, (16, 32, 64, 128, 128), outputs=2)


def test_the_paper_network_has_the_released_size():
    assert PAPER.layout.size == 1_039_430


def test_the_paper_network_equals_plain_modules_in_output_and_gradient():
    torch.manual_seed(0)
    plain = eager_paper.network().double()
    tensors = []
    for name, parameter in plain.named_parameters():
        if "rhos" in name:
            parameter.data.fill_(-200)  # no sampling noise
        else:
            parameter.data += 0.1 * torch.randn_like(parameter)
            tensors.append(parameter)

    def flat(parts):
        return torch.cat([(part.permute(0, 2, 3, 1) if part.ndim == 4 else part).flatten() for part in parts])

    weights, code = flat(tensors).detach().requires_grad_(), torch.rand(1, 16, 64, 96, dtype=torch.float64)
    ours, theirs = PAPER.forward(weights, code), plain(code)
    torch.testing.assert_close(ours, theirs)
    direction = torch.randn_like(ours)
    torch.testing.assert_close(
        torch.autograd.grad(ours, weights, direction)[0], flat(torch.autograd.grad(theirs, tensors, direction))
    )


def test_tiles_leave_no_seam():
    rows, columns = np.mgrid[:96, :1088]
    noisy = torch.tensor(5 * np.sin(rows / 9 + columns / 31) + np.random.default_rng(0).normal(size=rows.shape)).float()
    weights, white = PHANTOMS.mean, torch.tensor(0.0)
    whole = pyramid.forward(weights, noisy[None, None], white)[0][0, 0]
    assert (predict(weights, noisy, white, 0, Event())[0] - whole).abs().max() < 0.01  # of the noise's deviation


@given(st.integers(16, 50), st.integers(16, 50), st.integers(0, 7))
def test_any_shape_comes_back_the_right_way_up(rows, columns, orientation):
    ramp = torch.arange(rows)[:, None] * 20.0 + torch.arange(columns) * 7.0
    assert (predict(PHANTOMS.mean, ramp, torch.tensor(0.0), orientation, Event())[0] - ramp).abs().max() <= 6.001


@pytest.mark.parametrize("mean", [10, 40, 150])
def test_the_stabiliser_gives_poisson_noise_unit_variance_without_bias(mean):
    stabiliser = Stabiliser(Noise((0.5, 300), (0.5**0.5, 300**0.5)), 0, 300)
    stable = stabiliser.apply(np.random.default_rng(0).poisson(mean, 1_000_000)).astype(float)
    assert stable.std() == pytest.approx(1, abs=0.03)
    assert stabiliser.invert(stable.mean()) == pytest.approx(mean, abs=0.06)  # the naive inverse is 0.25 off
