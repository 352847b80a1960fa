"""How data come from an image: data = operator(image) + noise. To add an operator, subclass `Operator` in one file."""

from coldpost.operators.base import Operator
from coldpost.operators.downsample import Downsample
from coldpost.operators.fan_beam import FanBeam
from coldpost.operators.identity import Identity, as_operator
from coldpost.operators.inpaint import Inpaint
from coldpost.operators.linear import Linear
from coldpost.operators.radon import Radon

__all__ = ["Downsample", "FanBeam", "Identity", "Inpaint", "Linear", "Operator", "Radon", "as_operator"]
