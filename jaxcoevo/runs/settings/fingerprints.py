"""Know a user's object by its own source and the values that it captures.

Nothing of a library's goes in but the names of its functions and classes, and the values that the
user gave them. So an upgrade changes no fingerprint, and neither do comments or layout.
"""

import ast
import collections
import contextlib
import dataclasses
import dis
import enum
import functools
import hashlib
import linecache
import os
import sys
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxcoevo.aliases import PyTree

_LIBRARIES = {
    *sys.stdlib_module_names,
    *("brax", "chex", "evosax", "flax", "jax", "jaxcoevo", "jaxlib", "matplotlib", "mujoco"),
    *("numpy", "optax", "pandas", "scipy"),
}
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, os.PathLike, enum.Enum)
_FLAX_MEMBERS = {"name", "parent", "replace", "scope"}  # which it adds to a user's class


def fingerprint(value: object, usual: Sequence[object] = ()) -> str:
    """Return a digest of `value`. Fields that equal those of a `usual` object are left out."""
    parts = _Walk(usual).visit(value, opened=True)
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:16]


class _Walk:
    def __init__(self, usual: Sequence[object]) -> None:
        self._usual = usual
        self._open: dict[int, object] = {}  # what is being visited, so that a cycle ends
        self._seen: dict[int, object] = {}  # code, which is given once

    def visit(self, value: object, like: object = None, opened: bool = False) -> Iterator[str]:
        if isinstance(value, _PLAIN):
            yield repr(value)
        elif id(value) not in self._open:
            self._open[id(value)] = value
            yield from self._parts(value, like, opened)
            del self._open[id(value)]

    def _parts(self, value: object, like: object, opened: bool) -> Iterator[str]:
        if isinstance(value, types.ModuleType):
            yield value.__name__
        elif isinstance(value, type):
            yield from self._class(value)
        elif isinstance(value, functools.partial):
            yield from self.visit((value.func, value.args, value.keywords))
        elif isinstance(value, types.MethodType):
            yield from self.visit((value.__func__, value.__self__))
        elif callable(value) and (code := _function_in(value)):
            yield from self._function(code)
        elif isinstance(value, Mapping):
            for key in sorted(value, key=str):
                yield from self.visit((key, value[key]))
        elif isinstance(value, set | frozenset):
            yield from sorted("".join(self.visit(each)) for each in value)
        elif isinstance(value, list | tuple | collections.deque):
            yield "["
            for each in value:
                yield from self.visit(each)
            yield "]"
        elif (nnx := sys.modules.get("flax.nnx")) and isinstance(value, nnx.Variable):
            is_drawn = isinstance(value, nnx.Param | nnx.RngState)  # by evolution, whatever it is
            yield from self.visit(value.shape if is_drawn else value[...])
        elif hasattr(value, "__array__"):
            yield _of_array(value)
        else:
            yield from self._instance(value, like, opened)

    def _function(self, function: types.FunctionType) -> Iterator[str]:
        captured = _captured_by(function)
        if _is_librarys(function):
            yield function.__name__
            for each in captured.values():  # such as the rate in `optax.sgd(0.1)`
                yield from self.visit(each)
            return
        yield _source_of(function.__code__)
        yield from self.visit((function.__defaults__, function.__kwdefaults__, captured))
        if id(function) not in self._seen:
            self._seen[id(function)] = function
            names = _names_in(function.__code__)
            yield from self._named(function.__globals__, _globals_in(function.__code__), names)

    def _named(
        self, space: Mapping[str, object], wanted: set[str], names: set[str]
    ) -> Iterator[str]:
        """The `wanted` values of a module, and the `names` of any user's module among them."""
        for name in sorted(wanted & space.keys()):
            yield from self.visit(value := space[name])
            is_own = isinstance(value, types.ModuleType) and not _is_librarys(value)
            if is_own and id(value) not in self._open:
                self._open[id(value)] = value
                yield from self._named(vars(value), names, names)
                del self._open[id(value)]

    def _class(self, kind: type) -> Iterator[str]:
        yield kind.__name__
        for own in kind.__mro__:
            if not _is_librarys(own) and id(own) not in self._seen:
                self._seen[id(own)] = own
                yield from self.visit(_written_members(own))

    def _instance(self, value: object, like: object, opened: bool) -> Iterator[str]:
        kind = type(value)
        yield from self._class(kind)
        holds_settings = callable(value) or isinstance(value, types.SimpleNamespace)
        if dataclasses.is_dataclass(value):
            like = like or next(
                (each for each in self._usual if isinstance(value, type(each))), None
            )
            for field in dataclasses.fields(value):
                own: object = getattr(value, field.name, None)
                usual = getattr(like, field.name, _librarys_default(kind, field))
                is_idle = field.name == "parent" or field.metadata.get("names_a_file")
                if not (is_idle or self._is_same(own, usual)):
                    # Where the field is a library's, only the value counts.
                    yield from [field.name] * (not _is_librarys(_owner(kind, field.name)))
                    yield from self.visit(own, usual if dataclasses.is_dataclass(usual) else None)
        elif opened or holds_settings or not _is_librarys(kind):  # and not a logger, or a file
            names = {*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())}
            yield from self.visit(_read({name: getattr(value, name, None) for name in names}, kind))

    def _is_same(self, value: object, usual: object) -> bool:
        if usual is dataclasses.MISSING:
            return False
        return [*_Walk(()).visit(value)] == [*_Walk(()).visit(usual)]


def _is_librarys(value: object) -> bool:
    name: object = value.__name__ if isinstance(value, types.ModuleType) else value.__module__
    if isinstance(value, types.FunctionType):  # `functools.wraps` copies another's __module__
        name = value.__globals__.get("__name__")
    return str(name).partition(".")[0] in _LIBRARIES


def _function_in(value: object) -> types.FunctionType | None:
    """A function as it is or, if a library has wrapped it as `jit` does, what is inside."""
    while not (isinstance(value, types.FunctionType) and not _is_librarys(value)):
        if (inner := getattr(value, "__wrapped__", None)) is None:
            break
        value = inner
    return value if isinstance(value, types.FunctionType) else None


def _captured_by(function: types.FunctionType) -> dict[str, object]:
    captured = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # a variable that has no value yet
            captured[name] = cell.cell_contents
    return captured


def _librarys_default(kind: type, field: dataclasses.Field) -> Any:
    """A default that the user wrote is a value like any other, so it is given as missing."""
    heirs = (k for k in kind.__mro__ if field in getattr(k, "__dataclass_fields__", {}).values())
    if field.name not in _FLAX_MEMBERS and not _is_librarys([*heirs][-1]):
        return dataclasses.MISSING
    return (
        field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    )


def _owner(kind: type, field: str) -> type:
    """The class that first has a field."""
    return next(k for k in kind.__mro__[::-1] if field in getattr(k, "__dataclass_fields__", ()))


def _methods(kind: type) -> dict[str, types.FunctionType]:
    """Those that the user wrote in a class, and not those that a dataclass or Flax has added."""
    found: dict[str, types.FunctionType] = {}
    for name, member in vars(kind).items():
        for part in ("fget", "func", "__func__"):  # a property, a cached one or a static method
            member = getattr(member, part, member)
        function = _function_in(member) if callable(member) else None
        if function and not _is_librarys(function) and name not in ("__annotate_func__", "replace"):
            is_generated = function.__code__.co_qualname.startswith("__create_fn__")
            found |= {} if is_generated else {name: function}
    return found


def _written_members(kind: type) -> dict[str, object]:
    fields = {*getattr(kind, "__dataclass_fields__", ()), *_FLAX_MEMBERS}
    return _read({k: v for k, v in vars(kind).items() if k not in fields}, kind) | _methods(kind)


def _read(members: dict[str, object], kind: type) -> dict[str, object]:
    """The members that are public, or that the user's methods name. Libraries add the rest."""
    methods = [m for own in kind.__mro__ if not _is_librarys(own) for m in _methods(own).values()]
    named = {name for method in methods for name in _names_in(method.__code__)}
    return {
        name: member
        for name, member in members.items()
        if not name.startswith("_") or (name in named and not name.startswith("__"))
    }


def _within(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for inner in code.co_consts:
        yield from _within(inner) if isinstance(inner, types.CodeType) else ()


def _names_in(code: types.CodeType) -> set[str]:
    """Of globals and of attributes alike."""
    return {name for each in _within(code) for name in each.co_names}


def _globals_in(code: types.CodeType) -> set[str]:
    steps = (step for each in _within(code) for step in dis.get_instructions(each))
    return {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}


def _of_array(value: PyTree) -> str:
    is_key = isinstance(value, jax.Array) and jax.dtypes.issubdtype(
        value.dtype, jax.dtypes.prng_key
    )
    array = np.asarray(jax.random.key_data(value) if is_key else value)
    data = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
    return f"{array.shape} {hashlib.sha256(data).hexdigest()}"


def _source_of(code: types.CodeType) -> str:
    """A function's text, tidied. If it has none, as after `exec`, its instructions stand in."""
    # Of the functions that begin on its line, it is the smallest that holds all of its code.
    places = [(row, column) for row, _, column, end in code.co_positions() if row and end]
    holding: list[Any] = []
    with contextlib.suppress(SyntaxError):
        holding = [
            node
            for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename))))
            if isinstance(node, ast.FunctionDef | ast.Lambda)
            and getattr(node, "name", "<lambda>") == code.co_name
            and min(n.lineno for n in [node, *getattr(node, "decorator_list", ())])
            == code.co_firstlineno
            and all(
                (node.lineno, node.col_offset) <= place <= (node.end_lineno, node.end_col_offset)
                for place in places
            )
        ]
    if not holding:
        constants = [_source_of(c) if isinstance(c, types.CodeType) else c for c in code.co_consts]
        return repr((code.co_code, code.co_names, constants))
    node = holding[-1]
    if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) is not None:
        node.body = node.body[1:]
    return ast.unparse(node)
