"""The options of a request, declared once. Python's keywords, the flags and the page's controls derive from them."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from coldpost.settings import ADDED_NOISE, AXIS, BLUR, CORRELATION, FACTOR, NOISE_LEVEL, SIZE, Checked, Spec

TaskKind = Literal["denoise", "inpaint", "enlarge", "ct"]

_UNITS = Spec(
    "The file without units holds",
    "Where only one of the image and its reference or repeat exposure has units: whether the other holds stored "
    "values, which is the default, or rescaled ones such as HU.",
    str,
    choices=("stored", "rescaled"),
)
_SENSE = Spec(
    "Sense",
    "A fan beam's sense of rotation: 1 if at 0° the source is above the picture, and -1 if below. The wrong one "
    "mirrors or blurs the slice. By default the data decide.",
    int,
    (-1, 1),
)
_MEND = Spec("Mend", "Whether to repair a measured sinogram: its logarithm, sign, air, dead bins and rings.", bool)


def _option(default: object, spec: Spec, task: TaskKind | None = None) -> Any:
    return field(default=default, metadata={"spec": spec, "task": task})


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageOptions(Checked):
    """How the image is prepared, and what is known of its noise."""

    size: int | None = _option(None, SIZE)
    add_noise: float | None = _option(None, ADDED_NOISE)
    noise_level: float | None = _option(None, NOISE_LEVEL)
    noise_correlation: float | None = _option(None, CORRELATION)
    reference_units: Literal["stored", "rescaled"] | None = _option(None, _UNITS)


@dataclass(frozen=True, eq=False)
class OperatorOptions(Checked):
    """The choices behind a built-in operator. Each goes to the argument of its name, if the operator has one."""

    kind: TaskKind = "denoise"
    factor: int | None = _option(None, FACTOR, "enlarge")
    blur: float = _option(0.0, BLUR, "enlarge")
    angles: tuple[float, ...] = field(default=(), repr=False)
    """Each view's angle in degrees."""
    centre: float | None = _option(None, AXIS, "ct")
    fan: tuple[float, ...] = ()
    """A fan beam's source_to_axis, source_to_detector and pitch. Empty for a parallel beam."""
    sense: int | None = _option(None, _SENSE, "ct")
    mend: bool = _option(True, _MEND, "ct")
    skip: tuple[str, ...] = ()
    """The names of the sinogram's repairs to leave out."""

    @staticmethod
    def tasks() -> dict[str, TaskKind]:
        """The task that each option with a spec belongs to."""
        return {each.name: each.metadata["task"] for each in fields(OperatorOptions) if each.metadata}
