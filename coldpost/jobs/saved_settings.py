"""Settings kept under a name, to tune once and apply to many."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from coldpost.atomic import replacing
from coldpost.errors import SettingsError
from coldpost.fitting.presets import PRESETS
from coldpost.jobs import migration
from coldpost.networks.priors import PriorId
from coldpost.settings import Settings

_FORMAT = 1
LONGEST_NAME = 80


class SavedSettings:
    """One owner's named settings. Names are hashed, so that any text is a safe name."""

    def __init__(self, data_dir: Path, owner: str = "") -> None:
        self._folder = data_dir / "settings" / hashed(owner)

    def __contains__(self, name: str) -> bool:
        return self._path(name).exists()

    def names(self) -> list[str]:
        """The names of the settings whose files can be read."""
        names = []
        for path in self._folder.glob("*.json"):
            with suppress(SettingsError), _reading(path) as data:
                names.append(str(data["name"]))
        return sorted(names)

    def save(self, name: str, settings: Settings) -> None:
        data = {
            "format": _FORMAT,
            "name": name.strip(),
            "settings": asdict(settings),
            "prior": asdict(PRESETS[settings.preset].prior.id),
        }
        with replacing(self._path(name)) as file:
            file.write(json.dumps(data, indent=2).encode())

    def load(self, name: str) -> Settings:
        return read_settings(self._existing(name))

    def caveat(self, name: str) -> str | None:
        """A sentence to show beside them, if they were chosen for other weights than their preset has now."""
        preset = self.load(name).preset
        with _reading(self._existing(name)) as data:
            prior = PriorId(**data["prior"]) if "prior" in data else migration.PRIORS.get(preset)
        if prior == PRESETS[preset].prior.id:
            return None
        return f"The settings {name.strip()!r} were saved for an earlier prior; the defaults may now do better."

    def delete(self, name: str) -> None:
        try:
            self._existing(name).unlink()
        except OSError as error:
            raise SettingsError(f"Cannot delete the settings {name.strip()!r}: {error.strerror}.") from error

    def _existing(self, name: str) -> Path:
        if name not in self:
            raise SettingsError(f"No settings are saved as {name!r}; saved: {', '.join(self.names()) or 'none'}.")
        return self._path(name)

    def _path(self, name: str) -> Path:
        return self._folder / f"{hashed(checked_name(name))}.json"


def checked_name(name: str, of: str = "settings") -> str:
    if not 0 < len(name.strip()) <= LONGEST_NAME:
        raise SettingsError(f"A name for {of} needs 1 to {LONGEST_NAME} characters.")
    return name.strip()


def read_settings(path: Path) -> Settings:
    """Read a file of saved settings, or the JSON file beside a denoised image."""
    with _reading(path) as data:
        if data.get("format", _FORMAT) > _FORMAT:
            raise SettingsError(f"{path.name} has format {data['format']}, which needs a newer coldpost.")
        return Settings.of(data["settings"])


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    try:
        yield json.loads(path.read_bytes())
    except SettingsError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise SettingsError(f"{path.name} is not a JSON file with coldpost's settings in it.") from error


def hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
