"""When and how a page's changes reach the browser. Panel alone does not order them with Bokeh's own."""

import asyncio
from collections.abc import Callable
from functools import partial

import panel as pn
from bokeh.document import Document
from bokeh.io import curdoc

from coldpost_app.panel_patches import draw_in_notebook


def redraw_soon(layout: pn.viewable.Viewable, draw: Callable[[], None]) -> None:
    """Call `draw` after the browser's current message has been handled.

    Not during it: a server runs some handlers without the document's lock, and in a notebook an
    answer would discard the rest of the message.
    """
    document = pn.state.curdoc or curdoc()  # in a notebook, Panel knows of none during a figure's event
    if document.session_context:
        document.add_next_tick_callback(partial(_on_server, document, draw))
    else:
        asyncio.get_running_loop().call_soon(draw_in_notebook, layout, draw)


def _on_server(document: Document, draw: Callable[[], None]) -> None:
    document.hold()  # or a figure's data could overtake the figure
    try:
        draw()
    finally:
        document.unhold()
