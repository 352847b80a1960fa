"""Methods or settings against each other: a table, curves, calibration and pictures."""

import panel as pn

from coldpost.evaluation.comparison import Table, example, method_variants
from coldpost.fitting.problem import PSNR
from coldpost.inference import method_named
from coldpost.jobs.job import Job
from coldpost.settings import METHODS, SEEDS
from coldpost_app import text
from coldpost_app.components.table import TextTable
from coldpost_app.plots.calibration import calibration_plot
from coldpost_app.plots.curves import CurvePlot, comparison_curves
from coldpost_app.plots.gallery import GALLERY_HELP, Gallery
from coldpost_app.plots.pictures import MAPS
from coldpost_app.views.base import Downloads, Text, View, control_for

_EMPTY = (
    "Choose methods, or type pairs of T and σ, and press Compare. The sidebar's image needs simulated noise or "
    "a reference.\n"
    "Or press “Cold-posterior example”: in a few minutes it shows the plain deep image prior fitting the noise, "
    "beside a posterior that is too warm, one that is well tempered and one that is too cold."
)


class CompareView(View):
    label = "Compare"

    def build(self) -> pn.viewable.Viewable:
        self._job: Job | None = None
        self._drawn: object = None
        methods = {method_named(name).label: name for name in METHODS}
        self._methods = pn.widgets.CheckButtonGroup(options=methods, value=list(METHODS), margin=4, align="end")
        self._pairs = pn.widgets.TextInput(
            label="Or MFVI at pairs T,σ",
            placeholder="1e-8,0.1; 1e-5,0.1",
            description="Pairs of temperature and prior scale, separated by semicolons. They replace the "
            "chosen methods.",
            sizing_mode="stretch_width",
            margin=4,
        )
        self._seeds = control_for(SEEDS, value=3, sizing_mode=None, width=70, margin=4)
        self._starters = [
            self.button("Compare", self._compare, color="primary", align="end"),
            self.button("Cold-posterior example", lambda: self.session.begin(example, ask=False), align="end"),
        ]
        self._table = TextTable(sizing_mode="stretch_width", margin=(6, 10))
        self._curves = CurvePlot(name="comparison curves", sizing_mode="stretch_width", height=330)
        self._diagram = pn.pane.HoloViews(backend="bokeh", linked_axes=False, width=350, height=330, margin=0)
        self._pictures = pn.Column(sizing_mode="stretch_width")
        self._kind = self.bind(pn.widgets.Select(options=list(MAPS), width=135, margin=4), lambda _: None)
        self._downloads = Downloads("Report", "CSV")
        self._empty = Text(_EMPTY, "empty", margin=40, styles={"white-space": "pre-wrap"})
        self._content = pn.Column(
            self._table,
            Text(text.COMPARISON_HELP),
            pn.Row(pn.pane.Bokeh(self._curves.figure), self._diagram, sizing_mode="stretch_width"),
            pn.Row(
                Text(GALLERY_HELP, align="center"),
                self._kind,
                *self._downloads.buttons,
                sizing_mode="stretch_width",
            ),
            self._pictures,
            sizing_mode="stretch_width",
        )
        controls = pn.Row(
            self._methods, self._pairs, self._seeds, *self._starters, sizing_mode="stretch_width", margin=(0, 6)
        )
        return pn.Column(controls, self._empty, self._content, sizing_mode="stretch_both", css_classes=["scrolls"])

    def update(self) -> None:
        job = self.session.jobs.get("compare")
        table: Table | None = job.run.outcome if job else None
        for button in self._starters:
            button.disabled = job in self.session.running
        self._empty.visible, self._content.visible = table is None, table is not None
        if job is None or table is None:
            return
        if job is not self._job:
            self._job, self._drawn = job, None
            self._gallery = Gallery(job.run.work.problems[0].cropped, list(table.by_variant()))
            self._gallery.viewport.on_move(self.poll_soon)
            self._pictures.objects = [pn.pane.Bokeh(self._gallery.layout)]
        self._table.set_rows(text.comparison_rows(table))
        self._curves.show(
            "PSNR: mean and range over seeds",
            PSNR,
            comparison_curves(table),
            ("Best blur", table.peers["Gaussian blur"].psnr),
        )
        self._gallery.show(table, [self._kind.value])
        self._downloads.offer(job.run)
        drawn, self._drawn = self._drawn, sum(entry.result is not None for entry in table.entries)
        if drawn != self._drawn:
            self._diagram.object = calibration_plot(table, width=350, height=330)

    def _compare(self) -> None:
        settings = self.session.settings
        pairs = (self._pairs.value_input or "").split(";")
        variants = [text.variant_at(settings, pair) for pair in pairs if pair.strip()]
        self.session.compare(variants or method_variants(settings, self._methods.value), self._seeds.value)
