import numpy as np
import pytest
from bokeh import palettes

from coldpost.tuning.study import Axis
from coldpost_app.plots.surfaces import colour_scale, ticks


@pytest.mark.parametrize(
    ("low", "high"), [(1e-12, 1e-2), (1e-10, 1e-4), (0.03, 30), (0.02, 0.4), (1.1, 2.2), (0.51, 1.02)]
)
def test_any_box_has_a_few_ticks_inside_it(low, high):
    values = ticks(Axis("temperature", low, high))
    assert 1 <= len(values) <= 4
    assert all(low <= value <= high and value == float(f"{value:.0e}") for value in values)


def test_the_colours_span_a_collapse_and_still_tell_the_good_scores_apart():
    scores = np.r_[22, np.linspace(31, 32, 99)]
    colours, (low, high) = colour_scale(scores, palettes.Viridis256)
    assert (low, high) == (22, 32)
    good, best = (palettes.Viridis256.index(colours[int(511 * (each - 22) / 10)]) for each in (31.5, 32))
    assert best - good > 100
