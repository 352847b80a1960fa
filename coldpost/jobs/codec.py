"""Frozen dataclasses as JSON, with each array in a `.npy` file that is named after its content."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, get_origin

import cattrs
import numpy as np
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from coldpost.atomic import replacing
from coldpost.errors import RunError, raise_lack_of_memory
from coldpost.images.image import Array, Region, digest
from coldpost.jobs.catalogue import UnknownKeyError, structure
from coldpost.jobs.schema import SCHEMA
from coldpost.notices import Notice
from coldpost.operators import Identity, Operator
from coldpost.operators.base import arguments_of
from coldpost.operators.linear import NOT_STORED

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Packed:
    """A value that can be stored and read back by code that does not know its type."""

    text: str
    arrays: dict[str, Array]

    @classmethod
    def of(cls, value: object) -> "Packed":
        arrays: dict[str, Array] = {}
        return cls(dumps(encode(value, arrays)), arrays)

    def unpack(self, kind: type[Value]) -> Value:
        try:
            return decode(json.loads(self.text), kind, self.arrays.__getitem__)
        except Exception as error:  # data of another shape can fail in any way
            raise_lack_of_memory(error)
            raise RunError("The run's setup is damaged, or from a newer coldpost.") from error


def _is_array(annotation: Any) -> bool:
    origin = get_origin(annotation) or annotation
    return origin is np.ndarray or getattr(origin, "__name__", "") == "NDArray"


def encode(value: Any, arrays: dict[str, Array], adopt: Callable[[Path], str] = str) -> Any:
    """`value` as JSON data. Its arrays and bytes are added to `arrays`, under their file names.

    A `Path` is a folder that belongs to the value, and becomes what `adopt` makes of it.
    """

    def keep(array: Array) -> str:
        name = f"{digest(array)}.npy"
        arrays[name] = array
        return name

    converter = cattrs.Converter()
    converter.register_unstructure_hook_func(_is_array, keep)
    converter.register_unstructure_hook(bytes, lambda data: keep(np.frombuffer(data, np.uint8)))
    converter.register_unstructure_hook(Path, adopt)
    converter.register_unstructure_hook(Region, list)
    converter.register_unstructure_hook(Notice, lambda said: Notice.of(said).stored())
    converter.register_unstructure_hook(Operator, lambda operator: converter.unstructure(_stored(operator)))
    converter.register_unstructure_hook_factory(
        _has_schema, lambda kind: make_dict_unstructure_fn(kind, converter, **_overrides(kind))
    )
    return converter.unstructure(value)


def _has_schema(kind: Any) -> bool:
    return is_dataclass(kind) and getattr(kind, "__name__", "") in SCHEMA


def _overrides(kind: type) -> dict[str, Any]:
    keys = SCHEMA[kind.__name__].by_attribute
    return {each.name: override(rename=keys.get(each.name), omit=each.name not in keys) for each in fields(kind)}


def _reader(kind: type, converter: cattrs.Converter) -> Callable[[dict[str, Any], type], Any]:
    read: Any = make_dict_structure_fn(kind, converter, **_overrides(kind))
    retired = SCHEMA[kind.__name__].retired
    return lambda data, _: read({key: value for key, value in data.items() if key not in retired}, kind)


def _stored(operator: Operator) -> dict[str, Any]:
    if any(map(callable, (arguments := arguments_of(operator)).values())):
        raise RunError(NOT_STORED)
    return {"kind": type(operator).__name__, **arguments}


def _operator(load: Callable[[str], Array], data: dict[str, Any] | None, _: object) -> Operator:
    if data is None:  # a denoising before format 4
        return Identity()

    def restored(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(restored, value))
        return load(value) if str(value).endswith(".npy") else value

    arguments = {name: restored(value) for name, value in data.items()}
    if (kind := str(arguments.pop("kind"))) not in Operator.kinds:
        raise UnknownKeyError(kind)
    return Operator.kinds[kind](**arguments)


def dumps(data: Any) -> str:
    return json.dumps(data, default=np.generic.item)


def decode(data: Any, kind: type[Value], load: Callable[[str], Array] | None = None, home: Path = Path()) -> Value:
    """`load` fetches an array by its name, for a `kind` that holds any. Its folders lie in `home`."""
    converter = _converter()
    if load is not None:
        converter = converter.copy()
        converter.register_structure_hook_func(_is_array, lambda name, _: load(name))
        converter.register_structure_hook(bytes, lambda name, _: load(name).tobytes())
        converter.register_structure_hook(Operator, partial(_operator, load))
        converter.register_structure_hook(Path, lambda name, _: home / Path(name).name)
    return structure(converter, data, kind)


@cache
def _converter() -> cattrs.Converter:
    """Shared, as a converter compiles a function for each class that it meets."""
    converter = cattrs.Converter(detailed_validation=False, forbid_extra_keys=True)
    converter.register_structure_hook(Notice, lambda said, _: Notice.of(said))
    converter.register_structure_hook_factory(_has_schema, _reader)
    return converter


def save_arrays(arrays: dict[str, Array], folder: Path) -> None:
    for name, array in arrays.items():
        if not (folder / name).exists():
            with replacing(folder / name, make_folder=False) as file:
                np.save(file, array, allow_pickle=False)


def load_array(folder: Path, name: str) -> Array:
    if not re.fullmatch(r"[0-9a-f]{64}\.npy", name):
        raise ValueError("an array has an invalid name")
    array: Array = np.load(folder / name, allow_pickle=False)
    if f"{digest(array)}.npy" != name:
        raise ValueError("an array does not match its checksum")
    array.flags.writeable = False
    return array
