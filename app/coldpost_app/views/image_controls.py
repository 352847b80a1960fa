"""The top of the sidebar: which image, and what its noise is."""

from typing import Any

import panel as pn

from coldpost.images.files import SAMPLES
from coldpost.settings import ADDED_NOISE, CORRELATION, NOISE_LEVEL, SIZE
from coldpost_app import text
from coldpost_app.components.upload import Upload
from coldpost_app.source import NOISE_MODES, REFERENCE, SIMULATED, Source, sample_source
from coldpost_app.views.base import Text, View, control_for

_YOURS, _FULL = "Your image", "Full"
_SIZES = (64, 128, 256, 512, 1024)
_FIELD: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": (3, 5)}


class ImageControls(View):
    def build(self) -> pn.viewable.Viewable:
        session = self.session

        def bound(control: Any, name: str) -> Any:
            return self.bind(
                control, lambda value: session.adjust(**{name: value}), lambda: getattr(session.source, name)
            )

        def load_upload(data: bytes, name: str) -> None:
            session.load(lambda: Source.of_upload(data, name))

        self._sample = self.bind(
            pn.widgets.Select(label="Sample", options=list(SAMPLES), **_FIELD),
            lambda name: session.load(lambda: sample_source(name)),
            lambda: session.source.sample or _YOURS,
        )
        size = self.bind(
            pn.widgets.Select(
                label=SIZE.label,
                description=SIZE.help,
                options={f"{side} px": side for side in _SIZES} | {_FULL: _FULL},
                **_FIELD,
            ),
            lambda side: session.adjust(size=None if side == _FULL else side),
            lambda: session.source.size or _FULL,
        )
        self._frame = self.bind(
            pn.widgets.IntInput(label="Frame", **_FIELD), session.choose_frame, lambda: session.source.image.frame
        )
        self._about, self._estimate = Text(margin=(2, 5)), Text(margin=(2, 5))
        self._added = bound(control_for(ADDED_NOISE, step=0.01), "added_noise")
        self._reference = Upload(session.load_reference, session.action, label="Upload the clean reference", **_FIELD)
        level = control_for(
            NOISE_LEVEL,
            value=None,
            placeholder="estimated",
            description="The noise's standard deviation in the image's units, in place of the estimate.",
        )
        self._described: Source | None = None
        return pn.Column(
            Text("Image", "heading", margin=(8, 5, 2, 5)),
            Upload(load_upload, session.action, label="Upload DICOM, PNG, TIFF, JPEG or .npy", **_FIELD),
            pn.Row(self._sample, size, self._frame, sizing_mode="stretch_width"),
            self._about,
            Text("Noise", "heading", margin=(8, 5, 2, 5)),
            bound(pn.widgets.RadioButtonGroup(options=list(NOISE_MODES), **_FIELD), "mode"),
            self._added,
            self._reference,
            self._estimate,
            pn.Row(
                bound(level, "noise_level"),
                bound(control_for(CORRELATION, value=None, placeholder="estimated"), "noise_correlation"),
                sizing_mode="stretch_width",
            ),
            sizing_mode="stretch_width",
        )

    def update(self) -> None:
        source = self.session.source
        if source is self._described:
            return
        self._described, image = source, source.problem.image
        self._sample.options = list(SAMPLES) if source.sample else [_YOURS, *SAMPLES]
        self._frame.visible = source.data is not None
        self._added.visible, self._reference.visible = source.mode == SIMULATED, source.mode == REFERENCE
        rows, columns = image.pixels.shape
        self._about.set_text(" ".join([f"{image.name}, {rows} × {columns} pixels.", *image.notices]))
        reference = f"Reference: {source.reference.name}\n" if source.mode == REFERENCE and source.reference else ""
        self._estimate.set_text(f"{reference}Estimated: {text.describe_noise(source.estimated)}")
