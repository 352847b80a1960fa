"""The top of the sidebar: which image, and what its noise is."""

from collections.abc import Callable, Iterator
from functools import partial

import panel as pn

from coldpost.images.series.series import SeriesFile
from coldpost_app.components.form import Control
from coldpost_app.components.upload import Upload
from coldpost_app.state import actions
from coldpost_app.state.fields import PLAIN_FIELDS
from coldpost_app.state.file import File
from coldpost_app.state.session import Session
from coldpost_app.state.setup import ONE_SLICE
from coldpost_app.views.base import Fold, View, button, notes

_MARGIN = (3, 12)
_UPLOAD = "Upload DICOM, NIfTI, TIFF, PNG, .npy…"
# By task, what becomes of the image: as it is, and with simulated noise.
_TAKEN_AS = {
    "inpaint": ("What the image holds in its holes is never read.", "The holes are cut out of the clean image."),
    "enlarge": ("The image is enlarged as it is.", "The clean image is shrunk, and then enlarged again."),
    "ct": ("The image is a sinogram.", "The image is scanned as a CT slice. The sample “head” is one."),
}


class ImageControls(View):
    def build(self) -> pn.viewable.Viewable:
        self._fold = Fold("Noise level and defects", "Noise level and defects")
        self._reference = self._upload("Upload the clean reference", actions.upload_reference)
        self._repeat = self._upload("Upload the repeat exposure", actions.upload_repeat)
        self._mask = self._upload("Upload a mask: not zero where missing", actions.upload_mask)
        self._angles = self._upload("Upload the angles", actions.upload_angles)
        self._frames = [
            self._upload(f"Upload the {kind}", partial(actions.upload_frames, kind)) for kind in ("flats", "darks")
        ]
        self._file = self._upload(_UPLOAD, actions.upload)
        form = partial(self.form, margin=_MARGIN)
        return pn.Column(
            form(lambda: [Control("heading", "Image")]),
            self._file,
            form(self._image),
            self._mask,
            self._angles,
            *self._frames,
            form(self._mode),
            self._reference,
            form(self._noise),
            self._repeat,
            form(self._overrides),
            sizing_mode="stretch_width",
            styles={"max-height": "none"},  # or Bokeh holds it to the sidebar's height, and the settings overlap it
        )

    def update(self) -> None:
        source = self.session.setup.source
        self._file.label = "Upload a sinogram, projections or a slice" if source.task.kind == "ct" else _UPLOAD
        self._mask.visible, self._angles.visible = source.task.kind == "inpaint", source.is_sinogram
        for upload in self._frames:
            upload.visible = source.is_sinogram and source.raw is not None
        self._reference.visible = source.mode == "reference"
        self._repeat.visible = self._fold.is_open and source.noise_from == "repeat"

    def _upload(self, label: str, act: Callable[[Session, list[SeriesFile]], None]) -> Upload:
        session = self.session
        return Upload(partial(act, session), session.action, label=label, sizing_mode="stretch_width", margin=_MARGIN)

    def _image(self) -> Iterator[Control]:
        source = self.session.setup.source
        image, (rows, columns) = source.image, source.image.pixels.shape
        yield from self.fields("sample", "size")
        yield from self.fields("series", style="wide")
        last = len(source.file.series or ()) - 1
        yield from self.fields("frame", "slice", style="full", kind="slider", scale=(0, last, 1))
        copy = "It is a shrunk or cropped copy of that file." if source.file.image.extent else ""
        notices = source.problem.image.notices if source.is_sinogram else image.notices
        yield from notes(" ".join([f"{image.name}, {rows} × {columns} pixels.", *notices, copy]))
        if left_out := source.file.left_out:
            more = f" and {len(left_out) - 5} more" if len(left_out) > 5 else ""
            yield from notes(f"Left out, as no readable image: {', '.join(left_out[:5])}{more}.", style="caution")
        if source.task.restores:
            yield from self._task()

    def _task(self) -> Iterator[Control]:
        source = self.session.setup.source
        yield from notes(ONE_SLICE if source.file.series else "")
        yield Control("heading", source.task.words.label)
        yield from self.fields("factor", "blur")
        yield from self.fields("angles", style="wide" if source.is_sinogram else "half")
        yield from self.fields("centre", "views", "row")
        yield from self.fields("fan", style="wide")
        yield from self.fields("mend", "skip", "sense")
        yield from notes(_TAKEN_AS[source.task.kind][source.mode == "simulated"])

    def _mode(self) -> Iterator[Control]:
        yield Control("heading", "Noise", name="heading")
        yield from self.fields("mode", style="wide", kind="radio")

    def _noise(self) -> Iterator[Control]:
        session, source = self.session, self.session.setup.source
        yield from self.fields("add_noise", style="wide inline")
        if source.mode == "reference" and source.reference and (reference := source.problem.reference):
            yield from notes(self._about("Reference", source.reference))
            yield from notes(
                *(each for each in reference.notices if each not in source.reference.image.notices), style="caution"
            )
        yield from self.fields("reference_units", style="wide")
        yield from notes(source.noise_description)
        yield from notes(*source.problem.noise.doubts, style="caution")
        yield self._fold.control()
        if self._fold.is_open:
            yield from self.fields("noise_from", style="wide")
            yield from self.fields("flat", style="grows")
            if source.noise_from == "flat":
                yield button("Now drag" if session.drawing == "flat" else "Draw it", self._draw_flat, name="draw")

    def _overrides(self) -> Iterator[Control]:
        source = self.session.setup.source
        if self._fold.is_open:
            if source.noise_from == "repeat" and source.repeat:
                yield from notes(self._about("Repeat exposure", source.repeat))
            yield from self.fields("noise_level", "noise_correlation", *PLAIN_FIELDS)
            if abs(source.image.slope) != 1:
                unit = f"{abs(source.image.slope):.4g} {source.image.units}".strip()
                yield from notes(f"The level is in stored values, of which one is {unit}.")
            if source.task.kind != "ct":  # a sinogram's are always left out
                yield from self.fields("defects", style="wide inline")

    def _about(self, role: str, file: File) -> str:
        image = file.image
        for_all = ", for every frame" if self.session.setup.source.file.series and not file.series else ""
        return f"{role}: {image.name}{f', frame {image.frame}' if image.frames > 1 else for_all}."

    def _draw_flat(self) -> None:
        self.session.view, self.session.drawing = "denoise", None if self.session.drawing == "flat" else "flat"
