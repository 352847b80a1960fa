"""What `panel serve app` calls as it starts."""

from coldpost.errors import SettingsError
from coldpost_app.foreign_login import refuse_foreign_login


def on_server_loaded(server_context: object) -> None:
    try:
        refuse_foreign_login()
    except SettingsError as error:  # Bokeh would log it, and go on serving
        raise SystemExit(str(error)) from None
