"""The runs that a folder holds, and names for them. JAX is not imported."""

import itertools
from collections.abc import Mapping
from pathlib import Path

from jaxcoevo.errors import InputError
from jaxcoevo.paths import as_path
from jaxcoevo.runs.settings.grids import point_name
from jaxcoevo.runs.storage.cohorts import cohorts_of
from jaxcoevo.runs.storage.folder import is_output, read_manifest, wanted_manifest
from jaxcoevo.runs.storage.tables import CHAMPIONS

type Source = str | Path


def planned_runs(folder: Path) -> list[Path]:
    """Those that a sweep or a study has made or will make, in their order."""
    manifest = wanted_manifest(folder)
    config, names = manifest.config, []
    if manifest.kind == "sweep":
        points = itertools.product(*config["values"])
        names = [point_name(dict(zip(config["varied"], each, strict=True))) for each in points]
    elif manifest.kind == "study":
        names = [*manifest.remembered.get("runs", ()), *config.get("methods", ())]
    found = sorted(path.name for path in folder.iterdir() if is_output(path))
    # The names are from a file, so none may lead out of the folder.
    return [folder / name for name in dict.fromkeys([*names, *found]) if Path(name).name == name]


def runs_of(source: Source) -> dict[str, Source]:
    """A sweep's or a study's runs that have champions, by name. Anything else stands for itself."""
    folder = as_path(source)
    if not is_output(folder) or (manifest := read_manifest(folder)).kind == "run":
        return {str(source): source}
    runs: dict[str, Source] = {}
    for run in filter(is_output, planned_runs(folder)):
        its = read_manifest(run)
        # A study may also hold a run of other seeds, which made opponents for its own.
        if its.config["first_seed"] == manifest.config["first_seed"]:
            has_saved = any(each.states.newest for each in cohorts_of(run, its))
            runs |= {str(run): run} if has_saved or (run / CHAMPIONS).exists() else {}
    if not runs:
        raise InputError(f"{folder}: this {manifest.kind} holds no run that has saved a generation")
    return runs


def shortened[T](by_path: Mapping[str, T]) -> dict[str, T]:
    """Name each by as few of its path's last parts as tell all of them apart."""
    parts = [Path(path).parts for path in by_path]
    for kept in range(1, max(map(len, parts), default=0) + 1):
        if len({*(names := ["/".join(each[-kept:]) or "." for each in parts])}) == len(parts):
            return dict(zip(names, by_path.values(), strict=True))
    return dict(by_path)
