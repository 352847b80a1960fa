"""A slider that moves in powers of ten, beside a field with the real value."""

import param
from panel.custom import JSComponent


class LogSlider(JSComponent):
    value = param.Number(default=1)
    low = param.Number()
    high = param.Number()
    label = param.String()
    help = param.String()
    mark = param.Number(doc="A value to point out under the track; 0 for none.")
    mark_label = param.String()

    _esm = "log_slider.js"
