"""Read named columns of numbers from a CSV file, as people really save one."""

import csv
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from jaxcoevo.errors import InputError
from jaxcoevo.inputs import error_context, read_text


def read_columns(
    path: Path, columns: Sequence[str], whole: bool = False
) -> tuple[list[int], list[list[float]]]:
    """Return the data's line numbers and values. Titles above the header and empty rows pass."""
    lines = read_text(path).splitlines()
    names = [set(re.findall(r"\w+", line.lower())) for line in lines[:100]]
    top = max(range(len(names)), key=lambda index: len(names[index] & set(columns)), default=0)
    separator = max(",;\t|", key=lines[top].count) if lines else ","
    reader = csv.reader(lines[top:], delimiter=separator, skipinitialspace=True)
    try:
        header = [name.strip().lower() for name in next(reader, [])]
        for name in columns:
            if header.count(name) != 1:
                fault = "appears twice" if name in header else "is missing"
                raise InputError(
                    f"column {name} {fault}; the header needs {', '.join(columns)}, and line "
                    f"{top + 1} has {', '.join(header) or 'nothing'!r:.120}"
                )
        numbers, rows = [], []
        for cells in reader:
            if any(cell.strip() for cell in cells):
                numbers.append(top + reader.line_num)
                with error_context(f"line {numbers[-1]}"):
                    rows.append(
                        _read_row(columns, header, cells, _read_whole if whole else _read_number)
                    )
    except csv.Error as error:
        raise InputError(f"line {top + reader.line_num}: {error}") from None
    if not rows:
        raise InputError("has no rows below its header")
    return numbers, rows


def _read_row(
    columns: Sequence[str], header: list[str], cells: list[str], read: Callable[[str, str], float]
) -> list[float]:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise InputError(f"has {len(cells)} cells under {len(header)} column names")
    by_name = dict(zip(header, cells, strict=False))
    return [read(name, by_name.get(name, "")) for name in columns]


def _read_number(name: str, cell: str) -> float:
    try:
        # No pose reaches a thousand, so a comma within a cell is a decimal one.
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e30:
        raise InputError(f"{name} is {cell!r:.40}, not a finite number")
    return value


def _read_whole(name: str, cell: str) -> float:
    # "4,000" and "4.000" are refused, since each means 4 in one country and 4000 in another.
    if not re.fullmatch(r"\s*[-−]?\d{1,9}([.,]0{1,2})?\s*", cell):
        raise InputError(f"{name} is {cell!r:.40}, not a whole number in plain digits")
    return _read_number(name, cell)
