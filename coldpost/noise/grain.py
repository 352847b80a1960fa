"""Whether coarse grain is noise, or belongs to the picture.

Noise is everywhere, so the quietest blocks of an image hold as much of it as the model says: no less, and little more.
"""

from enum import Enum, auto

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from coldpost.images.image import Array
from coldpost.noise.level_fit import in_dct
from coldpost.noise.spectrum import FREQUENCY, floor_of

_SIDE, _FEWEST_BLOCKS, _MOST_BLOCKS = 12, 50, 12_000
_ORDER = np.add.outer(np.arange(_SIDE), np.arange(_SIDE))
_QUIETEST = 0.03  # a share of the blocks
_LITTLE, _MUCH = 0.6, 1.7  # of the modelled power; between them, a block shows the noise
_SEEN = 0.15  # the share of blocks that must show it
_DARK = 0.1  # of the range of brightness
_PALER = 0.78  # of the modelled coarse grain, and of its ratio to the fine
_WHITE = 5  # that ratio, at most, in white noise with a little anatomy
_CAUTION = 0.8  # under detail, a level that is too low costs little, and one that is too high does harm
_FLOORS = 0.065, 0.25  # shares of the power: back-projection leaves a lower floor, and above, little is coarse


class Grain(Enum):
    NOISE = auto()
    TEXTURE = auto()
    """Part of the image lacks it, and has white noise alone."""
    UNSEEN = auto()
    """Hardly a block shows it, or some contradict it: it was inferred from detail."""
    EVEN = auto()
    """It lies evenly over a white floor, as texture and a second source of noise both do."""


class Tiles:
    """The DCT of the small blocks in which every pixel counts."""

    def __init__(self, values: Array, valid: Array) -> None:
        self._stride = max(3, int(np.sqrt(values.size / _MOST_BLOCKS))) | 1
        self._whole = self._cut(valid).all((2, 3))
        transforms = fft.dctn(self._cut(values)[self._whole], axes=(1, 2), norm="ortho").astype(float)
        self._brightness, self._energies = transforms[:, 0, 0], transforms**2

    def judge(self, deviations: Array, spectrum: Array) -> Grain:
        """What they say of noise with this map of `deviations` and this `spectrum`, which is not white."""
        if len(self._energies) < _FEWEST_BLOCKS:
            return Grain.NOISE
        expected = in_dct(spectrum, _SIDE)
        coarse = (_ORDER >= 3) & (expected >= np.quantile(expected[_ORDER >= 3], 0.6))
        fine = expected <= np.quantile(expected, 0.3)
        variances = self._cut(deviations)[self._whole].mean((1, 2), dtype=float) ** 2 + 1e-30
        ratios = self._energies / (expected * variances[:, None, None])
        strength = ratios[:, coarse].mean(1)
        if np.mean((strength > _LITTLE) & (strength < _MUCH)) > _SEEN:
            # Air in CT has little noise and a shadow has the read-out's alone, so neither refutes what the rest shows.
            darkest, brightest = np.quantile(self._brightness, [0.01, 0.99])
            ratios, floor = ratios[self._brightness >= darkest + _DARK * (brightest - darkest)], floor_of(spectrum)
            is_level = spectrum[abs(FREQUENCY - 0.44) < 0.03].mean() < 2.2 * floor
            unrefuted = Grain.EVEN if is_level and _FLOORS[0] < floor < _FLOORS[1] else Grain.NOISE
        else:
            unrefuted = Grain.UNSEEN
        quiet = _quietest(ratios, coarse)
        in_coarse, in_fine = quiet[coarse].mean(), quiet[fine].mean()
        if in_coarse > _PALER * min(1, in_fine):  # where only the level is lower, the fine grain falls too
            return unrefuted
        is_white = in_coarse * expected[coarse].mean() < _WHITE * in_fine * expected[fine].mean()
        return Grain.TEXTURE if is_white else Grain.UNSEEN

    def finest(self) -> float:
        """A low guess at the deviation of the white noise under the quietest blocks.

        Where their spectrum still falls at its end, that is detail too, and the floor lies further down.
        """
        quiet = _quietest(self._energies, _ORDER >= 10)
        before, last = quiet[(_ORDER >= 10) & (_ORDER < 15)].mean(), quiet[_ORDER >= 15].mean()
        return _CAUTION * float(np.sqrt(last * (last / max(before, last, 1e-300)) ** 3))

    def _cut(self, image: Array) -> Array:
        return sliding_window_view(image, (_SIDE, _SIDE))[:: self._stride, :: self._stride]


def _quietest(energies: Array, band: Array) -> Array:
    """The mean, (side, side), of the blocks that have least in `band`.

    In stationary noise the coefficients of even and of odd order are uncorrelated. Each half is read in the blocks
    that the other one chooses, so that a chance lull does not pass for a lack of noise.
    """
    is_even = _ORDER % 2 == 0
    sizes = (energies[:, band & half].mean(1) for half in (~is_even, is_even))
    return np.where(is_even, *(energies[size <= np.quantile(size, _QUIETEST)].mean(0) for size in sizes))
