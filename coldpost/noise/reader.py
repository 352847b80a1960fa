"""The network that reads an image's noise from its patches.

Anatomy is here and there, but noise is everywhere, so each layer pools over all patches. The network does not guess the
noise outright. It says which bands of which patches to believe, and how freely the level may vary; a ridge regression
on brightness and position then gives the level, and a weighted mean of periodograms the spectrum.
"""

import math
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from coldpost.deferred import Tensor, functional, torch
from coldpost.layout import Layout
from coldpost.noise.patches import BANDS, DIRECTIONS, FEATURES, RINGS, SECTORS

_WIDTH, _HEADS, _BLOCKS, _FITS = 64, 4, 2, 2
_QUANTILES = (0.04, 0.2, 0.5, 0.85)
_OFFSETS = (0.01, 0.06, 0.3)  # of the logarithms of brightness, as a variance often grows with a power of it
_WAVES = 7  # cosines a side

CURVE_TERMS = 1 + 2 * len(_OFFSETS) + 5
"""The constant comes first."""
_GROUPS = np.r_[:CURVE_TERMS, CURVE_TERMS - 1 + np.add.outer(range(_WAVES), range(_WAVES)).ravel()[1:]]
_PENALTIES = int(_GROUPS.max()) + 1


class Reading(NamedTuple):
    """Of a batch of images, in the patches' unit."""

    coefficients: Tensor
    """(batch, terms): times `basis`, they give the log variance if the noise is white."""
    spectrum: Tensor
    """(batch, SIDE · SIDE): the power over that variance, if the noise is not white."""
    whiteness: Tensor
    """(batch,): the log odds that it is."""
    log_error: Tensor
    """(batch,): the logarithm of the mean error that is expected in the log deviation."""


def basis(places: Tensor) -> Tensor:
    """(..., terms) at `places`, (..., 3): functions of the brightness, and then of the position."""
    brightness, position = places[..., :1], places[..., 1:, None]
    offsets = torch.tensor(_OFFSETS)
    soft = [functional.softplus(each + offsets, beta=100) for each in (brightness, 1 - brightness)]
    waves = torch.cos(math.pi * torch.arange(1, 5) * brightness.clamp(0, 1))
    down, across = torch.cos(math.pi * torch.arange(_WAVES) * position).unbind(-2)
    plane = (down[..., None] * across[..., None, :]).flatten(-2)
    logarithms = [(each + 1e-3).log() + 0.7 for each in soft]
    return torch.cat([plane[..., :1], *logarithms, 2 * brightness.clamp(-0.2, 1.2) - 1, waves, plane[..., 1:]], -1)


class Reader:
    def __init__(self) -> None:
        self.layout = layout = Layout()
        layout.add_convolution(FEATURES, _WIDTH, 1)
        layout.add_convolution(FEATURES * len(_QUANTILES), _WIDTH, 1)
        for _ in range(_FITS):
            layout.add_convolution(2, _WIDTH, 1)
            for _ in range(_BLOCKS):
                layout.add_convolution(_WIDTH, _HEADS, 1)
                layout.add_convolution(_HEADS * _WIDTH, 2 * _WIDTH, 1)
                layout.add_convolution(_WIDTH, 2 * _WIDTH, 1)
                layout.add_convolution(2 * _WIDTH, _WIDTH, 1)
            layout.add_convolution(_WIDTH, BANDS + 2 + _PENALTIES, 1)
        layout.add_convolution(_WIDTH, RINGS, 1)
        layout.add_convolution(_WIDTH + 2 * RINGS, 2 * _WIDTH, 1)
        layout.add_convolution(2 * _WIDTH, 2 * _WIDTH, 1)
        layout.add_convolution(2 * _WIDTH, 3 * RINGS + 2, 1)

    def forward(
        self, weights: Tensor, features: Tensor, powers: Tensor, places: Tensor, independent: Tensor
    ) -> Reading:
        """From a batch of the fields of `Patches`."""
        tensors = self.layout.unpack(weights)

        def linear(values: Tensor) -> Tensor:
            return functional.linear(values, next(tensors).flatten(1), next(tensors))

        def normed(values: Tensor) -> Tensor:
            return functional.layer_norm(values, (_WIDTH,))

        ranks = [int(share * features.shape[1]) for share in _QUANTILES]
        state = linear(features) + linear(features.sort(1).values[:, ranks].flatten(1))[:, None]
        terms, level, readings = basis(places), *torch.zeros(2, *features.shape[:2])
        for _ in range(_FITS):
            state = state + linear(torch.stack([torch.asinh(2 * (readings - level)), level / 3], -1))
            for _ in range(_BLOCKS):
                shown = normed(state)
                context = linear((linear(shown).softmax(1).mT @ shown).flatten(1))
                state = state + linear((context[:, None] + linear(shown)).relu()) / 2
            shares, offset, trust, freedom = linear(normed(state)).split([BANDS, 1, 1, _PENALTIES], -1)
            readings = (shares.log_softmax(-1) + 4 * features[..., :BANDS]).logsumexp(-1) + offset[..., 0] / 4
            precision = 40 * torch.sigmoid(2 * trust) * (independent / features.shape[1])[:, None, None] + 1e-6
            coefficients = _ridge(terms, readings, precision, freedom.mean(1))
            level = (terms @ coefficients[..., None])[..., 0]

        shown = normed(state)
        believed = linear(shown).softmax(1)[..., None]
        relative = powers.unflatten(-1, (RINGS, DIRECTIONS)) * torch.exp(-level)[..., None, None]
        measured = ((believed * relative).sum(1) + 1e-6).log()
        rings = measured.logsumexp(-1) - math.log(DIRECTIONS)
        hidden = linear(torch.cat([shown.mean(1), rings / 3, measured.std(-1)], -1)).relu()
        outputs = linear(hidden + linear(hidden).relu())
        share, *gates = outputs[:, 2:, None].split(RINGS, 1)
        # A direction's excess counts as far as it is believed, either as measured or with its neighbours.
        excess = measured - rings[..., None]
        smooth = (excess + excess.roll(1, -1) + excess.roll(-1, -1)) / 3
        sectors = (
            rings[..., None] + share + 1.3 * gates[0].sigmoid() * (excess - smooth) + 1.3 * gates[1].sigmoid() * smooth
        )
        spectrum = (sectors.flatten(1) @ torch.from_numpy(SECTORS)).exp()
        return Reading(coefficients, spectrum, 2 * outputs[:, 0], outputs[:, 1] - 2.5)


def _ridge(terms: Tensor, readings: Tensor, precision: Tensor, freedom: Tensor) -> Tensor:
    """The posterior mean of the coefficients, under independent priors whose variances `freedom` sets."""
    spreads = torch.where(torch.tensor(_GROUPS > 0), 0.7 * torch.sigmoid(2 * freedom[:, _GROUPS] - 3), 10)
    scaled = (terms * spreads[:, None]).double()
    weighted = (scaled * precision).mT
    solution = torch.linalg.solve(weighted @ scaled + torch.eye(len(_GROUPS)), weighted @ readings.double()[..., None])
    return spreads * solution[..., 0].float()


READER = Reader()


@cache
def learnt_weights() -> Tensor:
    with (files(__package__) / "reader.npz").open("rb") as file, np.load(file) as arrays:
        return torch.from_numpy(arrays["mean"]).float()
