"""Any output folder's tables, as pandas frames."""

import re
from pathlib import Path

import pandas as pd

from jaxcoevo.inputs import flatten
from jaxcoevo.paths import as_path
from jaxcoevo.runs.storage.folder import is_output, read_manifest
from jaxcoevo.runs.storage.tables import read_table


def load_results(*folders: str | Path) -> dict[str, pd.DataFrame]:
    """Return every table of these runs, sweeps, studies or analyses, by its file's name.

    Tables of one name are stacked, those of the runs inside a folder included, and a first column,
    `run`, says where each row is from. `settings` has a row for each folder.
    """
    found: dict[str, list[pd.DataFrame]] = {"settings": []}
    for top in map(as_path, folders):
        read_manifest(top)
        for folder in [top, *filter(is_output, sorted(top.iterdir()))]:
            tables = {path.stem: read_table(path) for path in _own_tables(folder)}
            tables["settings"] = pd.DataFrame([dict(flatten(read_manifest(folder).config))])
            for name, table in tables.items():
                table.insert(0, "run", str(folder))
                found.setdefault(name, []).append(table)
    return {name: pd.concat(parts, ignore_index=True) for name, parts in found.items() if parts}


def _own_tables(folder: Path) -> list[Path]:
    """Ours have a column `seed`, and no `run`. A file that a user put beside them may differ."""

    def has_seeds(path: Path) -> bool:
        with path.open("rb") as file:
            return b"seed" in (header := file.readline()) and not re.match(b'"?run"?,', header)

    return [path for path in sorted(folder.glob("*.csv")) if has_seeds(path)]
