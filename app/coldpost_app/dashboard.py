"""The dashboard's public face, the same for a server and a notebook."""

import sys
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import panel as pn
from numpy.typing import ArrayLike

from coldpost.caching import cached_property
from coldpost.fitting.result import Result
from coldpost.images.image import Image, as_image, digest
from coldpost.tuning.study import Study
from coldpost_app.foreign_login import refuse_foreign_login
from coldpost_app.notebook import Outlet
from coldpost_app.page import Page
from coldpost_app.panel_patches import keep_styles_local
from coldpost_app.process import shared_service
from coldpost_app.redraw import redraw_soon
from coldpost_app.state.address import Address
from coldpost_app.state.file import File
from coldpost_app.state.session import Session
from coldpost_app.state.setup import Setup
from coldpost_app.state.source import Source, sample_source


class Dashboard(pn.viewable.Viewer):
    """Denoise, tune and compare interactively. As the last line of a notebook cell, it shows itself.

    Args:
        image: What `coldpost.read_image` returned, or a 2-D array, named after its variable. By default, a sample.
        reference: A clean version of `image`, to score against.
    """

    def __init__(self, image: Image | ArrayLike | None = None, *, reference: Image | ArrayLike | None = None) -> None:
        super().__init__()
        variables = sys._getframe(1).f_locals
        source = sample_source("chest") if image is None else Source(upload=_file_of(image, "image", variables))
        if reference is not None:
            source = replace(source, mode="reference", reference=_file_of(reference, "reference", variables))
        prior = "untrained" if image is None else "pre-trained"
        self._is_served = bool(pn.state.curdoc and pn.state.curdoc.session_context)
        if self._is_served:  # perhaps by a script of the user's own
            refuse_foreign_login()
            keep_styles_local()
        self._outlet: Outlet | None = None
        owner = (self._is_served and pn.state.user) or ""
        self._session = Session(shared_service(), owner, Setup(source).with_prior(prior).prepared())
        if self._is_served and "run" in pn.state.session_args:
            self._session.open(*Address.of(urlencode(pn.state.session_args, doseq=True)))

    @property
    def result(self) -> Result | None:
        """The result on show in the Denoise view, at its strength; during a run, its latest snapshot."""
        session = self._session
        shown = session.history.result(session.setup)
        return shown.at(session.strength) if shown else None

    @property
    def study(self) -> Study | None:
        """The latest search on the image on show, as far as it has come."""
        shown = self._session.history.latest(self._session.setup, "tune")
        return shown[1].run.outcome if shown else None

    def __panel__(self) -> pn.viewable.Viewable:
        return self._served.layout if self._is_served else self._new_outlet().layout

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        return self._new_outlet().bundle()

    @cached_property
    def _served(self) -> Page:
        return Page(self._session, lambda draw: redraw_soon(self._served.layout, draw), has_address=True)

    def _new_outlet(self) -> Outlet:
        if self._outlet is not None:
            self._outlet.close()
        self._outlet = Outlet(self._session)
        return self._outlet


def _file_of(given: Image | ArrayLike, role: str, variables: dict[str, Any]) -> File:
    """An array is named after the caller's variable, or else its content, so that runs and downloads differ."""
    image = as_image(given, role)
    if image is given:
        return File(image)
    names = (name for name, value in variables.items() if value is given and not name.startswith("_"))
    return File(replace(image, name=next(names, f"{role}-{digest(image.pixels)[:6]}")))
