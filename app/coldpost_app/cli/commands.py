"""The commands and their help."""

import gc
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from coldpost.errors import SettingsError
from coldpost.settings import SEEDS, STRENGTH, SearchSettings, Settings
from coldpost_app.cli.flags import DataDir, ImageFlags, MachineFlags, SearchFlags, SettingsFlags, TaskFlags, flag, given

if TYPE_CHECKING:
    from coldpost.jobs.service import Service

app = App(
    name="coldpost",
    help="Denoise an X-ray with no clean reference, with an error bar per pixel. A research tool, not a "
    "medical device.",
    version=lambda: version("coldpost"),
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
runs = app.command(App(name="runs", help="List, export, delete and prune stored runs."))
accounts = app.command(App(name="users", help="Add and remove the users of serve --users."))

_OUTPUT = Parameter(name=["--output", "-o"])
_IMAGE, _TASK, _MACHINE = ImageFlags(), TaskFlags(), MachineFlags()


@cache
def _load(*modules: str) -> None:
    """Import the library and `modules`, whose objects last for good, so the garbage collector need never visit them."""
    gc.disable()
    try:
        from coldpost_app.process import silence_decoders

        for module in modules:
            import_module(module)
    finally:
        gc.freeze()
        gc.enable()
    silence_decoders()


def _service(machine: MachineFlags) -> "Service":
    _load("torch")
    from coldpost_app.process import shared_service

    return shared_service(machine.data_dir, machine.device, machine.scheduler, machine.quota)


@app.command
def serve(
    *,
    port: int = 5006,
    address: str = "127.0.0.1",
    users: Path | None = None,
    no_login: bool = False,
    origin: tuple[str, ...] = (),
    prefix: str = "",
    machine: MachineFlags = _MACHINE,
) -> None:
    """Start the dashboard and print its URL.

    Args:
        port: The port to listen on; 0 takes a free one.
        address: The address to listen on. Any but loopback needs a login.
        users: The file that `coldpost users add` writes, or with OAuth a JSON list of the names that may log in. Each
            user sees their own runs alone.
        no_login: Let anyone who can reach the address in, with one shared set of runs.
        origin: [https://]HOST[:PORT] under which browsers reach the server, such as a proxy's. Can be repeated.
        prefix: A path to serve under, such as /coldpost.
    """
    from coldpost_app import server

    server.check_access(address, origin, users, no_login)
    _service(machine)
    server.serve(
        address, port, origin, prefix, users, no_login, lambda url: print(f"coldpost is running at {url}", flush=True)
    )


@app.command
def denoise(
    files: list[Path],
    /,
    *,
    output: Annotated[Path, _OUTPUT],
    reference: Path | None = None,
    settings: str | None = None,
    strength: Annotated[float, flag(STRENGTH)] = 1.0,
    overwrite: bool = False,
    json: bool = False,
    image: ImageFlags = _IMAGE,
    flags: SettingsFlags = None,
    machine: MachineFlags = _MACHINE,
) -> int:
    """Denoise files or folders. Writes NAME.denoised.EXT, NAME.std.tif and NAME.json for each image.

    The slices of a DICOM series are denoised together, and come out as one series. With --frame all, so do the
    frames of a stack, and numbered pictures.

    Args:
        files: DICOM, NIfTI, PNG, TIFF, JPEG or .npy files, folders or zip files of them, a DICOMDIR, or sample:chest.
        output: The folder to write to. Images that are finished there are skipped.
        reference: A clean version of the one image, to score against.
        settings: The name of saved settings, or an earlier NAME.json. Other flags override them.
        overwrite: Replace earlier results.
        json: Print one line of JSON for each image.
    """
    service = _service(machine)
    from coldpost_app.cli.batch import Batch
    from coldpost_app.cli.inputs import Inputs, settings_from

    strength = STRENGTH.check("strength", strength)
    inputs = Inputs(image, None, settings_from(given(flags, Settings), settings, service))
    return Batch(service, inputs, reference, strength, output, overwrite, json).run(files)


@app.command
def learn(
    files: list[Path],
    /,
    *,
    output: Annotated[Path, _OUTPUT],
    references: tuple[Path, ...] = (),
    iterations: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    json: bool = False,
    machine: MachineFlags = _MACHINE,
) -> None:
    """Learn a prior for one scanner and protocol from its noisy images, for denoise --prior.

    Args:
        files: At least four images: files, folders or zip files of them, or a stack. At most 48 are read.
        output: The file to write, such as protocol.npz.
        references: A folder or stack of full-dose or repeated exposures, one for each image and in the same order.
        iterations: The most steps to take. It ends sooner once the held-out images stop gaining.
        seed: The same one repeats a CPU run exactly.
        overwrite: Replace an earlier prior.
        json: Print the outcome as JSON.
    """
    service = _service(machine)
    from coldpost_app.cli import learning

    learning.learn(service, files, references, Settings(iterations=iterations, seed=seed), output, overwrite, json)


@app.command
def restore(
    file: Path,
    /,
    *,
    output: Annotated[Path, _OUTPUT],
    reference: Path | None = None,
    settings: str | None = None,
    overwrite: bool = False,
    json: bool = False,
    task: TaskFlags = _TASK,
    image: ImageFlags = _IMAGE,
    flags: SettingsFlags = None,
    machine: MachineFlags = _MACHINE,
) -> None:
    """Fill holes, enlarge, or reconstruct a CT slice. Writes NAME.restored.EXT, with its .std.tif and .json.

    With --add-noise, the file is a clean image, from which the measurement is simulated first.

    Args:
        file: The image or sample:chest, or a sinogram with a view in each row. An .npz may hold the arrays sinogram,
            angles and centre. Raw projections are a folder, a zip file, a stack, or HDF5 as Data Exchange or NXtomo.
        output: The folder to write to. A result that is finished there is not made again.
        reference: A clean image of the result's size, to score against.
        settings: The name of saved settings, or an earlier NAME.json. Other flags override them.
        overwrite: Replace an earlier result.
        json: Print the outcome as JSON.
    """
    service = _service(machine)
    from coldpost_app.cli import restoring
    from coldpost_app.cli.inputs import Inputs, settings_from

    inputs = Inputs(image, task, settings_from(given(flags, Settings), settings, service))
    restoring.restore(service, inputs, file, reference, output, overwrite, json)


@app.command
def tune(
    files: list[Path],
    /,
    *,
    reference: tuple[Path, ...] = (),
    box: tuple[str, ...] = (),
    save: str | None = None,
    output: Annotated[Path | None, _OUTPUT] = None,
    overwrite: bool = False,
    json: bool = False,
    image: ImageFlags = _IMAGE,
    task: TaskFlags = _TASK,
    search: SearchFlags = None,
    flags: SettingsFlags = None,
    machine: MachineFlags = _MACHINE,
) -> None:
    """Find the best T and σ, or another method's two hyperparameters, for one image or several.

    Args:
        files: The images, or sample:chest. Without a clean image, held-out noise or data score the trials.
        reference: A clean image, once for each file.
        box: NAME=LOW,HIGH: where to search one hyperparameter, in place of the preset's range. Can be repeated.
        save: Keep the best settings under this name, for denoise --settings and the dashboard.
        output: A folder for a report of every step's surfaces, and a CSV of the trials.
        overwrite: Replace another run's report.
        json: Print the outcome as JSON.
    """
    from coldpost.jobs.request import search_on
    from coldpost_app.cli import studies
    from coldpost_app.cli.inputs import Inputs, say_notices

    service, inputs = _service(machine), Inputs(image, task, Settings.of(given(flags, Settings)))
    if reference and len(reference) != len(files):
        raise SettingsError(f"Give one --reference for each of the {len(files)} files.")
    requests = [inputs.request(*pair) for pair in zip_longest(files, reference)]
    work = search_on(requests, SearchSettings.of(given(search, SearchSettings)), studies.box_from(box))
    for pair in zip(requests, work.problems, strict=True):
        say_notices(*pair)
    studies.tune(service, work, save, output, overwrite, json)


@app.command
def compare(
    file: Path | None = None,
    /,
    *,
    output: Annotated[Path, _OUTPUT],
    reference: Path | None = None,
    methods: str | None = None,
    pair: tuple[str, ...] = (),
    presets: str | None = None,
    variant: tuple[str, ...] = (),
    seeds: Annotated[int, flag(SEEDS)] = 3,
    overwrite: bool = False,
    image: ImageFlags = _IMAGE,
    task: TaskFlags = _TASK,
    flags: SettingsFlags = None,
    machine: MachineFlags = _MACHINE,
) -> None:
    """Compare methods, presets or pairs of T and σ over several seeds. Writes an HTML report and a CSV.

    Args:
        file: The image, with --add-noise or --reference. Without one, the paper's experiment runs in small.
        output: The folder to write to.
        reference: A clean version of the image.
        methods: The methods, separated by commas. Default: all, unless other variants are given.
        pair: T,σ for one variant of mfvi, in place of the methods. Can be repeated.
        presets: Presets, separated by commas, under each of which the methods or pairs run.
        variant: The name of saved settings, or an earlier NAME.json, as one more variant. Can be repeated.
        overwrite: Replace another run's report.
    """
    from coldpost.evaluation.comparison import Comparison, example
    from coldpost_app.cli import studies
    from coldpost_app.cli.inputs import Inputs, settings_from, work_of

    service, values = _service(machine), given(flags, Settings)
    if file is not None:
        saved = [settings_from(values, name, service) for name in variant]
        variants = studies.variants(values, methods, presets, pair, saved)
        work = Comparison(work_of(Inputs(image, task, Settings()).request(file, reference)).problem, variants, seeds)
    elif reference or pair or presets or variant or values or (image, task) != (_IMAGE, _TASK):
        raise SettingsError("Those flags need an image; without one, the paper's experiment runs as it is.")
    else:
        work = replace(example(), seeds=seeds)
    studies.compare(service, work, output, overwrite)


@app.command
def doctor(*, device: str | None = None, data_dir: DataDir = None) -> int:
    """Show the versions, test the decoders, and try every preset, method and operator on each device.

    Args:
        device: cpu, cuda or cuda:N, to check beside the CPU. Default: every GPU.
    """
    from coldpost.jobs.store import Store
    from coldpost_app.cli.doctor import doctor

    return doctor(device, Store(data_dir))


@accounts.command
def add(name: str, /, *, users: Path) -> None:
    """Add a user, or change their password. It is asked for, or read from a pipe, and only its hash is stored.

    Args:
        name: The name to log in with.
        users: The users file, which is made if need be. A running server follows it.
    """
    from coldpost_app.cli.users import add

    add(users, name)


@accounts.command
def remove(name: str, /, *, users: Path) -> None:
    """Remove a user. A running server closes their pages, and keeps their runs.

    Args:
        name: The user.
        users: The users file.
    """
    from coldpost_app.cli.users import remove

    remove(users, name)


@accounts.command(name="hash")
def hash_passwords(*, users: Path) -> None:
    """Convert a users file that holds plain passwords, which the server refuses. The passwords stay the same.

    Args:
        users: The users file.
    """
    from coldpost_app.cli.users import convert

    convert(users)


@runs.default
def list_runs(*, data_dir: DataDir = None) -> None:
    """List the stored runs, and the room that they take."""
    from coldpost.jobs.catalogue import Catalogue
    from coldpost_app.cli import stored

    stored.show(Catalogue(data_dir))


@runs.command
def prune(
    *, older_than: float | None = None, keep: str | None = None, yes: bool = False, data_dir: DataDir = None
) -> int:
    """List old runs, of every user, and delete them once you agree. Those in progress or interrupted stay.

    Args:
        older_than: The runs that were started more than this many days ago.
        keep: The oldest runs, until the rest fit into this size, such as 20GB.
        yes: Do not ask.
    """
    from coldpost.jobs.catalogue import Catalogue
    from coldpost_app.cli import stored

    return stored.prune(Catalogue(data_dir), older_than, keep, yes)


@runs.command
def export(run: str, /, *, output: Annotated[Path, _OUTPUT], overwrite: bool = False, data_dir: DataDir = None) -> None:
    """Write a run's images, or its report and CSV, into a folder."""
    _load()
    from coldpost_app.cli.exporting import export

    export(run, data_dir, output, overwrite)


@runs.command
def delete(run: str, /, *, data_dir: DataDir = None) -> None:
    """Delete a run, damaged or not, with its copy of the image."""
    from coldpost.jobs.catalogue import Catalogue

    Catalogue(data_dir).delete(run)
