"""Read users' files and check settings, turning every fault into a one-line `InputError`."""

import contextlib
import difflib
import functools
import hashlib
import json
import math
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic
from pydantic import Field

from jaxcoevo.errors import InputError

MAX_FILE_BYTES = 64 * 2**20

# The bounds keep every value finite as a 32-bit number.
Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e12, le=1e12)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Probability = Annotated[Number, Field(ge=0, le=1)]
Count = Annotated[int, Field(strict=True, ge=1, le=10**9)]
Index = Annotated[int, Field(strict=True, ge=0, le=10**9)]


class Settings(pydantic.BaseModel):
    """Base of every group of settings: immutable, and a misspelt key is an error."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)


@contextlib.contextmanager
def blame(source: object) -> Iterator[None]:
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


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file."""
    try:
        data = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None
    if not isinstance(data, dict):
        raise InputError("expected a JSON object, {...}")
    return data


def read_toml(path: Path) -> dict[str, Any]:
    """Return the table in a TOML file."""
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}") from None


def merge_changes(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return a table with `changes` laid over it, section by section."""
    merged = {**table, **changes}
    for section in table.keys() & changes.keys():
        if isinstance(table[section], Mapping) and isinstance(changes[section], Mapping):
            merged[section] = {**table[section], **changes[section]}
    return merged


def read_settings[T](kind: type[T], path: str | Path | None, overrides: Mapping[str, Any]) -> T:
    """Check a TOML file's settings under `overrides`, of which None means unset."""
    with blame(path):
        values = {} if path is None else read_toml(Path(path))
    with blame_config(path, overrides):
        return parse(kind, merge_changes(values, set_in(overrides)))


def set_in(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


@contextlib.contextmanager
def blame_config(path: str | Path | None, overrides: Mapping[str, Any]) -> Iterator[None]:
    """Name the config file in a message, unless that is about an option given beside it."""
    try:
        yield
    except InputError as error:
        if path is None or any(key in str(error) for key in set_in(overrides)):
            raise
        raise InputError(f"{path}: {error}") from None


def digest_of(arrays: Iterable[Any]) -> str:
    """A name for these numbers, as 32-bit floats."""
    return hashlib.sha256(b"".join(np.asarray(a, "<f4").tobytes() for a in arrays)).hexdigest()


def are_alike(first: Any, second: Any) -> bool:
    """Whether two names are one, where a number after "~" may be rounded another device's way."""
    (name, _, number), (other, _, its) = (str(each).partition("~") for each in (first, second))
    try:
        return name == other and (
            number == its or math.isclose(float(number), float(its), rel_tol=2e-5)
        )
    except ValueError:
        return False


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return the end of a message about an unknown `word`: its likely spelling, or the choices."""
    choices = list(choices)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"


def parse[T](kind: type[T], data: Any, prefix: tuple[str, ...] = ()) -> T:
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
_adapter: Any = functools.cache(pydantic.TypeAdapter)


def _keys_at(kind: type, location: tuple[int | str, ...]) -> list[str]:
    root = _adapter(kind).json_schema()
    schema = root
    for part in location:
        schema = schema["items"] if isinstance(part, int) else schema["properties"][part]
        schema = root["$defs"][schema["$ref"].split("/")[-1]] if "$ref" in schema else schema
    return list(schema["properties"])
