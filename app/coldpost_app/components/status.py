"""The status line."""

import param
from panel.custom import JSComponent


class StatusBar(JSComponent):
    state = param.String()
    fraction = param.Number(allow_None=True, doc="None for work of unknown length.")
    device = param.String()
    user = param.String()
    logout_url = param.String(doc="Empty where nobody is logged in.")

    _esm = "status.js"
