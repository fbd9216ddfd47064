"""Exports that are imported when first used, since some libraries take seconds to."""

import importlib
from collections.abc import Callable
from typing import Any


def on_demand(package: str, **modules: str) -> Callable[[str], Any]:
    """Return a module's `__getattr__`, which finds each name in its module of `package`."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{modules[name]}"), name)

    return find
