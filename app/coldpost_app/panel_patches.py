"""All that reaches into Panel's private parts to make a page work. test_panel_patches.py guards each."""

from collections.abc import Callable
from typing import Any

import panel as pn
from bokeh.document import Document
from bokeh.models import UIElement
from panel.custom import JSComponent
from panel.io.notebook import block_comm, patch_inline_stylesheets
from panel.io.resources import get_dist_path


def keep_styles_local() -> None:
    """Panel links its styles from the internet until it has sent a session's HTML.

    A session that a browser's connection opens never sends any: so it is when a page loads slowly, or after a restart.
    """
    assert pn.state.curdoc is not None
    pn.state.curdoc.template_variables["dist_url"] = get_dist_path(cdn=False)


def keep_loaded_bokeh(script: str) -> str:
    """Make Panel's loader look for Bokeh when its turn comes, rather than when it is put on the page.

    Two loaders that arrive together, as Run All sends them to a busy browser, else both find none. The second then
    replaces the first's Bokeh, and whatever has been drawn with that never starts.
    """
    return script.replace("const bokeh_loaded =", "const Bokeh = root.Bokeh; const bokeh_loaded =", 1)


def draw_in_notebook(layout: pn.viewable.Viewable, draw: Callable[[], None]) -> None:
    """Send all that `draw` changes as one message, with no style that is linked from the internet."""
    with block_comm():
        draw()
        for document in documents_of(layout):
            for model in list(document.models):
                if isinstance(model, UIElement):
                    patch_inline_stylesheets(model)
    pn.io.push_notebook(layout)


def documents_of(layout: pn.viewable.Viewable) -> list[Document]:
    return [model.document for model, _ in layout._models.values() if model.document]


class EchoFilter(JSComponent):
    """Panel sends each of Python's changes back to the kernel, images included. This invisible part stops that."""

    _esm = """
    export function render({view}) {
      const comm = view.model.document.roots().find((root) => root._document_changed)
      if (!comm) return
      const send = comm._document_changed.bind(comm)
      comm._document_changed = (event) => event.sync === false || send(event)
    }
    """

    def __init__(self, **params: Any) -> None:
        super().__init__(width=0, height=0, margin=0, **params)
