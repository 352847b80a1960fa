"""Tensors that are built once for a size and a device, and then shared between fits."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any, TypeVar

Value = TypeVar("Value")

_held: ContextVar[dict[Hashable, Any] | None] = ContextVar("held", default=None)


def constant(build: Callable[..., Value]) -> Callable[..., Value]:
    """Cache `build`'s latest results, and all that a `holding` caller has used."""
    cached = lru_cache(maxsize=32)(build)

    @wraps(build)
    def fetch(*arguments: Hashable) -> Value:
        held = _held.get()
        if held is None:
            return cached(*arguments)
        if (key := (build, arguments)) not in held:
            held[key] = cached(*arguments)
        return held[key]

    return fetch


@contextmanager
def holding(held: dict[Hashable, Any]) -> Iterator[None]:
    """Keep the constants that are used in `held`. A CUDA graph knows their addresses, but holds no reference."""
    token = _held.set(held)
    try:
        yield
    finally:
        _held.reset(token)
