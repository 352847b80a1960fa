"""Frozen dataclasses as JSON, with each array in a `.npy` file that is named after its content."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_origin

import cattrs
import numpy as np

from coldpost.atomic import replacing
from coldpost.images.image import Array, Region

Value = TypeVar("Value")


def digest(array: Array) -> str:
    """SHA-256 of an array's type, shape and values."""
    hasher = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    hasher.update(np.ascontiguousarray(array).data)
    return hasher.hexdigest()


def _is_array(annotation: Any) -> bool:
    origin = get_origin(annotation) or annotation
    return origin is np.ndarray or getattr(origin, "__name__", "") == "NDArray"


def encode(value: Any, arrays: dict[str, Array]) -> Any:
    """`value` as JSON data. Its arrays and bytes are added to `arrays`, under their file names."""

    def keep(array: Array) -> str:
        name = f"{digest(array)}.npy"
        arrays[name] = array
        return name

    converter = cattrs.Converter()
    converter.register_unstructure_hook_func(_is_array, keep)
    converter.register_unstructure_hook(bytes, lambda data: keep(np.frombuffer(data, np.uint8)))
    converter.register_unstructure_hook(Region, list)
    return converter.unstructure(value)


def decode(data: Any, kind: type[Value], load: Callable[[str], Array]) -> Value:
    converter = cattrs.Converter(detailed_validation=False)
    converter.register_structure_hook_func(_is_array, lambda name, _: load(name))
    converter.register_structure_hook(bytes, lambda name, _: load(name).tobytes())
    return converter.structure(data, kind)


def save_arrays(arrays: dict[str, Array], folder: Path) -> None:
    for name, array in arrays.items():
        if not (folder / name).exists():
            with replacing(folder / name) as file:
                np.save(file, array, allow_pickle=False)


def load_array(folder: Path, name: str) -> Array:
    if not re.fullmatch(r"[0-9a-f]{64}\.npy", name):
        raise ValueError("an array has an invalid name")
    array: Array = np.load(folder / name, allow_pickle=False)
    if f"{digest(array)}.npy" != name:
        raise ValueError("an array does not match its checksum")
    return array
