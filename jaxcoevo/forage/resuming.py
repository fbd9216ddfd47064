"""A command on an existing folder takes every setting that it is not given from that folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxcoevo.errors import InputError
from jaxcoevo.forage.checkpoint import Checkpoint, digest, load_checkpoint, parse_checkpoint
from jaxcoevo.forage.config import Plan, plan_run
from jaxcoevo.forage.config_files import laid_over
from jaxcoevo.forage.controller import swap_turns
from jaxcoevo.forage.rules import changes_in
from jaxcoevo.inputs import blame, merge_changes, read_text
from jaxcoevo.paths import as_path
from jaxcoevo.runs import hosts
from jaxcoevo.runs.folder import FOUNDER, Manifest
from jaxcoevo.runs.settings import GASettings


def plan_in(folder: Path, stored: Manifest | None, given: Mapping[str, Any]) -> Plan:
    """Plan a run with the `given` settings and, if `folder` holds one, the rest of its `stored`."""
    if stored is None:
        return plan_run(given)
    with blame(folder):
        values = over_stored(stored.config, stored.remembered, given)
    return plan_run(with_founder(folder / FOUNDER, values), is_new=False)


def over_stored(
    config: Mapping[str, Any], remembered: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Lay `given` over the settings that a run has recorded, or that a sweep's runs share."""
    for key in objects_of(config):
        if isinstance(given.get(key), str | Mapping | None):
            name = config.get("own", {}).get(key, "of your own").partition(" ")[0]
            raise InputError(f"was made with the {key} {name}; in Python, pass it again as {key}=")
    values = {key: value for key, value in config.items() if key not in ("from", "own", "sources")}
    values["rules"] = changes_in(config["rules"], config["world"])
    # A sweep may gain populations, whose counts should then follow from their own sizes.
    if "population" in config:
        ga, usual = config.get("ga", {}), GASettings().params(config["population"])
        counts = [key for key in ("elites", "parents") if ga.get(key) == getattr(usual, key)]
        values["ga"] = {key: value for key, value in ga.items() if key not in counts}
    return laid_over(merge_changes(values, remembered), given)


def objects_of(config: Mapping[str, Any]) -> list[str]:
    """The keys for which a run was given objects that no file holds, arenas aside."""
    has_algorithm = "." in config.get("algorithm", {}).get("name", "")
    return [*config.get("own", {}), *["algorithm"] * has_algorithm]


def with_founder(file: Path | None, values: Mapping[str, Any]) -> dict[str, Any]:
    """Start from the pair in the leader's `file`, unless `values` name another.

    A run folder names that pair if any of its seeds' champions is it, since which is fittest may
    have changed. The file already has its turns swapped, if they were.
    """
    found = hosts.is_leader() and file is not None and file.exists()
    with blame(file):
        if not (text := hosts.text_from_leader(read_text(file) if found and file else "")):
            return dict(values)
        founder = parse_checkpoint(text)
    if (start := values.get("from")) is not None and not _leads_to(founder, start, values):
        return dict(values)
    return {**values, "from": founder} | ({} if start is None else {"swap_turns": False})


def _leads_to(founder: Checkpoint, start: Any, values: Mapping[str, Any]) -> bool:
    if not isinstance(start, str | Path):
        return False
    try:
        pair = load_checkpoint(start, founder.origin.seed if as_path(start).is_dir() else None).pair
        swapped = values.get("swap_turns")
        if not swapped and digest([pair]) == digest([founder.pair]):
            return True
        return swapped is not False and digest([swap_turns(pair)]) == digest([founder.pair])
    except InputError:  # planning with it will say why
        return False
