"""The groups of flags that commands share. Those of the settings and options derive from their declarations."""

from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from coldpost.options import ImageOptions, OperatorOptions
from coldpost.settings import (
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


def _flags_of(declared: type[Checked], group: str, *bases: type) -> Any:
    """A dataclass with a field for each spec, which is None where the flag was not given, and those of `bases`."""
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
    flags = make_dataclass(f"{declared.__name__}Flags", annotated, bases=bases, frozen=True)
    flags.__module__ = __name__  # Python 3.11 leaves it at "types", whose classes Cyclopts does not look into
    return Parameter(name="*", group=group)(flags)


def given(flags: object, declared: type[Checked]) -> dict[str, Any]:
    """The values of those flags of `declared` that were given."""
    return {name: value for name in declared.specs() if (value := getattr(flags, name, None)) is not None}


SettingsFlags: Any = _flags_of(Settings, "Settings")
SearchFlags: Any = _flags_of(SearchSettings, "Search")
DataDir = Annotated[
    Path | None,
    Parameter(help="Where runs and saved settings are kept. Default: COLDPOST_DATA_DIR, or your user data folder."),
]


@dataclass(frozen=True)
class _ImagePlaces:
    noise_from: Annotated[
        str | None,
        Parameter(
            help="Measure the noise in a flat part, TOP,LEFT,HEIGHT,WIDTH, or from the file of a repeat exposure."
        ),
    ] = None
    region: Annotated[str | None, Parameter(help="Work on this part alone: TOP,LEFT,HEIGHT,WIDTH in pixels.")] = None
    prior: Annotated[Path | None, Parameter(help="A prior for this protocol, as coldpost learn writes it.")] = None
    frame: Annotated[
        int | Literal["all"] | None,
        Parameter(
            help="The frame of a multi-frame file; 0 by default. denoise also takes all, which joins numbered files "
            "too, and is its default for NIfTI."
        ),
    ] = None


@dataclass(frozen=True)
class _TaskFiles:
    mask: Annotated[
        Path | None, Parameter(help="Inpainting: an image that is zero where pixels are known, and white elsewhere.")
    ] = None
    angles: Annotated[
        str | None,
        Parameter(
            help="CT: each row's degrees, as START:STOP:STEP without STOP, a list, or a text or .npy file.",
            allow_leading_hyphen=True,
        ),
    ] = None
    fan: Annotated[
        str | None, Parameter(help="A fan beam, as SOURCE_TO_AXIS,SOURCE_TO_DETECTOR,PITCH in millimetres.")
    ] = None
    skip: Annotated[
        str | None, Parameter(help="Single repairs to leave out, as their notices name them, such as rings,drift.")
    ] = None
    flats: Annotated[
        Path | None, Parameter(help="CT from raw counts: frames without the object, in a file or folder.")
    ] = None
    darks: Annotated[Path | None, Parameter(help="Frames without the beam, likewise.")] = None
    row: Annotated[
        str | None,
        Parameter(help="The projections' row, from 0, by default the middle one; or FIRST:STOP for a volume."),
    ] = None


ImageFlags: Any = _flags_of(ImageOptions, "Image", _ImagePlaces)
TaskFlags: Any = _flags_of(OperatorOptions, "Task", _TaskFiles)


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
