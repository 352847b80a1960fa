"""`coldpost restore`: one measurement, one job, three files."""

import json
from pathlib import Path

from coldpost import export
from coldpost.atomic import check_writable, refuse_to_overwrite
from coldpost.errors import RunError, SettingsError
from coldpost.fitting.result import Result
from coldpost.jobs.run import Run
from coldpost.jobs.service import Service
from coldpost.jobs.work import Denoising
from coldpost_app.cli.progress import Bars, announce_wait
from coldpost_app.cli.studies import warn, write_files
from coldpost_app.cli.terminal import say


def restore(service: Service, work: Denoising, output: Path, overwrite: bool, as_json: bool) -> None:
    problem = work.problem
    if not problem.restores:
        raise SettingsError("Say what to restore: give --mask, --factor or --angles, or an .npz that holds its angles.")
    check_writable(output)
    paths = [output / name for name in export.file_names(problem.image, problem.operator).values()]
    if not overwrite:
        refuse_to_overwrite(paths)
    run = finished(service, work, overwrite)
    result = run.outcome
    assert result is not None
    write_files(run, output, overwrite)
    say(f"Noise {problem.describe_noise()}. {run.record.summary}.")
    if problem.reference is not None:
        say(f"{problem.operator.classical_name} gets {problem.score(problem.canvas.pixels):.2f} dB.")
    say(problem.operator.caution)
    warn(result.warnings)
    if as_json:
        print(json.dumps({"run": run.record.id, **export.describe(result, problem.image, problem.hints)}))


def finished(service: Service, work: Denoising, renew: bool) -> Run[Result]:
    announce_wait(service, work)
    job = service.run_command(work, renew)
    try:
        Bars().wait_for_any([job])
    finally:
        job.stop()
        job.done.wait()
    if job.run.record.state != "finished":
        raise RunError(job.run.record.summary)
    return job.run
