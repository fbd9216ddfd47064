"""Read users' files and check settings, turning every fault into a one-line `InputError`."""

import collections
import contextlib
import difflib
import functools
import hashlib
import json
import tomllib
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic
from pydantic import Field

from jaxcoevo.aliases import PyTree, Table, Values
from jaxcoevo.errors import InputError

MAX_FILE_BYTES = 64 * 2**20
MAX_INDEX = 10**9

_EXCERPT = 40  # characters, to each side of a fault

# The bounds keep every value finite as a 32-bit number.
Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e12, le=1e12)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Probability = Annotated[Number, Field(ge=0, le=1)]
Count = Annotated[int, Field(strict=True, ge=1, le=10**9)]
Index = Annotated[int, Field(strict=True, ge=0, le=MAX_INDEX)]
# For a value that is checked where it is used, which can say more about a mistake.
UNCHECKED = pydantic.GetPydanticSchema(lambda _, handler: handler(Any))


class Settings(pydantic.BaseModel):
    """Base of every group of settings: immutable, and a misspelt key is an error."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)


@contextlib.contextmanager
def error_context(source: object) -> Iterator[None]:
    """Put `source`, usually a file's name, in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def read_text(path: Path) -> str:
    """Return a UTF-8 file's text, without its byte-order mark."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"larger than the limit of {MAX_FILE_BYTES // 2**20} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(error.strerror) from None
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; save it as UTF-8") from None


def read_json(path: Path) -> Table:
    """Return the object in a JSON file."""
    return parse_json(read_text(path))


def parse_json(text: str) -> Table:
    if not text.strip():
        raise InputError("is empty; expected a JSON object, {...}")
    try:
        data = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {_located(error)}") from None
    except RecursionError:
        raise InputError("not valid JSON: it is nested too deeply") from None
    if not isinstance(data, dict):
        raise InputError("expected a JSON object, {...}")
    return data


def read_toml(path: Path) -> Table:
    """Return the table in a TOML file."""
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {_located(error)}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Table:
    """Python's own reader keeps the last of two values without a word."""
    if len(table := dict(pairs)) < len(pairs):
        key = collections.Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {key!r:.40} appears twice")
    return table


def _located(error: json.JSONDecodeError | tomllib.TOMLDecodeError) -> str:
    """A parser's complaint, with the text that it means. A look-alike character is named."""
    line, column = error.doc.split("\n")[error.lineno - 1], error.colno - 1
    shown = line[max(0, column - _EXCERPT) : column + _EXCERPT].strip(" \t\r")
    words = f"{error.msg} in line {error.lineno}, column {error.colno}: {shown!r}"
    if not (found := line[column : column + 1]).isascii():
        return f"{words}; that is a {unicodedata.name(found, 'special character').lower()}"
    if isinstance(error, json.JSONDecodeError) and found in ("#", "/"):
        return f"{words}; JSON has no comments"
    return words


def merge_changes(table: Values, changes: Values) -> Table:
    """Return a table with `changes` laid over it, and over the tables within it."""
    merged = {**table, **changes}
    for key in table.keys() & changes.keys():
        if isinstance(table[key], Mapping) and isinstance(changes[key], Mapping):
            merged[key] = merge_changes(table[key], changes[key])
    return merged


def flatten(table: Values, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the values in nested tables, under dotted keys."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def sections_of(key: str) -> list[str]:
    """A dotted key, and then each table that holds it.

    >>> sections_of("rules.grid.stride")
    ['rules.grid.stride', 'rules.grid', 'rules']
    """
    return [key.rsplit(".", depth)[0] for depth in range(key.count(".") + 1)]


def nested(values: Values) -> Table:
    """Return the tables that dotted keys stand for.

    >>> nested({"ga.elites": 4, "ga.parents": 8})
    {'ga': {'elites': 4, 'parents': 8}}
    """
    tables = (
        functools.reduce(lambda inner, name: {name: inner}, key.split(".")[::-1], value)
        for key, value in values.items()
    )
    return functools.reduce(merge_changes, tables, {})


def set_in(options: Values) -> Table:
    return {key: value for key, value in options.items() if value is not None}


@contextlib.contextmanager
def config_context(path: str | Path | None, overrides: Values) -> Iterator[None]:
    """Name the config file in a message, unless that is about an option given beside it."""
    try:
        yield
    except InputError as error:
        if path is None or any(key in str(error) for key in set_in(overrides)):
            raise
        raise InputError(f"{path}: {error}") from None


def digest_of(arrays: Iterable[PyTree]) -> str:
    """A name for these numbers, as 32-bit floats."""
    return hashlib.sha256(b"".join(np.asarray(a, "<f4").tobytes() for a in arrays)).hexdigest()


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return the end of a message about an unknown `word`: its likely spelling, or the choices."""
    choices = list(choices)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    if close:
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(choices)}" if choices else "there are none"


def parse[T](kind: type[T], data: object, prefix: tuple[str, ...] = ()) -> T:
    """Build a pydantic model or a dataclass from plain `data`, found under the keys `prefix`."""
    try:
        return _adapter(kind).validate_python(data)
    except pydantic.ValidationError as invalid:
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        error = min(invalid.errors(), key=lambda error: error["type"] not in _UNKNOWN_KEY)
        place = ".".join(str(part) for part in (*prefix, *error["loc"]))
        if error["type"] in _UNKNOWN_KEY:
            hint = suggest(str(error["loc"][-1]), _keys_at(kind, error["loc"][:-1]))
            raise InputError(f"unknown key {place!r}; {hint}") from None
        if error["type"] == "missing":
            raise InputError(f"{place} is missing") from None
        if error["type"] == "value_error":
            raise InputError(str(error["ctx"]["error"])) from None
        problem = error["msg"].removeprefix("Input ")
        raise InputError(f"{place}: {problem} (got {error['input']!r:.60})") from None


_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")
_adapter: Callable[[type], pydantic.TypeAdapter] = functools.cache(pydantic.TypeAdapter)


def _keys_at(kind: type, location: tuple[int | str, ...]) -> list[str]:
    root = _adapter(kind).json_schema()
    schema = root
    for part in location:
        schema = schema["items"] if isinstance(part, int) else schema["properties"][part]
        schema = root["$defs"][schema["$ref"].split("/")[-1]] if "$ref" in schema else schema
    return list(schema["properties"])
