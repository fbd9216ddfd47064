"""Read a table of numbers from JSON values, and name the cell that is at fault."""

import json
from collections.abc import Iterator

import numpy as np

from jaxcoevo.errors import InputError

LARGEST_FLOAT = float(np.finfo(np.float32).max)


def read_numbers(values: object, place: str) -> np.ndarray:
    if values is None:
        raise InputError(f"{place} is missing")
    for cell, value in _cells(values, place):
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise InputError(f"{cell} is {json.dumps(value):.40}, not a number")
        if not abs(value) <= LARGEST_FLOAT:
            raise InputError(f"{cell} is {value!s:.40}, not a finite 32-bit number")
    try:
        return np.asarray(values, np.float32)
    except ValueError:
        raise InputError(f"{place} is not a table of numbers with rows of one length") from None


def _cells(values: object, place: str) -> Iterator[tuple[str, object]]:
    """Yield the cells that may be at fault, each with its place, such as `w_out[3][1]`."""
    if not isinstance(values, list):
        yield place, values
    elif not all(type(value) is float and abs(value) <= LARGEST_FLOAT for value in values):
        for index, value in enumerate(values):
            yield from _cells(value, f"{place}[{index}]")
