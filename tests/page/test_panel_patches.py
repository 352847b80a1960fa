"""If one of these fails after an upgrade, Panel has changed a private part that panel_patches.py relies on."""

from importlib.resources import files
from unittest.mock import Mock

import panel as pn
from bokeh.document import Document
from bokeh.models import ImportedStyleSheet

from coldpost_app.panel_patches import draw_in_notebook, keep_loaded_bokeh


def test_panels_comm_manager_still_sends_changes_through_the_method_that_is_wrapped():
    script = (files("panel") / "dist" / "panel.min.js").read_text("utf-8")
    assert "this._document_changed(" in script, "EchoFilter must wrap whatever now sends a change to the kernel"


def test_panels_loader_still_has_the_line_that_is_patched():
    loader = (files("panel") / "_templates" / "autoload_panel_js.js").read_text("utf-8")
    assert keep_loaded_bokeh(loader) != loader, "drop keep_loaded_bokeh if test_jupyter.py passes without it"


def test_a_notebooks_redraw_is_one_message_with_no_linked_style(monkeypatch):
    layout, document, sent = pn.Column(), Document(), []
    document.add_root(layout.get_root(document, comm=Mock()))
    document.hold()
    monkeypatch.setattr("panel.io.notebook.send", lambda comm, message: sent.append(message))

    def draw():
        layout.append(pn.widgets.RangeSlider())
        layout.append(pn.pane.HTML("text"))

    draw_in_notebook(layout, draw)
    assert len(sent) == 1, "block_comm no longer holds a redraw's changes back"
    linked = [model.url for model in document.models if isinstance(model, ImportedStyleSheet)]
    assert not linked, "patch_inline_stylesheets no longer inlines the styles of new parts"
