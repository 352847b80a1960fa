"""`coldpost restore`: one measurement, or many rows of a scan as one stack."""

import json
from dataclasses import replace
from pathlib import Path

from coldpost.errors import SettingsError
from coldpost.export.outputs import ImageOutput, VolumeOutput
from coldpost.jobs.request import Request
from coldpost.jobs.service import Service
from coldpost.jobs.volume import Volume
from coldpost_app.cli.inputs import Inputs, work_of
from coldpost_app.cli.running import Courier
from coldpost_app.cli.tasks import files_named, rows_of
from coldpost_app.cli.terminal import say, warn


def restore(
    service: Service, inputs: Inputs, file: Path, reference: Path | None, output: Path, overwrite: bool, as_json: bool
) -> None:
    def request_of(row: int) -> Request:
        return replace(inputs, task=replace(inputs.task, row=str(row))).request(file, reference)

    courier = Courier(service, overwrite, [file, reference, inputs.repeat, *files_named(inputs.task)])
    if len(rows := rows_of(inputs.task)) > 1:
        described = _rows(courier, Volume.of(request_of, rows), output)
    else:
        described = _one(service, courier, inputs.request(file, reference), output, overwrite)
    if as_json:
        print(json.dumps(described))


def _one(service: Service, courier: Courier, request: Request, folder: Path, overwrite: bool) -> dict[str, object]:
    if not request.operator.restores:
        raise SettingsError("Say what to restore: give --mask, --factor or --angles, or an .npz that holds its angles.")
    output = ImageOutput(work_of(request), folder, overwrite)
    run, problem = courier.complete(output, folder), output.work.problem
    say(f"Noise {problem.describe_noise()}. {run.record.summary}." if run else f"{output.marks[0]}: already finished.")
    if problem.reference is not None:
        say(f"{problem.operator.words.classical} gets {problem.score(problem.canvas.pixels):.2f} dB.")
    say(problem.operator.words.caution)
    (described,) = output.descriptions()
    for notice in described["input"]["notices"]:
        if notice not in problem.image.notices:  # the fit's own; the others were said before it
            say(notice)
    warn(described["warnings"])
    return {"run": run.record.id if run else service.command_id(output.work), **described}


def _rows(courier: Courier, volume: Volume, folder: Path) -> dict[str, object]:
    """Each slice is a stored run until the stack is written, so the same command continues."""
    say(f"All rows share one geometry: {volume.operator.words.facts}.")
    output = VolumeOutput(volume, volume.name.rpartition(".row")[0], folder)
    if not courier.complete(output, folder, keeps_runs=False):
        say(f"{output.marks[0]}: already finished.")
    (described,) = output.descriptions()
    for row, each in zip(volume.rows, described["slices"], strict=True):
        say(f"Row {row}: {' '.join(each['input']['notices'])}")
        warn([f"Row {row}: {warning}" for warning in each["warnings"]])
    return described
