"""The CSV tables of an output folder."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

lazy import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.errors import InputError
from jaxcoevo.runs.storage.folder import atomic_write, write_through

METRICS = "metrics.csv"
CHAMPIONS = "champions.csv"

_NOT_OURS = "it is not the comma-separated table that was written"
# Seven digits are about what a 32-bit float holds, and rewriting them changes nothing.
_STYLE: Table = {"index": False, "float_format": "%.7g", "lineterminator": "\n"}
# What a spreadsheet would run, and what would be mistaken for that once it has been marked as text.
_FORMULA = re.compile(r"(?![-+]?(\d+\.?\d*(e[-+]?\d+)?|inf)$)'*[=+\-@\t\r]")


def as_text[T](cell: T) -> T | str:
    """Put an apostrophe before a word that a spreadsheet would take for a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _as_typed[T](cell: T) -> T | str:
    return (
        cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _FORMULA.match(cell[1:]) else cell
    )


def _with_words(table: pd.DataFrame, change: Callable[[object], object]) -> pd.DataFrame:
    table = table.rename(columns=change)
    for name in table.select_dtypes(["object", "string"]):
        if changed := {
            word: change(word) for word in table[name].unique() if change(word) is not word
        }:
            table[name] = table[name].replace(changed)
    return table


def table_text(table: pd.DataFrame) -> str:
    return _with_words(table, as_text).to_csv(**_STYLE)


def parse_table(data: bytes, **options: Any) -> pd.DataFrame:
    """The inverse of `table_text`. `options` are pandas'."""
    return _with_words(pd.read_csv(io.BytesIO(data), **options), _as_typed)


def write_table(path: Path, table: pd.DataFrame) -> None:
    atomic_write(path, table_text(table))


def append_rows(path: Path, rows: pd.DataFrame) -> None:
    """Add rows that have the file's columns. A crash may leave a part of the last one."""
    write_through(path, rows.to_csv(header=False, **_STYLE), "ab")


def read_table(path: Path, **options: Any) -> pd.DataFrame:
    """Read a table that a run or a study wrote. `options` are pandas'."""
    try:
        data = path.read_bytes()
        whole_rows = data.rfind(b"\n") + 1 if path.name == METRICS else None
        table = parse_table(data[:whole_rows], **options)
    except FileNotFoundError:
        raise InputError(f"{path}: not written yet; repeat the command to finish it") from None
    except ValueError as error:
        raise InputError(f"{path}: damaged: {' '.join(str(error).split())}") from None
    if "seed" not in table or table.empty:
        raise InputError(f"{path}: damaged: {_NOT_OURS}")
    return table


def champion_path(folder: Path, seed: int) -> Path:
    return folder / "champions" / f"seed_{seed}.json"


def written_champions(folder: Path) -> dict[int, int]:
    """For each seed whose champion is in a file, that champion's generation. It needs no pandas."""
    if not (path := folder / CHAMPIONS).exists():
        return {}
    try:
        rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
        found = {int(row["seed"]): int(row["generation"]) for row in rows}
    except KeyError, TypeError, ValueError, csv.Error:
        raise InputError(f"{path}: damaged: {_NOT_OURS}") from None
    return {seed: at for seed, at in found.items() if champion_path(folder, seed).exists()}
