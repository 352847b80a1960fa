"""The settings of a run, declared once. Their controls, flags and checks derive from that."""

from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar

from coldpost.errors import SettingsError

METHODS = ("mfvi", "dip", "sgld", "mc-dropout")
"""Each is the module of that name in `coldpost.inference`."""

Declared = TypeVar("Declared", bound="Checked")


@dataclass(frozen=True)
class Spec:
    """What one setting means and which values it takes."""

    label: str
    help: str
    kind: type = float
    bounds: tuple[float, float] = (0, 0)
    choices: tuple[str, ...] = ()

    def check(self, name: str, value: Any) -> Any:
        """`value` as a plain Python value, or a `SettingsError`."""
        if self.choices:
            if not isinstance(value, str) or value not in self.choices:
                raise SettingsError(f"{name} must be one of {', '.join(self.choices)}, not {value!r}.")
            return value
        if self.kind is bool:
            if not isinstance(value, bool):
                raise SettingsError(f"{name} must be True or False, not {value!r}.")
            return value
        low, high = self.bounds
        number, noun = (Integral, "whole number") if self.kind is int else (Real, "number")
        if isinstance(value, bool) or not isinstance(value, number) or not low <= float(value) <= high:
            raise SettingsError(f"{name} must be a {noun} from {low:.10g} to {high:.10g}, not {value!r}.")
        return self.kind(value)


def _number(default: float | None, label: str, help: str, low: float, high: float) -> Any:
    return field(default=default, metadata={"spec": Spec(label, help, type(high), (low, high))})


def _choice(default: str | None, label: str, help: str, *choices: str) -> Any:
    return field(default=default, metadata={"spec": Spec(label, help, str, choices=choices)})


def _switch(default: bool, label: str, help: str) -> Any:
    return field(default=default, metadata={"spec": Spec(label, help, bool)})


@dataclass(frozen=True)
class Checked:
    """A group of settings that checks itself against its specs."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            value = getattr(self, declared.name)
            if declared.metadata and (value is not None or declared.default is not None):
                object.__setattr__(self, declared.name, declared.metadata["spec"].check(declared.name, value))

    @classmethod
    def specs(cls) -> dict[str, Spec]:
        return {declared.name: declared.metadata["spec"] for declared in fields(cls) if declared.metadata}

    @classmethod
    def of(cls: type[Declared], values: dict[str, Any]) -> Declared:
        """Like `cls(**values)`, but an unknown name is a `SettingsError`."""
        if unknown := sorted(values.keys() - {declared.name for declared in fields(cls)}):
            raise SettingsError(f"{unknown[0]!r} is not a setting; the settings are {', '.join(cls.specs())}.")
        return cls(**values)


@dataclass(frozen=True)
class Stage:
    """Steps that a fit took before its hyperparameters were changed, and the `values` that they had."""

    steps: int
    values: dict[str, float] = field(hash=False)

    @classmethod
    def of(cls, stage: Any) -> "Stage":
        """Checked, from a stage or from what `dataclasses.asdict` makes of one."""
        given, specs = vars(stage) if isinstance(stage, Stage) else stage, Settings.specs()
        values = {name: specs[name].check(name, value) for name, value in given["values"].items()}
        if any(specs[name].kind is not float for name in values):
            raise SettingsError("A stage can differ in its method's hyperparameters alone.")
        return cls(specs["iterations"].check("A stage's steps", given["steps"]), values)


@dataclass(frozen=True)
class Settings(Checked):
    """How one image is fitted. `None` takes the preset's value for the method."""

    preset: str = _choice(
        "fast",
        "Preset",
        "fast and best adapt a network that was trained on real and generated pictures. untrained is a filter that is "
        "learnt from the one image alone. mini and paper are deep image priors, which draw the image from a random "
        "code: mini takes seconds, and paper, the published recipe, an hour or more.",
        *("fast", "best", "untrained", "paper", "mini"),
    )
    method: str = _choice(
        "mfvi",
        "Method",
        "mfvi is the tempered variational posterior. The others are the paper's baselines: the plain "
        "deep image prior, Langevin dynamics and Monte Carlo dropout.",
        *METHODS,
    )
    objective: str | None = _choice(
        None,
        "Objective",
        "For mfvi: full tempers the likelihood and the prior, partial only weights the KL term, and "
        "published is what the paper's code runs.",
        *("full", "partial", "published"),
    )
    temperature: float | None = _number(
        None,
        "Temperature T",
        "For mfvi: the posterior's temperature. 1/N, for N pixels, is ordinary Bayes. Colder "
        "narrows the posterior and follows the data more closely; warmer widens and smooths.",
        *(1e-12, 1e-2),
    )
    prior_scale: float | None = _number(
        None,
        "Prior scale σ",
        "For mfvi: how far the weights may move from the prior's mean. Small holds them there; "
        "large lets them fit the image, and in the end its noise.",
        *(1e-5, 100.0),
    )
    dropout: float | None = _number(
        None, "Dropout rate", "For mc-dropout: the share of channels dropped in each draw.", 1e-5, 0.9
    )
    step_noise: float | None = _number(
        None, "Step noise", "For sgld: the noise added to the kernels each step, in learning rates.", 1e-3, 100.0
    )
    weight_decay: float | None = _number(
        None, "Weight decay", "For sgld and mc-dropout: AdamW's pull towards the prior's mean.", 1e-10, 1e3
    )
    iterations: int | None = _number(None, "Iterations", "The number of training steps of a full fit.", 1, 200_000)
    seed: int = _number(0, "Seed", "The same seed repeats a CPU run exactly.", 0, 2**31 - 1)
    defects: str = _choice(
        "keep",
        "Defects",
        "Zingers, dead pixels and dead lines are always left out of the fit. keep returns them as they came, as a "
        "microcalcification can look like one; fill replaces them from their surroundings.",
        *("keep", "fill"),
    )
    earlier: tuple[Stage, ...] = ()
    """Of a fit that was continued: the stages before these values took over. A new fit goes through them again."""
    neighbours: bool = _switch(
        True,
        "Neighbours",
        "For a series under fast or best: whether the three slices on either side help each slice.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            object.__setattr__(self, "earlier", tuple(map(Stage.of, self.earlier)))
        except (AttributeError, KeyError, TypeError) as error:
            example = '{"steps": 56, "values": {"temperature": 1e-6}}'
            raise SettingsError(f"earlier lists stages such as {example}.") from error

    @property
    def first_step(self) -> int:
        """How many steps its earlier stages took."""
        return sum(stage.steps for stage in self.earlier)


@dataclass(frozen=True)
class SearchSettings(Checked):
    """How Bayesian optimisation looks for a method's two hyperparameters."""

    acquisition: str = _choice(
        "ei", "Acquisition", "What picks the next trials: expected improvement or upper confidence bound.", "ei", "ucb"
    )
    steps: int = _number(5, "Search steps", "Steps after the four starting trials, of up to four trials each.", 0, 50)


SEEDS = Spec("Seeds", "How many times each variant is run, with different seeds.", int, (1, 10))
ADDED_NOISE = Spec(
    "Simulated noise",
    "Treat the image as clean and add Gaussian noise with this standard deviation, as a share of the "
    "image's range, then clip. The paper uses 0.1.",
    bounds=(0.001, 1),
)
NOISE_LEVEL = Spec(
    "Noise level",
    "The noise's standard deviation in stored pixel values, in place of the estimate.",
    bounds=(1e-30, 1e30),
)
CORRELATION = Spec("Correlation", "The correlation between the noise of neighbouring pixels.", bounds=(0, 0.95))
SIZE = Spec("Working size", "Shrink the image until its longer side has this many pixels.", int, (16, 16_384))
STRENGTH = Spec("Strength", "How much of the denoising to apply: 0 is the input, 1 the full estimate.", bounds=(0, 1))
SAMPLES = Spec("Samples", "How many plausible clean images to draw.", int, (1, 100_000))
FACTOR = Spec("Factor", "How many times to enlarge each side.", int, (2, 8))
BLUR = Spec("Blur", "The detector's Gaussian blur, as a standard deviation in the result's pixels.", bounds=(0, 16))
LENGTH = Spec("Length", "In millimetres.", bounds=(1e-6, 1e9))
AXIS = Spec(
    "Centre",
    "The bin, from 0, that the axis of rotation falls on. By default it is found in the data.",
    bounds=(0, 1e5),
)
