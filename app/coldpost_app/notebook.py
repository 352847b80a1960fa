"""The page in a notebook, which saves an output as it was first shown and knows nothing of later changes.

So the output holds only a note, and the kernel puts the page in its place when the browser first
answers. After a reload the note is what shows, never a state that has passed.
"""

import secrets
from collections.abc import Callable
from typing import Any

import panel as pn
from panel.custom import JSComponent

from coldpost_app.page import Page
from coldpost_app.panel_patches import EchoFilter, keep_loaded_bokeh
from coldpost_app.redraw import redraw_soon
from coldpost_app.state.session import Session

_NOTE = (
    "To show this dashboard as you left it, run a cell that holds only its variable, such as “dashboard”. "
    "A new Dashboard() begins blank, with the earlier runs under Runs."
)
_MOVED = "The dashboard has moved to the cell that showed it last."
_HEIGHT = "clamp(520px, 100vh - 180px, 900px)"  # the window, less the bars of JupyterLab
_FADE_IN = "<style>@keyframes coldpost-wait { from { opacity: 0 } }</style>"


class Greeter(JSComponent):
    """Says hello to the kernel, which answers with the id of a note to remove."""

    _esm = """
    export function render({model}) {
      model.on("msg:custom", (id) => document.getElementById(id)?.remove())
      setTimeout(() => model.send_msg("hello"), 50)
    }
    """


class Outlet:
    def __init__(self, session: Session) -> None:
        self._session, self._note_id = session, f"coldpost-{secrets.token_hex(8)}"
        self._page: Page | None = None
        self._is_open = True
        self._scripts: list[Any] = []
        self._greeter = Greeter(width=0, height=0, margin=0)
        self._greeter.on_msg(lambda _: self._soon(self._answer))
        self._content = pn.Column(sizing_mode="stretch_both")
        self.layout = pn.Column(EchoFilter(), self._greeter, self._content, sizing_mode="stretch_both")

    def bundle(self) -> Any:
        """The cell's output. Panel's scripts go before it, as a notebook would else load them from the internet."""
        from IPython.display import display  # noqa: PLC0415  (only a notebook has IPython)
        from IPython.utils.capture import capture_output  # noqa: PLC0415

        with capture_output(stdout=False, stderr=False) as captured:
            pn.extension(inline=True)
        for output in captured.outputs:
            content = {kind: keep_loaded_bokeh(text) for kind, text in output.data.items()}
            handle = display(content, metadata=output.metadata, raw=True, display_id=True)
            if "application/javascript" in output.data:
                self._scripts.append(handle)
        data, metadata = self.layout._repr_mimebundle_()
        note = f'{_FADE_IN}<p id="{self._note_id}" style="animation: coldpost-wait 3s steps(1)">{_NOTE}</p>'
        return data | {"text/html": note + data.get("text/html", ""), "text/plain": _NOTE}, metadata

    def close(self) -> None:
        """Close the page, even if the browser has yet to answer: it would take the next page's downloads."""
        self._is_open = False
        if self._page is not None:
            self._page.close()
            self._show_moved()

    def _soon(self, draw: Callable[[], None]) -> None:
        redraw_soon(self.layout, draw)

    def _show_moved(self) -> None:
        self._content.objects, self.layout.styles = [pn.pane.HTML(_MOVED)], {}

    def _answer(self) -> None:
        if self._page is not None:  # a second copy of the output, which has missed every change so far
            return
        if self._is_open:
            self._page = Page(self._session, self._soon, has_address=False)
            self._content.objects = [self._page.layout]
            self.layout.styles = {"height": _HEIGHT, "flex": "none"}
        else:
            self._show_moved()
        self._greeter._send_msg(self._note_id)
        for script in self._scripts:  # they have run, and would add 7 MB to the saved notebook
            script.update({"text/plain": ""}, raw=True)
