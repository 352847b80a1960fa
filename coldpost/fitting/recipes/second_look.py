"""What a prior that knows one subject has erased because it never saw the like, such as a lesion or a broken strut.

The general prior looks for objects in what the other has removed (twicing, Tukey 1977). Their ground is flat there.
"""

from __future__ import annotations

from dataclasses import replace
from threading import Event

from coldpost.deferred import Tensor, functional, torch
from coldpost.fitting.recipes.feedback import blurred
from coldpost.networks.priors import PHANTOMS
from coldpost.networks.tiles import NetworkInput, predict, watching
from coldpost.noise.spectrum import SIDE

# These lean towards keeping, as far as faint objects need to keep the contrast that the general prior leaves them.
_FINDER, _LEVEL = replace(PHANTOMS.network, emphasis=(1.15,)), 0.95
_FOUND = 0.2  # deviations of the noise
_PATCHES = 20  # a side, at most


def erased(shown: NetworkInput, estimate: Tensor, valid: Tensor, stop: Event) -> Tensor:
    """What to return to `estimate`, the learnt prior's answer to `shown`. All are (rows, columns)."""
    residual = (shown.noisy - estimate) * valid
    power = _power(residual / shown.deviation, valid, shown.spectrum)
    left = NetworkInput(residual, _LEVEL * power.mean().sqrt() * shown.deviation, power / power.mean())
    with watching(None):
        found = predict(_FINDER, PHANTOMS.mean.to(residual.device), left, 0, stop)[0]
    # Two estimates in a row have shrunk what was found, so there the data count again, as in a relaxed lasso.
    evidence = blurred(blurred(blurred(found / shown.deviation, 1) ** 2, 1), 1) ** 2
    rest = (residual - found) * valid
    return found.addcmul_(rest.lerp_(blurred(rest, 1), 0.55), evidence / (evidence + _FOUND**4))


def _power(residual: Tensor, valid: Tensor, most: Tensor) -> Tensor:
    """The residual's spectrum, by Welch's method with a median. It lacks whatever noise the estimate has kept."""
    if min(residual.shape) < SIDE:
        return most
    down, across = (max(side // _PATCHES, SIDE // 3) for side in residual.shape)
    patches, counts = (each.unfold(0, SIDE, down).unfold(1, SIDE, across) for each in (residual, valid))
    if not (whole := counts.float().mean((2, 3)) > 0.95).any():
        return most
    hann = torch.hann_window(SIDE + 2, periodic=False, device=residual.device)[1:-1]
    taper = torch.outer(hann, hann) / hann.square().sum()
    power = torch.fft.fftshift(torch.fft.fft2(patches[whole] * taper).abs().square().median(0).values) / 0.693
    return functional.avg_pool2d(power[None], 3, 1, 1, count_include_pad=False)[0].minimum(most) + 1e-4
