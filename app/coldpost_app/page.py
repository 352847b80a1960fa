"""A session's views, laid out and kept up to date."""

from collections.abc import Callable
from typing import Any

import panel as pn

from coldpost_app.components.browser import Browser
from coldpost_app.state.address import Address
from coldpost_app.state.session import Session
from coldpost_app.views.base import STYLESHEET, View
from coldpost_app.views.header import Banner, Header
from coldpost_app.views.image_controls import ImageControls
from coldpost_app.views.pages import PAGES
from coldpost_app.views.run_controls import RunButtons, RunControls

# Milliseconds between updates: while the user waits for an answer, and during training.
_AT_ONCE, _STEADY = 60, 900


class Page:
    def __init__(self, session: Session, soon: Callable[[Callable[[], None]], None], has_address: bool) -> None:
        """`soon` calls a redraw once the browser's current message has been handled."""
        self._session = session
        self._browser = Browser(session.touch, self._navigate, has_address)
        self._header = header = Header(session, self._browser.poll_in)
        banner, image, settings, buttons = (
            view(session, self._browser.poll_in) for view in (Banner, ImageControls, RunControls, RunButtons)
        )
        self._fixed = header, banner, image, settings, buttons
        self._views: dict[str, View] = {}
        shared: dict[str, Any] = {"sizing_mode": "stretch_both", "stylesheets": [STYLESHEET]}
        sidebar = pn.Column(
            pn.Column(image.layout, settings.layout, css_classes=["scrolls"], **shared),
            buttons.layout,
            css_classes=["sidebar", "shrinks"],
            styles={"flex": "0 0 300px"},
            **shared,
        )
        self._main = pn.Column(banner.layout, css_classes=["shrinks"], margin=(4, 6), **shared)
        body = pn.Row(sidebar, self._main, css_classes=["shrinks"], **shared)
        self.layout = pn.Column(self._browser, header.layout, body, css_classes=["app"], min_height=520, **shared)
        self._refresh()
        self._watcher = session.param.watch(lambda _: soon(self._refresh), "touched")

    def close(self) -> None:
        self._session.param.unwatch(self._watcher)

    def _navigate(self, query: str) -> None:
        with self._session.action():
            self._session.open(*Address.of(query))

    def _refresh(self) -> None:
        session, browser = self._session, self._browser
        session.advance()
        if session.is_changing:  # asked first, so that a job's last change is never missed
            browser.poll_in(_AT_ONCE if session.awaits_answer else _STEADY)
        if session.view not in self._views:  # built on first use, so that the page opens quickly
            view = self._views[session.view] = PAGES[session.view](session, browser.poll_in)
            view.refresh()
            self._main.append(view.layout)
        for name, view in self._views.items():
            view.layout.visible = name == session.view
        self._views[session.view].refresh()
        self._header.view_is_busy_with = self._views[session.view].busy_with
        for view in self._fixed:
            view.refresh()
        while session.deliveries:
            browser.deliver(*session.deliveries.pop(0))
        if not session.busy_with:
            browser.query = session.address.query
