"""The entry point of `panel serve app`."""

from coldpost_app.visits import page

page().servable(title="coldpost")
