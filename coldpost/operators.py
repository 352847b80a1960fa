"""How data came from an image, for `coldpost.restore`."""

from coldpost.physics.operators import Downsample, Inpaint, Operator, Radon
from coldpost.physics.user_operator import Linear

__all__ = ["Downsample", "Inpaint", "Linear", "Operator", "Radon"]
