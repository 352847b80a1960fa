"""Inference methods. Each is a distribution over the flat weight vector and knows no network."""

from importlib import import_module

from coldpost.inference.base import Method


def method_named(name: str) -> type[Method]:
    """The class that a module of `coldpost.settings.METHODS` calls `METHOD`."""
    method: type[Method] = import_module(f"{__name__}.{name.replace('-', '_')}").METHOD
    return method
