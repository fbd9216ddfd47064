"""Folders that hold different seeds of one job, as a job array leaves them."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import flatten
from jaxcoevo.runs.storage.folder import UNFINISHED, Manifest, read_manifest
from jaxcoevo.runs.storage.tables import read_table

_SEED_KEYS = ("seeds", "first_seed")


def group_folders(folders: Sequence[Path]) -> list[list[Path]]:
    """Group the folders that differ only in their seeds, in order of seed. None may repeat one."""
    groups: dict[str, list[tuple[range, Path]]] = {}
    for folder in folders:
        manifest = read_manifest(folder)
        if (folder / UNFINISHED).exists():
            raise InputError(f"{folder}: is being extended; repeat that command to finish it")
        first, count = manifest.config["first_seed"], manifest.config["seeds"]
        job = json.dumps(_job(manifest), sort_keys=True)
        groups.setdefault(job, []).append((range(first, first + count), folder))
    for group in groups.values():
        group.sort(key=lambda part: part[0].start)
        for (seeds, folder), (later, other) in itertools.pairwise(group):
            if later.start in seeds:
                raise InputError(
                    f"{folder} and {other} both hold seed {later.start} of the same settings, "
                    "which would count twice; leave one out"
                )
    return [[folder for _, folder in group] for group in groups.values()]


def one_group(folders: Sequence[Path]) -> list[Path]:
    """Return the folders in order of seed, if they differ in nothing else."""
    first, *others = group_folders(folders)
    if others:
        ours, theirs = (_job(read_manifest(group[0])) for group in (first, others[0]))
        key = next(key for key in ours | theirs if ours.get(key) != theirs.get(key))
        raise InputError(
            f"{first[0]} and {others[0][0]} differ in {key} ({ours.get(key)!r:.40} and "
            f"{theirs.get(key)!r:.40}), so they cannot be merged; report them one at a time"
        )
    return first


def merged_manifest(group: Sequence[Path]) -> Manifest:
    manifests = [read_manifest(folder) for folder in group]
    seeds = sum(manifest.config["seeds"] for manifest in manifests)
    return manifests[0].model_copy(update={"config": manifests[0].config | {"seeds": seeds}})


def merged_table(paths: Sequence[Path]) -> pd.DataFrame:
    return pd.concat([read_table(path) for path in paths], ignore_index=True)


def _job(manifest: Manifest) -> Table:
    settings = {key: value for key, value in flatten(manifest.config) if key not in _SEED_KEYS}
    return {"kind": manifest.kind, "domain": manifest.domain} | settings
