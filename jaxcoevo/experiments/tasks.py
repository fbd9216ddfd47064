"""A task of a user's own: an `Env`, a function that makes one, or the name of either."""

import dataclasses
import functools
import importlib.metadata
import inspect
import pkgutil
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Self, cast

import pydantic

from jaxcoevo.aliases import Table
from jaxcoevo.domains import DEFAULT_DOMAIN
from jaxcoevo.errors import InputError, one_line
from jaxcoevo.inputs import Number, Settings, parse, suggest
from jaxcoevo.paths import as_path
from jaxcoevo.robots.env import Env
from jaxcoevo.runs.storage.folder import is_output, read_manifest

ENTRY_POINTS = "jaxcoevo.tasks"
TASK_NAME = "task_name"  # among what a folder remembers

type TaskChoice = Env | Callable[..., Env] | str


@dataclasses.dataclass(frozen=True)
class TaskMaker:
    """A function's keywords are its settings, if their defaults are numbers, words or flags."""

    given: Env | Callable[..., Env]
    name: str | None = None  # if it was found by one

    @classmethod
    def of(cls, choice: TaskChoice) -> Self:
        return cls(_find(choice), choice) if isinstance(choice, str) else cls(choice)

    @functools.cached_property
    def settings(self) -> type[Settings]:
        takes = (
            {}
            if hasattr(self.given, "reset")
            else inspect.signature(cast(Callable, self.given)).parameters
        )
        kinds = {bool: pydantic.StrictBool, int: pydantic.StrictInt, float: Number, str: str}
        fields: Table = {
            name: (kinds[float if each.annotation is float else type(each.default)], each.default)
            for name, each in takes.items()
            if type(each.default) in kinds
        }
        return pydantic.create_model("Task", __base__=Settings, **fields)

    def make(self, values: object) -> tuple[Env, Table]:
        """Return the `Env` with these settings, and all of its settings."""
        if values and not self.settings.model_fields:
            raise InputError(
                "task: this one has no settings; pass a function with keywords that makes it"
            )
        chosen = vars(parse(self.settings, values, prefix=("task",)))
        env = self.given if hasattr(self.given, "reset") else cast(Callable, self.given)(**chosen)
        if not all(hasattr(env, name) for name in ("reset", "step", "engine")):
            raise InputError(f"task: should be an Env, or make one (got {env!r:.60})")
        return cast(Env, env), chosen


def registered() -> Collection[str]:
    return importlib.metadata.entry_points(group=ENTRY_POINTS).names


def stored_task(source: str | Path) -> str:
    """The name of the task that made a folder. Only a registered one is taken from a file."""
    name = (
        read_manifest(path).remembered.get(TASK_NAME)
        if is_output(path := as_path(source))
        else None
    )
    if not isinstance(name, str) or name not in registered():
        hint = f"--task {name!s:.80}" if name else "--task MODULE:NAME"
        raise InputError(f"{source}: is of your own task; name that again, with {hint}")
    return name


def _find(name: str) -> Env | Callable[..., Env]:
    if name not in registered() and ":" not in name:
        hint = suggest(name, [DEFAULT_DOMAIN, *registered(), "MODULE:NAME"])
        raise InputError(f"unknown task {name!r}; {hint}")
    if "" not in sys.path:
        sys.path.append("")  # a command, unlike `python`, does not look in the working folder
    try:
        if ":" not in name:
            return importlib.metadata.entry_points(group=ENTRY_POINTS)[name].load()
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"task {name}: {one_line(error)}") from None
    if not (callable(found) or hasattr(found, "reset")):
        raise InputError(f"task {name}: should be an Env, or a function that makes one")
    return found
