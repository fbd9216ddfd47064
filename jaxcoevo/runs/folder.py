"""Output folders: what made them, who may write to them, and how files appear in them."""

import contextlib
import json
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from jaxcoevo.errors import InputError
from jaxcoevo.inputs import Count, Index, Settings, blame, flatten, parse, read_json
from jaxcoevo.runs.locks import LOCK_FILES, only_writer
from jaxcoevo.runs.migrations import current_config

FORMAT = 3
FOUNDER = "founder.json"
REPORT = "report.html"
REPLAY = "replay.gif"
UNFINISHED = "unfinished"  # holds the config to which a study or a sweep is being extended
_MANIFEST = "manifest.json"
_PARTIAL = ".partial"
_NAMED_DIFFERENCES = 4


class Manifest(Settings):
    """What a folder holds."""

    format: Count = FORMAT
    kind: str  # "run", "study", "sweep" or "analysis"
    domain: str
    config: dict[str, Any]
    # Versions, device and tile, from each generation at which one of them changed.
    environments: list[dict[str, Any]] = []  # noqa: RUF012 (pydantic copies defaults)
    # The first seed of each group that was added to a run, and keeps checkpoints of its own.
    added_seeds: list[Index] = []  # noqa: RUF012
    # Settings that a later command takes over, but that need not match: as they were given.
    remembered: dict[str, Any] = {}  # noqa: RUF012


def check_format(data: Mapping[str, Any]) -> None:
    """Refuse what a later release wrote, before its unknown keys give a worse message."""
    if isinstance(found := data.get("format"), int) and found > FORMAT:
        raise InputError(f"format {found} is newer than this jaxcoevo reads ({FORMAT}); upgrade it")


def is_output(folder: Path) -> bool:
    return (folder / _MANIFEST).is_file()


def read_manifest(folder: Path) -> Manifest:
    """Return the manifest of an output folder."""
    if not is_output(folder):
        fault = f"not a run folder: it has no {_MANIFEST}" if folder.exists() else "no such folder"
        raise InputError(f"{folder}: {fault}")
    with blame(folder / _MANIFEST):
        data = read_json(folder / _MANIFEST)
        check_format(data)
        stored = parse(Manifest, data)
    return stored.model_copy(
        update={"config": current_config(stored.format, stored.kind, stored.domain, stored.config)}
    )


def disown(folder: Path) -> None:
    """Make a folder that holds no results new again."""
    if not any(map(is_output, folder.iterdir())):
        (folder / _MANIFEST).unlink()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    values = manifest.model_dump() | {"format": FORMAT}
    write_whole(folder / _MANIFEST, json.dumps(values, indent=2) + "\n")


def write_whole(path: Path, content: str | bytes) -> None:
    """Write a file so that a reader, or a crash, finds the old text or the new and never a part."""
    partial = path.with_name(path.name + _PARTIAL)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        write_through(partial, content, "wb")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_through(path: Path, content: str | bytes, mode: str) -> None:
    """Write to the disk itself, so that nothing written later outlives this in a power cut."""
    try:
        with path.open(mode) as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:  # a full disk names no file
        raise OSError(error.errno, error.strerror, str(path).removesuffix(_PARTIAL)) from None


def check_vacant(folder: Path) -> None:
    """Refuse a path that holds anything but an output folder."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, not a folder")
    if folder.exists() and not (folder / _MANIFEST).exists():
        others = {entry.name for entry in folder.iterdir()} - {*LOCK_FILES, _MANIFEST + _PARTIAL}
        if others:
            raise InputError(
                f"{folder}: holds other files, such as {min(others)}; choose a new folder"
            )


@contextlib.contextmanager
def claim(
    folder: Path,
    wanted: Manifest,
    may_change: Collection[str] = (),
    implied: Mapping[str, Any] | None = None,
) -> Iterator[Manifest]:
    """Be the only writer of `folder`, which is new, empty or holds this job; yield its manifest.

    The config's keys and sections in `may_change` may differ from those stored, and `implied` has
    the values of keys that were added after the folder was made.
    """
    check_vacant(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with only_writer(folder):
        if not (folder / _MANIFEST).exists():
            write_manifest(folder, wanted)
        stored = read_manifest(folder)
        with blame(folder):
            _check_same(stored, wanted, may_change, implied or {})
        yield stored


def sections_of(key: str) -> list[str]:
    """A dotted key, and then each table that holds it.

    >>> sections_of("rules.grid.stride")
    ['rules.grid.stride', 'rules.grid', 'rules']
    """
    return [key.rsplit(".", depth)[0] for depth in range(key.count(".") + 1)]


def _check_same(
    stored: Manifest, wanted: Manifest, may_change: Collection[str], implied: Mapping[str, Any]
) -> None:
    if (stored.domain, stored.kind) != (wanted.domain, wanted.kind):
        raise InputError(f"holds a {stored.domain} {stored.kind}; choose a new folder")
    was, now = dict([*flatten(implied), *flatten(stored.config)]), dict(flatten(wanted.config))
    keys = dict.fromkeys([*now, *(key for key in was if key.startswith("algorithm.params."))])
    changed = [
        key
        for key in keys
        if was.get(key) != now.get(key) and {*sections_of(key)}.isdisjoint(may_change)
    ]
    if "from" in changed and was.get("from"):
        raise InputError(
            f"started from other weights, kept in its {FOUNDER}; leave out --from and "
            "--swap-turns to resume it, or choose a new folder"
        )
    if changed:
        named = [f"{key} = {was.get(key)!r:.60}, not {now.get(key)!r:.60}" for key in changed]
        rest = len(named) - _NAMED_DIFFERENCES
        raise InputError(
            f"holds a {stored.kind} with {'; '.join(named[:_NAMED_DIFFERENCES])}"
            + f"; and {rest} more" * (rest > 0)
            + ". Leave out what differs to resume it, or choose a new folder"
        )
