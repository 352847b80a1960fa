"""Results of slices that a series no longer has. Beside a new result they would make two series in one folder."""

import glob
import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from coldpost.atomic import holding
from coldpost.errors import RunError
from coldpost.images.files import stem_of


def leftovers(descriptions: Collection[Path]) -> list[Path]:
    """The JSON files that were written together with any of `descriptions`, but are not among them."""
    if not (keys := set(map(_key_in, descriptions)) - {None}):
        return []
    beside = {path for folder in {each.parent for each in descriptions} for path in folder.glob("*.json")}
    return sorted(path for path in beside - set(descriptions) if _key_in(path) in keys)


def refuse_leftovers(descriptions: Collection[Path]) -> None:
    if found := leftovers(descriptions):
        raise RunError(
            f"{found[0].parent} holds an earlier result of this series, with slices that it no longer has, such as "
            f"{found[0].stem}. Choose another folder, or give --overwrite to replace all of that result."
        )


def remove_leftovers(descriptions: Collection[Path]) -> list[Path]:
    """Delete the leftovers and return their JSON files, each of which goes last so that a rerun finds the rest."""
    for path in (found := leftovers(descriptions)):
        with holding(path.parent):
            images = path.parent.glob(f"{glob.escape(path.stem)}.*")
            own = (f"{path.stem}.denoised", f"{path.stem}.std")
            for each in [*(image for image in images if stem_of(image.name) in own), path]:
                each.unlink()
    return found


def _key_in(description: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads(description.read_bytes())["series"]["key"])
    return None
