"""The whole page, the same for a server and a notebook."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import panel as pn
from numpy.typing import ArrayLike

from coldpost.fitting.result import Result
from coldpost.images.image import Image, as_image
from coldpost.tuning.study import Study
from coldpost_app import text
from coldpost_app.process import shared_service, warm_up
from coldpost_app.redraw import redraw_soon
from coldpost_app.session import Session
from coldpost_app.source import REFERENCE, Source, sample_source
from coldpost_app.views.base import STYLESHEET, Text, View
from coldpost_app.views.header import Header
from coldpost_app.views.image_controls import ImageControls
from coldpost_app.views.pages import PAGES
from coldpost_app.views.run_controls import RunControls

# Milliseconds between updates: while the user waits for an answer, for a view's own needs, and during training.
_AT_ONCE, _SOON, _STEADY = 60, 300, 900


class Dashboard(pn.viewable.Viewer):
    """Denoise, tune and compare interactively. As the last line of a notebook cell, it shows itself.

    Args:
        image: What `coldpost.read_image` returned, or a 2-D array. By default, a sample.
        reference: A clean version of `image`, to score against.
    """

    def __init__(self, image: Image | ArrayLike | None = None, *, reference: Image | ArrayLike | None = None) -> None:
        super().__init__()
        source = sample_source("chest") if image is None else Source(as_image(image))
        if reference is not None:
            source = replace(source, mode=REFERENCE, reference=as_image(reference, "reference"))
        warm_up()
        self._served = served = bool(pn.state.curdoc and pn.state.curdoc.session_context)
        owner = (served and pn.state.user) or ""
        self._session = session = Session(shared_service(), owner, source.prepared())
        self._location = pn.state.location if served else None
        if served and (run_ids := pn.state.session_args.get("run")):
            session.open(run_ids[0].decode(errors="replace"))

    @property
    def result(self) -> Result | None:
        """The result on show in the Denoise view; during a run, its latest snapshot."""
        job = self._session.denoised
        return job.run.outcome if job else None

    @property
    def study(self) -> Study | None:
        """The latest search, as far as it has come."""
        job = self._session.jobs.get("tune")
        return job.run.outcome if job else None

    def __panel__(self) -> pn.viewable.Viewable:
        return self._layout

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        pn.extension(inline=True)  # by default a notebook loads Panel from the internet
        return super()._repr_mimebundle_(include, exclude)

    @cached_property
    def _layout(self) -> pn.Column:
        self._header = Header(self._session, self._poll_soon)
        self._sidebar = [view(self._session, self._poll_soon) for view in (ImageControls, RunControls)]
        self._pages: dict[str, View] = {}
        shared: dict[str, Any] = {"sizing_mode": "stretch_both", "stylesheets": [STYLESHEET]}
        self._main = pn.Column(css_classes=["shrinks"], margin=(4, 6), **shared)
        sidebar = pn.Column(
            *(view.layout for view in self._sidebar),
            Text(text.DISCLAIMER, stylesheets=[STYLESHEET], margin=(8, 5), styles={"margin-top": "auto"}),
            width=300,
            sizing_mode="stretch_height",
            css_classes=["sidebar", "scrolls"],
            stylesheets=[STYLESHEET],
            styles={"padding": "0 9px"},
        )
        body = pn.Row(sidebar, self._main, css_classes=["shrinks"], **shared)
        size = {"min-height": "600px"} if self._served else {"height": "760px", "flex": "none"}
        self._session.param.watch(lambda _: redraw_soon(self._layout, self._refresh), "touched")
        self._refresh()
        return pn.Column(self._header.layout, body, css_classes=["app"], styles=size, **shared)

    def _poll_soon(self) -> None:
        self._header.status.poll_in(_SOON)

    def _refresh(self) -> None:
        session = self._session
        session.do_chores()
        if session.running or session.chore:  # asked first, so that a job's last change is never missed
            self._header.status.poll_in(_AT_ONCE if session.awaits_answer else _STEADY)
        if session.view not in self._pages:  # built on first use, so that the page opens quickly
            page = self._pages[session.view] = PAGES[session.view](session, self._poll_soon)
            page.refresh()
            self._main.append(page.layout)
        for name, page in self._pages.items():
            page.layout.visible = name == session.view
        for view in (self._header, *self._sidebar, self._pages[session.view]):
            view.refresh()
        if self._location is not None and session.latest is not None:
            self._location.search = f"?run={session.latest.run.record.id}"
