"""A change of scale that keeps one collapsed trial from flattening the tenths of a dB that matter."""

import math
from dataclasses import dataclass

import numpy as np

from coldpost.images.image import Array


@dataclass(frozen=True)
class Warp:
    """Leaves scores above `knee` as they are, and makes a shortfall d into width · log(1 + d / width).

    It is smooth and can be undone, so the GP's surface returns to the score's own units. As the best
    score lies above the knee, an expected improvement is the same on both scales.
    """

    knee: float = -math.inf
    width: float = 1.0
    worst: float = -math.inf
    """Below this score it goes on as a straight line, or the GP's wide intervals would grow exponentially."""

    @classmethod
    def fitted(cls, scores: Array) -> "Warp":
        knee = float(np.median(scores))
        return cls(knee, float(scores.max() - knee), float(scores.min())) if scores.max() > knee else cls()

    def apply(self, scores: Array) -> Array:
        """Warp scores that are no lower than `worst`."""
        shortfall = np.maximum(self.knee - scores, 0)
        return scores + shortfall - self.width * np.log1p(shortfall / self.width)

    def undo(self, warped: Array) -> Array:
        if self.knee == -math.inf:
            return warped
        shortfall = np.maximum(self.knee - warped, 0) / self.width
        bent = np.minimum(shortfall, math.log1p((self.knee - self.worst) / self.width))
        return warped + self.width * (shortfall - np.expm1(bent) - np.exp(bent) * (shortfall - bent))
