"""The upload of another method's result, which Measure and Compare share."""

from collections.abc import Callable, Iterator
from functools import partial

import panel as pn

from coldpost_app.components.form import Control, Form
from coldpost_app.components.upload import Upload
from coldpost_app.state import actions
from coldpost_app.state.session import Session
from coldpost_app.views.base import button, notes


class OtherResult:
    def __init__(self, session: Session, form: Callable[..., Form]) -> None:
        """`form` is the view's."""
        self._session = session
        upload = Upload(
            partial(actions.upload_other, session),
            session.action,
            label="Upload another method's result",
            width=220,
            margin=(2, 0, 2, 8),
        )
        self.layout = pn.Row(upload, form(self._controls), sizing_mode="stretch_width")

    def _controls(self) -> Iterator[Control]:
        source = self._session.setup.source
        if source.other is None:
            return
        yield button("Remove it", partial(actions.remove_other, self._session))
        if other := source.other_result:
            about = " ".join(other.warnings) or f"Other: {other.name}."
            yield from notes(about, style="caution grows" if other.warnings else "grows")
        else:
            yield from notes(source.other_obstacle, style="caution grows")
