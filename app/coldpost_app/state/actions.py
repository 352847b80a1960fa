"""The ways to change a setup other than by its fields: files, found settings and saved ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from coldpost.errors import ImageError
from coldpost.evaluation.comparison import example
from coldpost.images.files import is_dicom
from coldpost.images.scans.angles import decode_angles
from coldpost.images.scans.companions import decode_mask, decode_sinogram
from coldpost.images.scans.hdf5 import is_hdf5
from coldpost.images.scans.projections import holds_frames
from coldpost.images.series.archives import unpacked
from coldpost.images.series.series import SeriesFile
from coldpost.jobs.saved_settings import checked_name
from coldpost.jobs.work import Denoising
from coldpost.operators import Inpaint, Radon
from coldpost.operators.choice import options_in
from coldpost.settings import Settings
from coldpost.tuning.search import Search
from coldpost.tuning.study import Study
from coldpost_app.state.file import File
from coldpost_app.state.history import Card, is_retuned
from coldpost_app.state.session import Message, Question, Session
from coldpost_app.state.setup import Setup
from coldpost_app.state.source import Source, scan_in
from coldpost_app.state.task import Stroke, Task


def upload(session: Session, uploaded: list[SeriesFile]) -> None:
    def make(setup: Setup) -> Setup:
        files = unpacked(uploaded)
        is_npz = files[0].name.lower().endswith(".npz")
        if is_hdf5(files[0]) or (setup.source.task.kind == "ct" and not is_npz and _are_projections(files)):
            setup = setup.with_source(Source(upload=File(setup.source.file.image))).with_task(Task("ct"))
            return replace(setup, source=setup.source.of_scan(scan_in(files)))
        if len(files) > 1 or not is_npz:
            return setup.with_source(Source(upload=File.of_files(files))).with_best_prior()
        sinogram = decode_sinogram(files[0].data or b"", files[0].name)
        return setup.with_source(Source(upload=File(sinogram.image))).with_task(Task(**options_in(sinogram)))

    session.change("Loading the image", make)


def _are_projections(files: list[SeriesFile]) -> bool:
    """Slices of a DICOM series are to be scanned, not reconstructed."""
    return not is_dicom((files[0].data or b"")[:132]) and holds_frames(files)


def upload_frames(kind: Literal["flats", "darks"], session: Session, files: list[SeriesFile]) -> None:
    def make(setup: Setup) -> Setup:
        if (raw := setup.source.raw) is None:
            raise ImageError("Upload the projections first.")
        frames = tuple(unpacked(files))
        raw = replace(raw, flats=frames) if kind == "flats" else replace(raw, darks=frames)
        return replace(setup, source=setup.source.of_scan(raw))

    session.change(f"Loading the {kind}", make)


def upload_reference(session: Session, files: list[SeriesFile]) -> None:
    def make(setup: Setup) -> Setup:
        source, file = setup.source, _companion(files, setup)
        return replace(setup, source=replace(source, mode="reference", reference=file).with_likely_units())

    session.change("Loading the reference", make)


def upload_repeat(session: Session, files: list[SeriesFile]) -> None:
    def make(setup: Setup) -> Setup:
        file = _companion(files, setup)
        return replace(setup, source=replace(setup.source, repeat=file))

    session.change("Loading the repeat exposure", make)


def upload_other(session: Session, files: list[SeriesFile]) -> None:
    """A series goes with the input's slice by slice, and a single picture with the slice on show."""

    def make(setup: Setup) -> Setup:
        own, file = setup.source.file, _one_series(files)
        theirs, ours = (len(each.series) if each.series else 1 for each in (file, own))
        if theirs not in (1, ours):
            raise ImageError(f"The other result has {theirs} slices, but the input has {ours}.")
        source = replace(setup.source, other=replace(file.at(own.index) if file.series else file, index=own.index))
        if source.other_obstacle and not source.blankness:
            raise ImageError(source.other_obstacle)
        return replace(setup, source=source)

    session.change("Loading the other result", make)


def remove_other(session: Session) -> None:
    session.change("Updating", lambda setup: replace(setup, source=replace(setup.source, other=None)))


def upload_mask(session: Session, files: list[SeriesFile]) -> None:
    def make(setup: Setup) -> Setup:
        source, file = setup.source, only(files)
        mask = Inpaint(decode_mask(file.data or b"", file.name)).missing
        shapes = dict.fromkeys(image.pixels.shape for image in (source.image, source.file.image))
        if mask.shape not in shapes:
            given, *wanted = ("{} × {}".format(*shape) for shape in (mask.shape, *shapes))
            raise ImageError(f"The mask has {given} pixels, but the image has {', or in full '.join(wanted)}.")
        return setup.with_task(source.task.painted(Stroke((), 0, mask=mask)))

    session.change(
        "Loading the mask", make, "The mask is added to the holes. “Undo”, under “Paint holes”, takes it back."
    )


def upload_angles(session: Session, files: list[SeriesFile]) -> None:
    def make(setup: Setup) -> Setup:
        file = only(files)
        return setup.with_task(
            replace(setup.source.task, angles=Radon(decode_angles(file.data or b"", file.name)).angles)
        )

    session.change("Loading the angles", make)


def change_task(session: Session, make: Callable[[Task], Task]) -> None:
    session.change("Updating", lambda setup: setup.with_task(make(setup.source.task)))


def only(files: list[SeriesFile]) -> SeriesFile:
    if len(files) > 1:
        raise ImageError(f"Upload one file here, not {len(files)}.")
    return files[0]


def _companion(files: list[SeriesFile], setup: Setup) -> File:
    return _one_series(files).at(setup.source.file.position)


def _one_series(files: list[SeriesFile]) -> File:
    file = File.of_files(files)
    if len(file.uploaded) > 1:
        raise ImageError("These files are not one series; upload one image, one stack or one series.")
    return file


def apply_point(session: Session, searched: Settings, values: dict[str, float], description: str) -> None:
    """Take a point of a search into the sidebar. The preset, iterations and seed stay."""
    elsewhere = f", found with the preset {searched.preset}" * (searched.preset != session.setup.settings.preset)
    verb = session.setup.source.task.words.verb
    news = f"{description}{elsewhere}: press {verb} to use it."
    session.change("Updating", partial(_at_point, searched, values), news)


def apply_best(session: Session, card: Card, search: Search, study: Study) -> None:
    """Show the best trial's picture too, if the search has it and the sidebar would give the same."""
    values, result = study.best.values, study.result if study.best is study.best_in_full else None
    is_same = is_retuned(card, search, _at_point(search.settings, values, session.setup))
    if result is None or not is_same or not session.may_start("denoise"):
        return apply_point(session, search.settings, values, "The best trial")

    def show(_: None) -> None:
        if session.setup.settings == result.settings and is_retuned(card, search, session.setup):
            session.launch(Denoising(search.problems[0], result.settings), outcome=result)

    session.change("Updating", partial(_at_point, search.settings, values), "This is the best trial's picture.")
    return session.later("Updating", lambda: None, show)


def _at_point(searched: Settings, values: dict[str, float], setup: Setup) -> Setup:
    return setup.with_settings(Settings.of(vars(setup.settings_for(setup.settings.preset, searched.method)) | values))


def run_example(session: Session) -> None:
    if session.may_start("compare"):
        news = "The colder MFVI is the cold posterior, and the warmer is ordinary Bayes."
        session.change("Loading the sample", lambda _: Setup.of_work(example()), news)
        session.start("compare", ask=False)


def load_settings(session: Session, name: str) -> None:
    news = f"Loaded “{name}”. {session.saved.caveat(name) or ''}".strip()
    session.change(
        "Updating", lambda setup: replace(setup.with_settings(session.saved.load(name)), prior_is_chosen=True), news
    )


def save_settings(session: Session, name: str) -> None:
    name = checked_name(name)

    def save() -> None:
        session.check_entries()
        session.saved.save(name, session.setup.settings)
        session.message = Message(f"Saved “{name}”.")

    def decide(is_taken: bool) -> None:
        if is_taken:
            session.question = Question(f"Settings are already saved as “{name}”.", "Replace them", save)
        else:
            save()

    session.later("Saving", lambda: name in session.saved, decide)


def delete_settings(session: Session, name: str) -> None:
    session.question = Question(
        f"Delete the saved settings “{name}”?", "Delete them", lambda: session.saved.delete(name)
    )
