"""The groups of flags that commands share. Those of the settings derive from their declaration."""

from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from coldpost.settings import (
    ADDED_NOISE,
    AXIS,
    BLUR,
    CORRELATION,
    FACTOR,
    NOISE_LEVEL,
    SIZE,
    Checked,
    SearchSettings,
    Settings,
    Spec,
)

_OF_STUDIES = ("method", "objective", "dropout", "step_noise", "weight_decay")


def flag(spec: Spec, default: object = None) -> Parameter:
    choices = f" One of {', '.join(spec.choices)}." if spec.choices else ""
    help = spec.help + choices + ("" if default is None else f" Default: {default}.")
    return Parameter(help=help, negative=f"--no-{spec.label.lower()}" if spec.kind is bool else ())


def _flags_of(declared: type[Checked], group: str) -> Any:
    """A dataclass with a field for each setting, which is None where the flag was not given."""
    specs, defaults = declared.specs(), {each.name: each.default for each in fields(declared)}
    groups = {name: "Baselines and objectives" if name in _OF_STUDIES else group for name in specs}
    annotated = [
        (
            name,
            Annotated[spec.kind | None, flag(spec, defaults[name]), Parameter(group=groups[name])],
            field(default=None),
        )
        for name, spec in specs.items()
    ]
    flags = make_dataclass(f"{declared.__name__}Flags", annotated)
    flags.__module__ = __name__  # Python 3.11 leaves it at "types", whose classes Cyclopts does not look into
    return Parameter(name="*")(flags)


def given(flags: object) -> dict[str, Any]:
    return {name: value for name, value in vars(flags).items() if value is not None} if flags else {}


SettingsFlags: Any = _flags_of(Settings, "Settings")
SearchFlags: Any = _flags_of(SearchSettings, "Search")
DataDir = Annotated[
    Path | None,
    Parameter(help="Where runs and saved settings are kept. Default: COLDPOST_DATA_DIR, or your user data folder."),
]


@Parameter(name="*", group="Image")
@dataclass(frozen=True)
class ImageFlags:
    add_noise: Annotated[float | None, flag(ADDED_NOISE)] = None
    noise_level: Annotated[float | None, flag(NOISE_LEVEL)] = None
    noise_correlation: Annotated[float | None, flag(CORRELATION)] = None
    noise_from: Annotated[
        str | None,
        Parameter(
            help="Measure the noise in a flat part, TOP,LEFT,HEIGHT,WIDTH, or from the file of a repeat exposure."
        ),
    ] = None
    size: Annotated[int | None, flag(SIZE)] = None
    region: Annotated[str | None, Parameter(help="Work on this part alone: TOP,LEFT,HEIGHT,WIDTH in pixels.")] = None
    frame: Annotated[
        int | Literal["all"] | None,
        Parameter(
            help="The frame of a multi-frame file; 0 by default. denoise also takes all, which joins numbered files "
            "too, and is its default for NIfTI."
        ),
    ] = None
    reference_units: Annotated[
        Literal["stored", "rescaled"] | None,
        Parameter(
            help="Where only one of the image and its reference or repeat exposure has units: whether the other holds "
            "stored values, which is the default, or rescaled ones such as HU."
        ),
    ] = None


@Parameter(name="*", group="Task")
@dataclass(frozen=True)
class TaskFlags:
    mask: Annotated[
        Path | None, Parameter(help="Inpainting: an image that is zero where pixels are known, and white elsewhere.")
    ] = None
    factor: Annotated[int | None, Parameter(help=f"Super-resolution. {FACTOR.help}")] = None
    blur: Annotated[float | None, flag(BLUR)] = None
    angles: Annotated[
        str | None,
        Parameter(
            help="CT: each row's degrees, as START:STOP:STEP without STOP, a list, or a text or .npy file.",
            allow_leading_hyphen=True,
        ),
    ] = None
    centre: Annotated[float | None, flag(AXIS)] = None
    fan: Annotated[
        str | None, Parameter(help="A fan beam, as SOURCE_TO_AXIS,SOURCE_TO_DETECTOR,PITCH in millimetres.")
    ] = None
    no_mend: Annotated[
        bool,
        Parameter(help="Take the sinogram as it is: its sign, air level, dead bins and rings.", negative=()),
    ] = False
    flats: Annotated[
        Path | None, Parameter(help="CT from raw counts: frames without the object, in a file or folder.")
    ] = None
    darks: Annotated[Path | None, Parameter(help="Frames without the beam, likewise.")] = None
    row: Annotated[
        str | None,
        Parameter(help="The projections' row, from 0, by default the middle one; or FIRST:STOP for a volume."),
    ] = None


@Parameter(name="*", group="Machine")
@dataclass(frozen=True)
class MachineFlags:
    device: Annotated[str | None, Parameter(help="cpu, cuda or cuda:N. Default: the GPUs if there are any.")] = None
    scheduler: Annotated[str | None, Parameter(help="The address of a Dask scheduler whose workers run the fits.")] = (
        None
    )
    data_dir: DataDir = None
    quota: Annotated[
        str | None,
        Parameter(help="Refuse new runs once the stored ones take this much, such as 50GB. Default: COLDPOST_QUOTA."),
    ] = None
