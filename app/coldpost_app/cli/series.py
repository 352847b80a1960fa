"""Which files of a batch are denoised together, and the run of one such series."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coldpost.atomic import check_writable, holding, refuse_to_overwrite
from coldpost.errors import RunError
from coldpost.export.leftovers import refuse_leftovers, remove_leftovers
from coldpost.export.series import SeriesFiles
from coldpost.images.series.dicom import dicom_series
from coldpost.images.series.grouping import numbered
from coldpost.images.series.series import Series
from coldpost.jobs.series_work import SeriesDenoising
from coldpost.jobs.service import Service
from coldpost_app.cli.earlier import Description
from coldpost_app.cli.flags import ImageFlags
from coldpost_app.cli.listing import Item
from coldpost_app.cli.progress import Bars, announce_wait
from coldpost_app.cli.terminal import say


class Split(NamedTuple):
    series: list[list[Item]]
    """The files of each, in their order."""
    alone: list[Item]


class Place(NamedTuple):
    """Where a slice's files go, or a stack's, and what the same command left there."""

    item: Item
    paths: dict[str, Path]
    earlier: Description | None


def split(items: list[Item], flags: ImageFlags) -> Split:
    """Simulated noise is an experiment on each image by itself."""
    if flags.add_noise is not None or flags.frame not in (None, 0, "all"):
        return Split([], items)
    files = {item.file(): item for item in items}
    found, others = dicom_series(files)
    groups = [list(each.files) for each in found if flags.frame == "all" or len(each) == len(each.files)]
    if flags.frame == "all":
        groups += numbered(others)
    elif runs := numbered(others):  # which may well be of different patients
        say(f"{runs[0][0].name} and its like are denoised one by one. If they are a series, give --frame all.")
    series = [[files[file] for file in group] for group in groups if len(group) > 1]
    taken = {item for slices in series for item in slices}
    return Split(series, [item for item in items if item not in taken])


def is_whole(earlier: list[Description | None], series: Series) -> bool:
    """Whether these descriptions are of one finished result of these files. Slices finished one by one count too."""
    found = [each.get("series") or {} for each in earlier if each and each["finished"]]
    return (
        len(found) == len(earlier)
        and len({each.get("key") for each in found}) == 1
        and all(
            each.get("file_sha256", file.digest) == file.digest for each, file in zip(found, series.files, strict=True)
        )
    )


def denoise(
    service: Service, work: SeriesDenoising, places: list[Place], strength: float, overwrite: bool, bars: Bars
) -> list[Description]:
    """Run or continue it, write its files, and drop the run, which would only be a second copy of them."""
    for folder in {place.item.folder for place in places}:
        check_writable(folder)
    descriptions = [place.paths["settings"] for place in places]
    if not overwrite:
        refuse_leftovers(descriptions)
    if any(place.earlier for place in places):
        say(f"{work.series.name}: its series was written in part, or has changed, so all of it is written again.")
    announce_wait(service, work)
    job = service.run_command(work, renew=overwrite)
    try:
        bars.wait_for_any([job])
    except KeyboardInterrupt:
        job.stop()
        job.done.wait()
        say(f"{work.series.name}: {round(job.fraction * len(work))} of {len(work)} slices are done, and kept.")
        raise
    if job.run.record.state != "finished" or job.run.outcome is None:
        raise RunError(job.run.record.summary)
    files, described = SeriesFiles(job.run.outcome, work.series, strength), []
    for path in remove_leftovers(descriptions) if overwrite else ():
        say(f"Removed the earlier result {path.with_suffix('')}, as the series no longer has that slice.")
    for index, (item, paths, earlier) in enumerate(places):
        with holding(item.folder) as held:
            if not (overwrite or earlier):  # another batch may have written here meanwhile
                refuse_to_overwrite([paths["settings"]])
            held.write({paths[part].name: content for part, content in files.contents(index).items()})
        described.append(json.loads(paths["settings"].read_bytes()))
    with suppress(RunError):
        service.delete(job.run.record.id)
    return described
