"""From the options of a request to a built-in operator, and back."""

from dataclasses import fields
from typing import Any

from coldpost.errors import SettingsError
from coldpost.images.image import Array
from coldpost.images.scans.companions import FAN, Sinogram
from coldpost.operators.base import Operator, arguments_of
from coldpost.operators.downsample import Downsample
from coldpost.operators.fan_beam import FanBeam
from coldpost.operators.identity import Identity
from coldpost.operators.inpaint import Inpaint
from coldpost.operators.radon import Radon
from coldpost.options import OperatorOptions
from coldpost.settings import AXIS, LENGTH

_KINDS = {Inpaint: "inpaint", Downsample: "enlarge", Radon: "ct", FanBeam: "ct"}


def is_capturable(operator: Operator) -> bool:
    """Whether a CUDA graph may replay its map. A user's may work on the CPU, which a replay would leave out."""
    return type(operator) in (Identity, *_KINDS)


def operator_of(options: OperatorOptions, mask: Array | None = None) -> Operator:
    """The `mask`, True where a pixel is missing, is for inpainting."""

    if options.kind == "inpaint" and mask is not None:
        return Inpaint(mask)
    if options.kind == "ct" and not options.angles:
        raise SettingsError("The input holds no angles, so give them.")
    kinds: dict[str, Any] = {"enlarge": Downsample, "ct": FanBeam if options.fan else Radon}
    kind, given = kinds.get(options.kind, Identity), vars(options) | dict(zip(FAN, options.fan, strict=False))
    return kind(**{each.name: given[each.name] for each in fields(kind) if each.name in given})


def options_of(operator: Operator) -> dict[str, Any]:
    """The `OperatorOptions`, by name, that make it again for the data that it has calibrated.

    Empty, which means denoising, for an operator that has no options.
    """
    if not (kinds := [name for kind, name in _KINDS.items() if isinstance(operator, kind)]):
        return {}
    given = arguments_of(operator)
    if given.get("margin"):  # those data are the widened sinogram
        given["centre"] += given["margin"]
    same = {each.name: given[each.name] for each in fields(OperatorOptions) if each.name in given}
    return same | {"kind": kinds[0], "fan": tuple(given[name] for name in FAN if name in given)}


def options_in(sinogram: Sinogram) -> dict[str, Any]:
    """The `OperatorOptions`, by name, that its file states."""
    stated: dict[str, Any] = {"kind": "ct"}
    if sinogram.angles is not None:
        stated["angles"] = Radon(sinogram.angles).angles
    if sinogram.centre is not None:
        stated["centre"] = AXIS.check("centre", sinogram.centre.squeeze()[()])
    if sinogram.fan:
        lengths = zip(FAN, sinogram.fan, strict=True)
        stated["fan"] = tuple(LENGTH.check(name, length.squeeze()[()]) for name, length in lengths)
    return stated
