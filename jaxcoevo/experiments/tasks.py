"""A task of a user's own: an `Env`, a function that makes one, or the name of either."""

import dataclasses
import functools
import importlib.metadata
import inspect
import pkgutil
import sys
import typing
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, Literal, Self, cast

import pydantic

from jaxcoevo.aliases import Table, Values
from jaxcoevo.domains import CUSTOM_DOMAIN, DEFAULT_DOMAIN, DOMAINS, TASKS
from jaxcoevo.errors import InputError, one_line
from jaxcoevo.inputs import Number, Settings, merge_changes, parse, suggest
from jaxcoevo.paths import as_path
from jaxcoevo.robots.env import Env
from jaxcoevo.robots.making.checks import attempt, check_shapes
from jaxcoevo.robots.making.tasks import Task
from jaxcoevo.runs.champions import domain_of
from jaxcoevo.runs.settings.unread import Unread
from jaxcoevo.runs.storage.folder import is_output, read_manifest

ENTRY_POINTS = "jaxcoevo.tasks"
TASK_NAME = "task_name"  # among what a folder remembers

type TaskChoice = TaskMaker | Env | Callable[..., Env] | str


@dataclasses.dataclass(frozen=True)
class TaskMaker:
    """A function's keywords are its settings, if their defaults are numbers, words or flags."""

    given: Env | Callable[..., Env]
    name: str | None = None  # if it was found by one
    version: int | None = None  # of one of ours. A user's is known by its fingerprint
    defaults: Values = dataclasses.field(default_factory=dict)  # for the keys of `evolve`
    main_metric: str = "reward"  # what tests lead with
    # For the length of a .npy genome, the settings that it implies, or why it is refused.
    flat_genomes: Mapping[int, Table | str] = dataclasses.field(default_factory=dict)
    unread: Callable[[Values], Unread] = lambda settings: {}

    @classmethod
    def of(cls, choice: TaskChoice) -> Self:
        found = _find(choice) if isinstance(choice, str) else choice
        if isinstance(found, type):
            raise InputError(f"task: {found.__name__} is a class; give a function that makes one")
        maker = found if isinstance(found, cls) else cls(cast(Env, found))
        return dataclasses.replace(maker, name=choice) if isinstance(choice, str) else maker

    @property
    def domain(self) -> str:
        return self.name if self.name in TASKS else CUSTOM_DOMAIN

    def nested(self, values: Values, others: Collection[str]) -> Table:
        """Put its own settings under `task`, where they were given beside the `others`."""
        own = {
            key: values[key]
            for key in self.settings.model_fields.keys() & values.keys() - {*others}
        }
        rest = {key: value for key, value in values.items() if key not in own}
        return merge_changes(rest, {"task": own} if own else {})

    @functools.cached_property
    def settings(self) -> type[Settings]:
        takes = (
            {}
            if hasattr(self.given, "reset")
            else inspect.signature(cast(Callable, self.given)).parameters
        )
        kinds = {bool: pydantic.StrictBool, int: pydantic.StrictInt, float: Number, str: str}

        def kind_of(parameter: inspect.Parameter) -> object:
            if typing.get_origin(parameter.annotation) in (Annotated, Literal):
                return parameter.annotation
            return kinds[float if parameter.annotation is float else type(parameter.default)]

        fields: Table = {
            n: (kind_of(p), p.default) for n, p in takes.items() if type(p.default) in kinds
        }
        return pydantic.create_model("Task", __base__=Settings, **fields)

    def make(self, values: object) -> tuple[Env, Table]:
        """Return the `Env` with these settings, and all of its settings."""
        if values and not self.settings.model_fields:
            raise InputError(
                "task: this one has no settings; pass a function with keywords that makes it"
            )
        chosen = vars(parse(self.settings, values, prefix=("task",)))
        env = self.given
        if not hasattr(env, "reset"):
            env = attempt("making the task", functools.partial(cast(Callable, env), **chosen))
        if not all(hasattr(env, name) for name in ("reset", "step", "engine")):
            raise InputError(f"task: should be an Env, or make one (got {env!r:.60})")
        if self.domain == CUSTOM_DOMAIN and not isinstance(env, Task):  # which checks itself
            check_shapes(cast(Env, env))
        return cast(Env, env), chosen


def registered() -> Collection[str]:
    return [*TASKS, *importlib.metadata.entry_points(group=ENTRY_POINTS).names]


def stored_task(source: str | Path) -> str:
    """The name of the task that made a folder. Only a registered one is taken from a file."""
    if (domain := domain_of(source)) in TASKS:
        return domain
    name = (
        read_manifest(path).remembered.get(TASK_NAME)
        if is_output(path := as_path(source))
        else None
    )
    if not isinstance(name, str) or name not in registered():
        hint = f"--task {name!s:.80}" if name else "--task MODULE:NAME"
        raise InputError(f"{source}: is of your own task; name that again, with {hint}")
    return name


def _find(name: str) -> TaskMaker | Env | Callable[..., Env]:
    if name in TASKS:
        return importlib.import_module(DOMAINS[name]).TASK
    if name not in registered() and ":" not in name:
        hint = suggest(name, [DEFAULT_DOMAIN, *registered(), "MODULE:NAME"])
        raise InputError(f"unknown task {name!r}; {hint}")
    if "" not in sys.path:
        sys.path.append("")  # a command, unlike `python`, does not look in the working folder
    try:
        if ":" not in name:
            return importlib.metadata.entry_points(group=ENTRY_POINTS)[name].load()
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(f"task {name}: {one_line(error)}") from None
    if not (callable(found) or hasattr(found, "reset") or isinstance(found, TaskMaker)):
        raise InputError(f"task {name}: should be an Env, or a function that makes one")
    return found
