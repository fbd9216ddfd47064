"""A page about run folders of any domain."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from jaxcoevo.inputs import flatten
from jaxcoevo.report import counted
from jaxcoevo.report.curves import CURVES_METHOD, learning_curves
from jaxcoevo.report.page import Page, Section
from jaxcoevo.runs.storage.folder import Manifest
from jaxcoevo.runs.storage.merging import group_folders, merged_manifest, merged_table
from jaxcoevo.runs.storage.tables import METRICS


def runs_page(folders: Sequence[Path]) -> Page:
    """Return the page of the runs' learning curves and settings. One job's seeds are merged."""
    groups = {
        str(group[0]) + (f" and {len(group) - 1} more" if group[1:] else ""): group
        for group in group_folders(folders)
    }
    manifests = {name: merged_manifest(group) for name, group in groups.items()}
    runs = {name: merged_table([run / METRICS for run in group]) for name, group in groups.items()}
    shared = pd.concat(runs.values(), join="inner").columns
    shared = shared.drop(["generation", "seed", "non_finite_episodes"])
    shared = [name for name in shared if any(table[name].notna().any() for table in runs.values())]
    figure = learning_curves(runs, {name: name.replace("_", " ").capitalize() for name in shared})
    sizes = [
        f"{name}: {counted(table.seed.nunique(), 'seed')}, "
        f"{counted(table.generation.max() + 1, 'generation')}, "
        f"{counted(table.non_finite_episodes.sum(), 'non-finite episode')}."
        for name, table in runs.items()
    ]
    return Page(
        "Evolution runs",
        "How did each run do on its own training episodes? To test their champions against each "
        "other, use jaxcoevo compare.",
        " ".join(sizes),
        [],
        [
            Section("Learning curves", [CURVES_METHOD], figure=figure, name="learning"),
            settings_section(manifests),
        ],
    )


def settings_section(manifests: dict[str, Manifest]) -> Section:
    """A folded table of every setting, with a column for each named folder."""
    columns = {}
    for name, manifest in manifests.items():
        last = manifest.environments[-1] if manifest.environments else {}
        values = dict(flatten(manifest.config | {"environment": last}))
        columns[name] = {key: _shown(value) for key, value in values.items()}
    table = pd.DataFrame(columns).fillna("").reset_index(names="Setting")
    return Section("Settings", table=table, folded=True)


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
