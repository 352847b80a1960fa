from threading import Event

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import eager_paper
from coldpost.networks.bands import matched_bands
from coldpost.networks.decoder import bicubic_twice
from coldpost.networks.hourglass import Hourglass
from coldpost.networks.priors import DECODERS, PHANTOMS
from coldpost.networks.tiles import NetworkInput, predict
from coldpost.noise.spectrum import blurred_spectrum
from tests.support import with_noise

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


def input_of(noisy, correlation=0.0):
    return NetworkInput(noisy.float(), torch.ones(noisy.shape), torch.tensor(blurred_spectrum(correlation)).float())


def test_bfloat16_agrees_with_float32_far_within_the_expected_error(chest, monkeypatch):
    shown, outputs = input_of(torch.tensor(with_noise(chest, 0.01) / 0.01)), []
    for is_short in False, True:
        monkeypatch.setattr("coldpost.networks.bfloat16.has_bfloat16", lambda is_short=is_short: is_short)
        outputs.append(predict(PHANTOMS.network, PHANTOMS.mean, shown, 0, Event()))
    (exact, variance), (rounded, _) = outputs
    shares = (rounded - exact) / variance.sqrt()
    assert 0 < shares.std() < 0.02
    assert shares.abs().max() < 0.2


def test_tiles_leave_no_seam(in_float32):
    rows, columns = np.mgrid[:96, :1088]
    shown = input_of(
        torch.tensor(5 * np.sin(rows / 9 + columns / 31) + np.random.default_rng(0).normal(size=rows.shape))
    )
    whole = shown.noisy - PHANTOMS.network.forward(PHANTOMS.mean, *(part[None, None] for part in shown))[0][0, 0]
    tiled = predict(PHANTOMS.network, PHANTOMS.mean, shown, 0, Event())[0]
    assert (tiled - whole).abs().max() < 0.01  # of the noise's deviation


@given(st.integers(16, 50), st.integers(16, 50), st.integers(0, 7))
def test_any_shape_comes_back_the_right_way_up(rows, columns, orientation):
    ramp = torch.arange(rows)[:, None] * 20.0 + torch.arange(columns) * 7.0
    estimate = predict(PHANTOMS.network, PHANTOMS.mean, input_of(ramp), orientation, Event())[0]
    assert (estimate - ramp).abs().max() <= 6.001


def test_the_guesses_at_the_noise_are_wiener_filters():
    """A wave comes out scaled by S / (S + P), where P falls as f⁻³ and crosses 1 at 0.25 cycles a pixel."""
    wave, spectrum = torch.cos(2 * np.pi * 5 / 33 * torch.arange(99.0)).expand(1, 1, 48, 99) / 10, blurred_spectrum(0.5)
    guess = matched_bands(wave, torch.ones_like(wave), torch.tensor(spectrum).float()[None, None])[0, 0]
    gain = spectrum[16, 21] / (spectrum[16, 21] + (0.25 / (5 / 33)) ** 3)
    torch.testing.assert_close(guess[:, :80], float(gain) * wave[0, 0, :, :80], atol=1e-4, rtol=0)


def test_the_decoders_share_no_weight():
    network = DECODERS.network
    weights = torch.randn(network.layout.size, generator=torch.Generator().manual_seed(0), requires_grad=True)
    outputs = network.forward(weights, [torch.randn(shape) for shape in network.code_shapes(40, 70)])
    used = [torch.autograd.grad(output.square().sum(), weights, retain_graph=True)[0] != 0 for output in outputs]
    assert outputs.shape == (2, 64, 96)
    assert not (used[0] & used[1]).any()
    assert min(each.sum() for each in used) > 0.3 * len(weights)  # of its half, some channels are never active


@pytest.mark.parametrize("shape", [(2, 2), (7, 12)])
def test_the_decoders_enlargement_and_its_gradient_are_torchs_bicubic_ones(shape):
    images = torch.randn(*shape, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0)).requires_grad_()
    ours = bicubic_twice(images)
    theirs = torch.nn.functional.interpolate(images.permute(2, 0, 1)[None], scale_factor=2, mode="bicubic")[0]
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), images) for each in (ours, theirs)))
