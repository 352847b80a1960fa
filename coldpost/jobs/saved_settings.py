"""Settings kept under a name, to tune once and apply to many."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

from coldpost.atomic import replacing
from coldpost.errors import SettingsError
from coldpost.settings import Settings

_LONGEST_NAME = 80


class SavedSettings:
    """One owner's. Names are hashed, so that any text is a safe name."""

    def __init__(self, data_dir: Path, owner: str = "") -> None:
        self._folder = data_dir / "settings" / _hashed(owner)

    def names(self) -> list[str]:
        """Of the files that can be read."""
        names = []
        for path in self._folder.glob("*.json"):
            try:
                names.append(str(json.loads(path.read_bytes())["name"]))
            except (OSError, ValueError, KeyError, TypeError):
                continue
        return sorted(names)

    def save(self, name: str, settings: Settings) -> None:
        with replacing(self._path(name)) as file:
            file.write(json.dumps({"format": 1, "name": name.strip(), "settings": asdict(settings)}, indent=2).encode())

    def load(self, name: str) -> Settings:
        if not self._path(name).exists():
            raise SettingsError(f"No settings are saved as {name!r}; saved: {', '.join(self.names()) or 'none'}.")
        return read_settings(self._path(name))

    def _path(self, name: str) -> Path:
        return self._folder / f"{_hashed(checked_name(name))}.json"


def checked_name(name: str) -> str:
    if not 0 < len(name.strip()) <= _LONGEST_NAME:
        raise SettingsError(f"A name for settings needs 1 to {_LONGEST_NAME} characters.")
    return name.strip()


def read_settings(path: Path) -> Settings:
    """From saved settings, or from the JSON file beside a denoised image."""
    try:
        return Settings.of(json.loads(path.read_bytes())["settings"])
    except SettingsError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise SettingsError(f"{path.name} is not a JSON file with coldpost's settings in it.") from error


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
