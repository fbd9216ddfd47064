"""Read a foraging config file, and lay other settings over it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxcoevo.forage.arenas import PAPER_FIELDS, PLANS
from jaxcoevo.forage.checkpoint import SHIPPED
from jaxcoevo.forage.rules import as_table
from jaxcoevo.inputs import merge_changes, read_config_file, set_in
from jaxcoevo.paths import as_path


def read_config(path: str | Path | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a TOML file's settings under `overrides`, of which None means unset.

    Paths in the file are relative to it.
    """
    values = read_config_file(path)
    if path is not None:
        folder = as_path(path).parent

        def beside(name: Any) -> Any:
            if not isinstance(name, str) or name in PLANS or name in PAPER_FIELDS:
                return name
            file = folder / as_path(name)
            return str(file) if file.suffix or file.exists() else name

        if isinstance(start := values.get("from"), str) and (
            start not in SHIPPED or (folder / start).exists()
        ):
            values["from"] = str(folder / as_path(start))
        stages = values.get("curriculum")
        for table in [values, *(stages if isinstance(stages, list) else [])]:
            if isinstance(table, dict) and isinstance(table.get("arenas"), list):
                table["arenas"] = [beside(name) for name in table["arenas"]]
        if "test_arena" in values:
            values["test_arena"] = beside(values["test_arena"])
    given = set_in(overrides)
    for table in (values, given):
        if isinstance(table.get("algorithm"), str):
            table["algorithm"] = {"name": table["algorithm"]}
    return laid_over(values, given)


def laid_over(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge settings, in which a rule set's name stands for a table."""
    if "rules" in values and "rules" in changes:
        values, changes = ({**each, "rules": as_table(each["rules"])} for each in (values, changes))
    return merge_changes(values, changes)
