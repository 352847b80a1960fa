"""A `cached_property` for objects that threads share."""

from collections.abc import Callable
from threading import Lock, RLock
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

__all__ = ["cached_property"]


class _CachedProperty:
    """Computed once for each object, and only threads that ask the same object wait for it.

    functools' has one lock for all objects of a class on Python 3.11, so one user's slow file would stall
    the others. From 3.12 it has none, so each of a search's parallel trials would repeat the work.
    """

    def __init__(self, compute: Callable[[Any], object]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__
        self._locks: WeakValueDictionary[int, RLock] = WeakValueDictionary()  # not in the objects, which are pickled
        self._guard = Lock()

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> object:
        if instance is None:
            return self
        with self._guard:
            lock = self._locks.setdefault(id(instance), RLock())
        with lock:
            known = vars(instance)
            if self._name not in known:
                known[self._name] = self._compute(instance)
            return known[self._name]


if TYPE_CHECKING:  # mypy lets no other descriptor stand for a protocol's property
    from functools import cached_property  # noqa: TID251
else:
    cached_property = _CachedProperty
