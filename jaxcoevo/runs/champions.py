"""Champions' files: JSON that names its domain."""

import json
from collections.abc import Callable
from pathlib import Path

from jaxcoevo.aliases import Table
from jaxcoevo.domains import DEFAULT_DOMAIN
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import error_context, parse_json, read_json, set_in
from jaxcoevo.paths import as_path
from jaxcoevo.runs.picking import Pick, Which, pick_champion
from jaxcoevo.runs.storage.folder import FORMAT, check_format, is_output, read_manifest
from jaxcoevo.runs.storage.tables import champion_path


def champion_text(domain: str, **values: object) -> str:
    return json.dumps({"format": FORMAT, "domain": domain, **values}, indent=1) + "\n"


def champion_values(path: Path, domain: str, seed: int | None) -> tuple[Table, Pick | None]:
    """Read a champion's file or, of a run folder, the champion of `seed` or else the fittest."""
    if not path.is_dir():
        with error_context(path):
            return read_json(path), None
    check_run(path, domain)
    pick = pick_champion(path, seed)
    with error_context(champion_path(path, pick.seed)):
        return parse_json(pick.text), pick


def check_run(folder: Path, domain: str) -> None:
    if (manifest := read_manifest(folder)).kind != "run":
        example = min(filter(is_output, folder.iterdir()), default=folder / "RUN")
        raise InputError(f"{folder}: is a {manifest.kind}; name one of its runs, such as {example}")
    if manifest.domain != domain:
        raise InputError(f"{folder}: is a {manifest.domain} run, and this needs a {domain} one")


def check_file_choice(path: str | Path, which: Which) -> None:
    if which.generation or which.best:
        raise InputError(f"{path}: is not a run folder, so it has no generation or best to choose")


def member_name(seed: int | None, generation: int | None, rank: int | None) -> str:
    """Its file's, among several that are exported."""
    parts = set_in({"seed": seed, "generation": generation, "rank": rank})
    return ("_".join(f"{key}_{value}" for key, value in parts.items()) or "champion") + ".json"


def read_champion[T](
    path: str | Path, domain: str, seed: int | None, build: Callable[[Table], T]
) -> T:
    """Give `build` the values of a champion, and name its file or run in what that refuses."""
    values, pick = champion_values(path := as_path(path), domain, seed)
    with error_context(path):
        if seed is not None and pick is None:
            raise InputError(f"is one champion's file, so it has no seed {seed} to choose")
        return build(file_values(values, domain))


def file_values(values: Table, domain: str) -> Table:
    """Return what `champion_text` was given."""
    check_format(values)
    if (found := values.get("domain")) != domain:
        raise InputError(f"not a {domain} champion: its domain is {found!r:.40}")
    return {key: value for key, value in values.items() if key not in ("format", "domain")}


def domain_of(path: str | Path) -> str:
    """The domain of a folder or a champion's file."""
    if is_output(path := as_path(path)):
        return read_manifest(path).domain
    with error_context(path):
        return read_json(path).get("domain", DEFAULT_DOMAIN) if path.is_file() else DEFAULT_DOMAIN
