"""The status line."""

import param
from panel.custom import JSComponent


class Status(JSComponent):
    state = param.String()
    fraction = param.Number()
    device = param.String()
    user = param.String()
    logout_url = param.String(doc="Empty where nobody is logged in.")

    _esm = "status.js"
