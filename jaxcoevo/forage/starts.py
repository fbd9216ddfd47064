"""Start poses from a CSV file."""

import csv
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxcoevo.errors import InputError
from jaxcoevo.forage.geometry import Pose
from jaxcoevo.forage.scene import Arena
from jaxcoevo.inputs import blame, read_text

COLUMNS = ("x_a", "y_a", "yaw_a", "x_b", "y_b", "yaw_b")
_MOST_YAW = 4 * math.pi


def load_starts(path: str | Path, arena: Arena) -> Pose:
    """Read the columns x_a, y_a, yaw_a, x_b, y_b and yaw_b, by name. Leaves are [rows, 2]."""
    with blame(path):
        lines, rows = _read_rows(read_text(Path(path)).splitlines())
        columns: Any = np.array(rows, np.float32).reshape(-1, 2, 3).transpose(2, 0, 1)
        x, y, yaw = columns
        faults = {
            "starts outside the walls (are the units metres?)": ~arena.floor.contains(x, y),
            "starts inside an obstacle": _in_obstacle(arena, x, y),
            "has a yaw of more than two turns (are the units radians?)": abs(yaw) > _MOST_YAW,
        }
        for fault, found in faults.items():
            if found.any():
                row, robot = np.argwhere(found)[0]
                raise InputError(f"line {lines[row]}: robot {'AB'[robot]} {fault}")
        return Pose(x, y, yaw)


def _in_obstacle(arena: Arena, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    # Where obstacles shift between episodes, only what they always cover is sure to be wrong.
    inside = [arena.obstacles.contains(x[:, [r]], y[:, [r]], -arena.jitter) for r in range(2)]
    return np.stack([found.any(axis=1) for found in inside], axis=1)


def _read_rows(lines: list[str]) -> tuple[list[int], list[list[float]]]:
    """Return the data's line numbers and values. Titles above the header and empty rows pass."""
    names = [set(re.findall(r"\w+", line.lower())) for line in lines[:100]]
    top = max(range(len(names)), key=lambda index: len(names[index] & set(COLUMNS)), default=0)
    separator = max(",;\t|", key=lines[top].count) if lines else ","
    reader = csv.reader(lines[top:], delimiter=separator, skipinitialspace=True)
    try:
        header = [name.strip().lower() for name in next(reader, [])]
        for name in COLUMNS:
            if header.count(name) != 1:
                fault = "appears twice" if name in header else "is missing"
                raise InputError(f"column {name} {fault}; the header needs {', '.join(COLUMNS)}")
        numbers, rows = [], []
        for cells in reader:
            if any(cell.strip() for cell in cells):
                numbers.append(top + reader.line_num)
                with blame(f"line {numbers[-1]}"):
                    rows.append(_read_row(header, cells))
    except csv.Error as error:
        raise InputError(f"line {top + reader.line_num}: {error}") from None
    if not rows:
        raise InputError("has no rows below its header")
    return numbers, rows


def _read_row(header: list[str], cells: list[str]) -> list[float]:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise InputError(f"has {len(cells)} cells under {len(header)} column names")
    by_name = dict(zip(header, cells, strict=False))
    return [_read_number(name, by_name.get(name, "")) for name in COLUMNS]


def _read_number(name: str, cell: str) -> float:
    try:
        # No pose reaches a thousand, so a comma within a cell is a decimal one.
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e30:
        raise InputError(f"{name} is {cell!r:.40}, not a finite number")
    return value
