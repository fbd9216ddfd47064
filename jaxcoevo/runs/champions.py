"""The champion files of the companion experiments: JSON that names its domain."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxcoevo.errors import InputError
from jaxcoevo.inputs import blame, read_json
from jaxcoevo.runs.folder import FORMAT, check_format, is_output, read_manifest
lazy from jaxcoevo.runs.tables import find_champion  # pandas is slow to import


def champion_text(domain: str, **values: Any) -> str:
    return json.dumps({"format": FORMAT, "domain": domain, **values}, indent=1) + "\n"


def champion_file(path: Path, domain: str, seed: int | None) -> Path:
    """Return a file as it is or, of a run folder, the champion of `seed` or else the fittest."""
    if not path.is_dir():
        return path
    if (manifest := read_manifest(path)).kind != "run":
        example = min(filter(is_output, path.iterdir()), default=path / "RUN")
        raise InputError(f"{path}: is a {manifest.kind}; name one of its runs, such as {example}")
    if manifest.domain != domain:
        raise InputError(f"{path}: is a {manifest.domain} run, and this needs a {domain} one")
    return find_champion(path, seed)


def read_champion[T](
    path: str | Path, domain: str, seed: int | None, build: Callable[[dict[str, Any]], T]
) -> T:
    """Give `build` the values in a champion's file, and blame that file for what it refuses."""
    with blame(path := champion_file(Path(path), domain, seed)):
        check_format(values := read_json(path))
        if (found := values.pop("domain", None)) != domain:
            raise InputError(f"not a {domain} champion: its domain is {found!r:.40}")
        values.pop("format", None)
        return build(values)


def domain_of(path: str | Path) -> Any:
    """The domain of a folder or a champion's file. The authors' checkpoints name none."""
    if is_output(path := Path(path)):
        return read_manifest(path).domain
    with blame(path):
        return read_json(path).get("domain", "forage") if path.is_file() else "forage"
