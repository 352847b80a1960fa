"""The entry point of `panel serve app`."""

from coldpost_app.server import page

page().servable(title="coldpost")
