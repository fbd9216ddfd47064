"""The CSV tables of an output folder."""

import io
from pathlib import Path
from typing import Any

lazy import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.errors import InputError
from jaxcoevo.runs.storage.folder import atomic_write, write_through

METRICS = "metrics.csv"
CHAMPIONS = "champions.csv"

# Seven digits are about what a 32-bit float holds, and rewriting them changes nothing.
_STYLE: Table = {"index": False, "float_format": "%.7g", "lineterminator": "\n"}


def table_text(table: pd.DataFrame) -> str:
    return table.to_csv(**_STYLE)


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
        table = pd.read_csv(io.BytesIO(data[:whole_rows]), **options)
    except FileNotFoundError:
        raise InputError(f"{path}: not written yet; repeat the command to finish it") from None
    except ValueError as error:
        raise InputError(f"{path}: damaged: {' '.join(str(error).split())}") from None
    if "seed" not in table or table.empty:
        raise InputError(f"{path}: damaged: it is not the comma-separated table that was written")
    return table


def champion_path(folder: Path, seed: int) -> Path:
    return folder / "champions" / f"seed_{seed}.json"
