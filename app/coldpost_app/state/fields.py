"""The fields of the setup, by name."""

import re
from dataclasses import replace
from typing import Any

from coldpost.errors import SettingsError
from coldpost.fitting.presets import PRESETS, search_box
from coldpost.images.files import SAMPLES
from coldpost.images.image import Region
from coldpost.images.reference import has_units
from coldpost.options import ImageOptions, OperatorOptions
from coldpost.settings import (
    METHODS,
    SEEDS,
    SIZE,
    SearchSettings,
    Settings,
    Spec,
)
from coldpost_app.state.field import METHOD_LABELS, Field, choice, declared, option, parse, with_changed
from coldpost_app.state.file import File
from coldpost_app.state.setup import Setup
from coldpost_app.state.source import Source, sample_source
from coldpost_app.state.task_fields import TASK_FIELDS, task_option
from coldpost_app.wording import number

LEARNT_PRIOR = "Learnt prior"
_SIZES = (64, 128, 256, 512, 1024)


def describe(setup: Setup, kind: str | None = None) -> dict[str, str]:
    """Each field's value by its label, for one `kind` of work or for any."""
    source = setup.source
    shown = {
        each.label: each.shown(setup)
        for each in FIELDS.values()
        if each.applies(setup) and (kind is None or each.only_for in (None, kind))
    }
    if kind == "series":  # which is of every slice
        shown = {label: text for label, text in shown.items() if label not in ("Frame", "Slice")}
    if not source.task.restores:
        shown[LEARNT_PRIOR] = f"“{setup.in_use.name}”" if setup.in_use else "none"
    if source.mode == "reference" and source.reference:
        shown["Reference"] = source.reference.image.name
    if source.noise_from == "repeat" and source.repeat:
        shown["Repeat exposure"] = source.repeat.image.name
    return shown


def dropped_files(before: Setup, after: Setup) -> list[str]:
    files = {"Reference": "reference", "Repeat exposure": "repeat", "Other result": "other"}
    return [label for label, name in files.items() if getattr(before.source, name) and not getattr(after.source, name)]


def _priors(setup: Setup) -> dict[str, str]:
    """Each one's name over its purpose and time. To restore, `untrained` has the decoders of `mini`."""
    restores = setup.source.task.restores
    priors = {
        "deep image prior": "Deep image prior\nThe paper's, to study T and σ. 20 s at 256 px.",
        "untrained": "Untrained\nA deep image prior. Up to a minute at 256 px."
        if restores
        else "Untrained filter\nLearns from this image alone. 10 s at 256 px.",
        "pre-trained": "Pre-trained (best quality)\nFor everyday use. A second or a few.",
    }
    if restores and setup.prior != "deep image prior":
        del priors["deep image prior"]
    return priors


def _setting(name: str) -> Field:
    """An emptied one goes back to the preset's value."""
    spec = Settings.specs()[name]
    if scope := re.match(r"For [a-z-]+: ", spec.help):  # it shows under that method alone
        spec = replace(spec, help=spec.help[scope.end()].upper() + spec.help[scope.end() + 1 :])

    def switch(setup: Setup, text: str) -> Setup:
        pair = {"preset": setup.settings.preset, "method": setup.settings.method, name: parse(spec, text)}
        setup = setup.with_settings(setup.settings_for(**pair))
        return replace(setup, prior_is_chosen=setup.prior_is_chosen or name == "preset")

    if name in ("preset", "method"):
        return declared("settings", name, spec, write=switch)
    if name == "neighbours":
        return Field(
            spec.label,
            spec.help,
            lambda setup: "use" if setup.settings.neighbours else "ignore",
            lambda setup, text: with_changed(setup, "settings", neighbours=text == "use"),
            lambda _: {"use": "use", "ignore": "ignore"},
            lambda setup: bool(setup.source.file.series) and PRESETS[setup.settings.preset].prior.learnt,
            only_for="series",
        )
    optional = {"placeholder": "default"} if getattr(Settings(), name) is None else {}
    return declared("settings", name, spec, applies=lambda it: getattr(it.settings, name) is not None, **optional)


def _several(name: str, label: str, help: str, labels: dict[str, str] | None = None, **details: Any) -> Field:
    """The field for one of the lineup's lists."""

    def write(setup: Setup, text: str) -> Setup:
        setup = with_changed(setup, "lineup", **{name: tuple(filter(None, map(str.strip, text.lower().split(";"))))})
        for entry in setup.lineup.pairs:
            _check_pair(entry)
        return setup

    return Field(
        label,
        help,
        lambda setup: "; ".join(getattr(setup.lineup, name)),
        write,
        (lambda _: labels) if labels else None,
        lambda setup: setup.lineup.vary == name,
        "compare",
        **details,
    )


def _range(name: str) -> Field:
    """The field for one side of the search's box."""
    spec = Settings.specs()[name]
    label = f"Range of {spec.label[0].lower()}{spec.label[1:]}"

    def read(setup: Setup) -> str:
        return " to ".join(map(number, (search_box(setup.settings) | setup.box).get(name, ())))

    def write(setup: Setup, text: str) -> Setup:
        box = {other: ends for other, ends in setup.box.items() if other != name}
        if text:
            ends = [parse(replace(spec, label=f"Each end of “{label}”"), each.strip()) for each in text.split("to")]
            if len(ends) != 2 or ends[1] < 2 * ends[0]:
                raise SettingsError(f"{label} must read like “{read(setup)}”, and span a factor of 2 or more.")
            box[name] = ends[0], ends[1]
        return replace(setup, box=box)

    help = "The lowest and the highest value to try. Empty it to go back to the preset's."
    return Field(label, help, read, write, None, lambda setup: name in search_box(setup.settings), "tune", "default")


def _check_pair(entry: str) -> None:
    if entry in METHODS:
        return
    if entry.count(",") != 1:
        raise SettingsError(f"“{entry[:40]}” is neither a pair T,σ such as 1e-6,0.1 nor one of {', '.join(METHODS)}.")
    for name, text in zip(("temperature", "prior_scale"), entry.split(","), strict=True):
        parse(Settings.specs()[name], text.strip())


def _region(setup: Setup, label: str, text: str) -> Region | None:
    if not text:
        return None
    try:
        region = Region(*map(int, text.replace(",", " ").split()))
    except (TypeError, ValueError):
        raise SettingsError(f"{label} must be four whole numbers: top, left, height and width.") from None
    setup.source.image.cropped(region)  # refuses one that is too small, or outside
    return region


def _sizes(setup: Setup) -> dict[str, str]:
    image = setup.source.file.image
    full = max(image.pixels.shape)
    sides = sorted({side for side in _SIZES if side < full} | {setup.source.size or 0} - {0})
    return {str(side): f"{side} px" for side in sides} | {"": f"{full} px copy" if image.extent else "Full"}


def _position(label: str, of_stack: bool) -> Field:
    def write(setup: Setup, text: str) -> Setup:
        index = parse(Spec(label, "", int, (0, len(setup.source.file.series or ()) - 1)), text)
        return replace(setup, source=setup.source.at_frame(index))

    def applies(setup: Setup) -> bool:
        series = setup.source.file.series
        return series is not None and series.is_stack == of_stack

    return Field(label, "", lambda setup: str(setup.source.file.index), write, applies=applies)


def _uploaded(setup: Setup) -> dict[str, str]:
    return {
        str(index): series.name + (f": {len(series)} slices" if len(series) > 1 else "")
        for index, series in enumerate(setup.source.file.uploaded)
    }


def _write_series(setup: Setup, text: str) -> Setup:
    file = setup.source.file
    chosen = parse(Spec("Series", "", int, (0, len(file.uploaded) - 1)), text)
    return setup.with_source(Source(upload=replace(File.of_series(file.uploaded, chosen), left_out=file.left_out)))


def _write_mode(setup: Setup, text: str) -> Setup:
    """A repeat exposure does not share simulated noise."""
    unshared = (text, setup.source.noise_from) == ("simulated", "repeat")
    setup = with_changed(setup, "source", mode=text, noise_from="image" if unshared else setup.source.noise_from)
    return replace(setup, source=setup.source.with_frames_as_needed())


def _noise_origins(setup: Setup) -> dict[str, str]:
    repeat = {} if setup.source.mode == "simulated" else {"repeat": "A repeat exposure"}
    return {"image": "The whole image", "flat": "A flat region"} | repeat


def _units_are_unknown(setup: Setup) -> bool:
    source = setup.source
    if source.mode != "reference" or source.reference is None or not source.task.keeps_grid:
        return False
    pair = source.file.image, source.reference.image
    return has_units(pair[0]) != has_units(pair[1]) and len({(each.slope, each.intercept) for each in pair}) > 1


def _option(name: str, **details: Any) -> Field:
    return option("source", name, ImageOptions.specs()[name], getattr(Source(), name), **details)


FIELDS: dict[str, Field] = {
    **TASK_FIELDS,
    "sample": Field(
        "Sample",
        "",
        lambda setup: setup.source.sample or "",
        lambda setup, name: setup.with_source(sample_source(name)) if name else setup,
        lambda setup: ({} if setup.source.sample else {"": "Your image"}) | {name: name for name in SAMPLES},
    ),
    "size": Field(
        SIZE.label,
        SIZE.help,
        lambda setup: number(setup.source.size),
        lambda setup, text: setup.at_size(parse(SIZE, text) if text else None),
        _sizes,
        lambda setup: not setup.source.is_sinogram,
    ),
    "series": Field(
        "Series",
        "",
        lambda setup: str(setup.source.file.chosen),
        _write_series,
        _uploaded,
        lambda setup: len(setup.source.file.uploaded) > 1,
    ),
    "frame": _position("Frame", of_stack=True),
    "slice": _position("Slice", of_stack=False),
    "region": Field(
        "Region",
        "The part to work on: top, left, height and width, in pixels at the working size. You can also draw it.",
        lambda setup: ", ".join(map(str, setup.region or ())),
        lambda setup, text: replace(setup, region=_region(setup, "Region", text)),
        applies=lambda setup: not setup.source.task.restores,
        placeholder="the whole image",
    ),
    "mode": choice(
        "source",
        "mode",
        "Noise",
        "",
        {"own": "Its own", "simulated": "Simulated", "reference": "With reference"},
        write=_write_mode,
    ),
    "add_noise": _option("add_noise", applies=lambda setup: setup.source.mode == "simulated"),
    "reference_units": _option(
        "reference_units",
        read=lambda setup: setup.source.reference_units or "stored",
        options=lambda _: {"stored": "Stored values", "rescaled": "Rescaled values, such as HU"},
        applies=_units_are_unknown,
    ),
    "noise_from": Field(
        "Measure the noise in",
        "A flat region holds nothing but noise. A repeat exposure shows the same scene at the same dose.",
        lambda setup: setup.source.noise_from,
        lambda setup, text: with_changed(setup, "source", noise_from=text),
        _noise_origins,
        lambda setup: not setup.source.task.restores,
    ),
    "flat": Field(
        "Flat region",
        "Top, left, height and width, in pixels at the working size. You can also draw it.",
        lambda setup: ", ".join(map(str, setup.source.flat or ())),
        lambda setup, text: with_changed(setup, "source", flat=_region(setup, "Flat region", text)),
        applies=lambda setup: setup.source.noise_from == "flat",
        placeholder="not drawn",
    ),
    **{name: _option(name, placeholder="estimated") for name in ("noise_level", "noise_correlation")},
    "prior": Field(
        "Prior",
        "",
        lambda setup: setup.prior,
        lambda setup, text: replace(setup.with_prior(text), prior_is_chosen=True),
        _priors,
    ),
    **{name: _setting(name) for name in Settings.specs()},
    **{name: declared("search", name, spec, only_for="tune") for name, spec in SearchSettings.specs().items()},
    **{f"{name}_range": _range(name) for name, spec in Settings.specs().items() if spec.kind is float},
    "vary": choice(
        "lineup", "vary", "Vary", "", {"methods": "Method", "pairs": "T and σ", "presets": "Preset"}, only_for="compare"
    ),
    "methods": _several("methods", "Methods", "Each runs with what you last set for it in the sidebar.", METHOD_LABELS),
    "pairs": _several(
        "pairs",
        "Pairs T,σ",
        "Pairs of temperature and prior scale for MFVI, between semicolons. A method's name, such as dip, adds it.",
        placeholder="1e-8,0.1; 1e-5,0.1; dip",
    ),
    "presets": _several(
        "presets",
        "Presets",
        "Each runs with what you last set for it in the sidebar.",
        {it: it for it in PRESETS},
    ),
    "seeds": declared("lineup", "seeds", SEEDS, only_for="compare"),
}
PLAIN_FIELDS = {name: _option(name) for name in ImageOptions.specs() if name not in FIELDS}
"""The controls of the request's other options, which the sidebar folds away."""
PLAIN_FIELDS |= {name: task_option(name) for name in OperatorOptions.specs() if name not in FIELDS}
FIELDS |= PLAIN_FIELDS
