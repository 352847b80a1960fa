"""Many detector rows of one scan: a slice for each, all in one geometry."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from coldpost.errors import SettingsError
from coldpost.jobs.request import Request
from coldpost.jobs.work import Denoising
from coldpost.operators import Operator

_JUDGED_ROWS = 5


@dataclass(frozen=True)
class Volume:
    """Iterating over it gives each row's work. A row is read only then, so that one is in memory at a time."""

    request_of: Callable[[int], Request]
    rows: Sequence[int]
    name: str
    """The name of the first row's sinogram."""
    operator: Operator
    """The geometry of all rows, with its axis and a fan's sense of rotation."""

    @classmethod
    def of(cls, request_of: Callable[[int], Request], rows: Sequence[int]) -> Self:
        """Take the geometry of the row with the median axis, among a few.

        Each counts by its signal over its noise, as the rows above and below the object show no axis.
        """
        judged = [request_of(row).problem() for row in (*rows[: -1 : len(rows) // _JUDGED_ROWS + 1], rows[-1])]
        centres: list[Any] = [getattr(each.operator, "centre", None) for each in judged]
        if None in centres or judged[0].image.added_noise:
            raise SettingsError("Many rows are reconstructed from a measured scan, under Radon or FanBeam.")
        weights = [np.var(each.measurement.values) for each in judged]
        median = float(np.quantile(centres, 0.5, weights=weights, method="inverted_cdf"))
        return cls(request_of, rows, judged[0].image.name, judged[centres.index(median)].operator)

    def __iter__(self) -> Iterator[Denoising]:
        return (replace(self.request_of(row), operator=self.operator).work() for row in self.rows)
