"""The views behind the tabs."""

from coldpost_app.views.base import View
from coldpost_app.views.compare import CompareView
from coldpost_app.views.denoise import DenoiseView
from coldpost_app.views.learn import LearnView
from coldpost_app.views.measure import MeasureView
from coldpost_app.views.runs import RunsView
from coldpost_app.views.tune import TuneView

PAGES: dict[str, type[View]] = {
    "denoise": DenoiseView,
    "measure": MeasureView,
    "tune": TuneView,
    "compare": CompareView,
    "learn": LearnView,
    "runs": RunsView,
}
