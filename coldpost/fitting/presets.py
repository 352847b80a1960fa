"""The presets: a recipe, and the settings and search boxes that suit it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

from coldpost.errors import SettingsError
from coldpost.fitting.problem import Problem
from coldpost.fitting.recipes.adaptation import Adaptation
from coldpost.fitting.recipes.base import Design
from coldpost.fitting.recipes.deep_image_prior import DeepImagePrior
from coldpost.fitting.recipes.mini import Mini
from coldpost.fitting.recipes.restoration import Restoration
from coldpost.fitting.recipes.untrained import Untrained
from coldpost.fitting.recipes.untrained_restoration import UntrainedRestoration
from coldpost.inference import method_named
from coldpost.inference.base import Box
from coldpost.networks.priors import DECODERS, HOURGLASS, PHANTOMS, REFINER, SHARP_DECODERS, SHRINKAGE, Network, Prior
from coldpost.settings import Settings


@dataclass(frozen=True)
class Preset:
    design: Design
    iterations: int
    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Settings by method. They replace the method's own defaults, which are the paper's."""
    boxes: dict[str, Box] = field(default_factory=dict)
    restoration: Design | None = None
    """The recipe for data that came through an operator."""
    restoration_defaults: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def prior(self) -> Prior[Network]:
        return self.design.prior


def _adaptation_defaults(prior_scale: float) -> dict[str, dict[str, Any]]:
    return {
        "mfvi": {"objective": "full", "temperature": 1e-8, "prior_scale": prior_scale},
        "sgld": {"step_noise": 0.3, "weight_decay": 10.0},
        "mc-dropout": {"dropout": 0.002, "weight_decay": 10.0},
    }


_ADAPTATION_BOXES: dict[str, Box] = {
    "mfvi": {"temperature": (1e-10, 1e-4), "prior_scale": (1e-3, 10)},
    "sgld": {"step_noise": (0.03, 30), "weight_decay": (0.1, 1000)},
    "mc-dropout": {"dropout": (1e-4, 0.3), "weight_decay": (0.1, 1000)},
}

PRESETS = {
    "fast": Preset(
        Adaptation(PHANTOMS, crop=64, learning_rate=2e-5, predictions=3),
        6,
        restoration=Restoration(REFINER, rounds=8, learning_rate=2e-5, predictions=2),
        defaults=_adaptation_defaults(prior_scale=0.03),
        boxes=_ADAPTATION_BOXES,
    ),
    "best": Preset(
        Adaptation(PHANTOMS, crop=96, learning_rate=3.3e-5, predictions=8),
        96,
        restoration=Restoration(REFINER, rounds=10, learning_rate=2e-5, predictions=15),
        defaults=_adaptation_defaults(prior_scale=0.25),
        boxes=_ADAPTATION_BOXES,
    ),
    "untrained": Preset(
        Untrained(SHRINKAGE, crop=96, kernel_rate=0.02, predictions=14),
        400,
        restoration=UntrainedRestoration(DECODERS, kernel_rate=0.07, jitter=0.1),
        restoration_defaults={"mfvi": {"temperature": 1e-6, "prior_scale": 0.15}},
        defaults={
            "mfvi": {"objective": "full", "temperature": 3e-7, "prior_scale": 0.22},
            "sgld": {"step_noise": 2.9, "weight_decay": 0.04},
            "mc-dropout": {"dropout": 0.14, "weight_decay": 0.03},
        },
        boxes={
            "mfvi": {"temperature": (1e-8, 1e-4), "prior_scale": (0.01, 10)},
            "sgld": {"step_noise": (0.1, 30), "weight_decay": (0.01, 30)},
            "mc-dropout": {"dropout": (1e-3, 0.5), "weight_decay": (0.01, 30)},
        },
    ),
    "paper": Preset(DeepImagePrior(HOURGLASS, learning_rate=2e-3, jitter=0.1, rho=-3), 50_000),
    "mini": Preset(
        Mini(SHARP_DECODERS, learning_rate=0.03, kernel_rate=0.06, jitter=0.04),
        700,
        defaults={
            "mfvi": {"objective": "full", "temperature": 2e-6, "prior_scale": 0.065},
            "sgld": {"step_noise": 1.2, "weight_decay": 0.04},
            "mc-dropout": {"dropout": 0.2, "weight_decay": 0.03},
        },
        boxes={
            "mfvi": {"temperature": (1e-8, 1e-4), "prior_scale": (0.01, 1)},
            "sgld": {"step_noise": (0.1, 30), "weight_decay": (1e-3, 1)},
            "mc-dropout": {"dropout": (1e-3, 0.5), "weight_decay": (1e-3, 1)},
        },
    ),
}


class Purpose(Protocol):
    """What settings are for, such as a problem or an operator."""

    @property
    def restores(self) -> bool: ...


def resolve(settings: Settings, task: Purpose | None = None) -> Settings:
    """Fill in the preset's values where none was given, and None for all that the method does not read."""
    preset = PRESETS[settings.preset]
    defaults = method_named(settings.method).defaults | preset.defaults.get(settings.method, {})
    defaults |= preset.restoration_defaults.get(settings.method, {}) if task and task.restores else {}
    given = asdict(settings)
    values: dict[str, Any] = {
        name: given[name] or default for name, default in (defaults | {"iterations": preset.iterations}).items()
    }
    kept = {name: getattr(settings, name) for name in ("preset", "method", "seed", "defects", "earlier", "neighbours")}
    return Settings(**kept, **values)


def design_of(problem: Problem, settings: Settings) -> Design:
    preset = PRESETS[settings.preset]
    if (design := preset.restoration if problem.restores else preset.design) is None:
        able = ", ".join(name for name, preset in PRESETS.items() if preset.restoration)
        raise SettingsError(f"The {settings.preset} preset only denoises; to restore, choose one of {able}.")
    if problem.prior and isinstance(design, Adaptation):
        return design.under(problem.prior)
    return design


def prior_of(problem: Problem, settings: Settings) -> Prior[Network]:
    return design_of(problem, settings).prior


def trains_on_crops(problem: Problem, settings: Settings) -> bool:
    """Whether a step costs the same on any image. The other fits draw the whole image in each."""
    return isinstance(design_of(problem, settings), Adaptation | Untrained)


def has_short_trials(problem: Problem, settings: Settings) -> bool:
    """Whether a few more steps under other hyperparameters tell what a new fit would score."""
    return isinstance(design_of(problem, settings), Adaptation | Untrained | Mini)


def search_box(settings: Settings) -> Box:
    return PRESETS[settings.preset].boxes.get(settings.method, method_named(settings.method).box)


def label_of(settings: Settings) -> str:
    """The method and its hyperparameters, such as "MFVI T=1e-08 σ=0.1"."""
    symbols = {"temperature": "T", "prior_scale": "σ", "dropout": "p", "step_noise": "noise", "weight_decay": "decay"}
    values = (f"{symbols.get(name, name)}={getattr(resolve(settings), name):.3g}" for name in search_box(settings))
    return " ".join([method_named(settings.method).label, *values])
