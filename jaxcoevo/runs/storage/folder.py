"""Output folders: what made them, who may write to them, and how files appear in them."""

import contextlib
import json
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from jaxcoevo.aliases import Table, Values
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import (
    Count,
    Index,
    Settings,
    error_context,
    flatten,
    parse,
    read_json,
    sections_of,
)
from jaxcoevo.migrations import current_manifest
from jaxcoevo.runs.storage.locks import LOCK_FILES, only_writer

FORMAT = 3
START_FILE = "founder.json"  # the genome that a run was started from
REPORT = "report.html"
REPLAY = "replay.gif"
UNFINISHED = "unfinished"  # holds the config to which a study or a sweep is being extended
MANIFEST = "manifest.json"
_PARTIAL = ".partial"
_NAMED_DIFFERENCES = 4


class Manifest(Settings):
    """What a folder holds."""

    format: Count = FORMAT
    kind: str  # "run", "study", "sweep" or "analysis"
    domain: str
    config: Table
    # Versions, device and tile, from each generation at which one of them changed.
    environments: list[Table] = []  # noqa: RUF012 (pydantic copies defaults)
    # The first seed of each group that was added to a run, and keeps checkpoints of its own.
    added_seeds: list[Index] = []  # noqa: RUF012
    # Settings that a later command takes over, but that need not match: as they were given.
    remembered: Table = {}  # noqa: RUF012


def check_format(data: Values) -> None:
    """Refuse what a later release wrote, before its unknown keys give a worse message."""
    if isinstance(found := data.get("format"), int) and found > FORMAT:
        raise InputError(f"format {found} is newer than this jaxcoevo reads ({FORMAT}); upgrade it")


def is_output(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_manifest(folder: Path) -> Manifest:
    """Return the manifest of an output folder."""
    if not is_output(folder):
        fault = f"not a run folder: it has no {MANIFEST}" if folder.exists() else "no such folder"
        raise InputError(f"{folder}: {fault}")
    with error_context(folder / MANIFEST):
        data = read_json(folder / MANIFEST)
        check_format(data)
        stored = parse(Manifest, data)
    return Manifest(**current_manifest(vars(stored)))


def wanted_manifest(folder: Path) -> Manifest:
    """`read_manifest`, with the config to which the folder is being extended, if it is."""
    stored, marker = read_manifest(folder), folder / UNFINISHED
    if not (marker.exists() and marker.stat().st_size):
        return stored
    with error_context(marker):
        return stored.model_copy(update={"config": read_json(marker)})


def disown(folder: Path) -> None:
    """Make a folder that holds no results new again."""
    if not any(map(is_output, folder.iterdir())):
        (folder / MANIFEST).unlink()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    values = manifest.model_dump() | {"format": FORMAT}
    atomic_write(folder / MANIFEST, json.dumps(values, indent=2) + "\n")


def atomic_write(path: Path, content: str | bytes) -> None:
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
    if folder.exists() and not (folder / MANIFEST).exists():
        others = {entry.name for entry in folder.iterdir()} - {*LOCK_FILES, MANIFEST + _PARTIAL}
        if others:
            raise InputError(
                f"{folder}: holds other files, such as {min(others)}; choose a new folder"
            )


@contextlib.contextmanager
def claim(
    folder: Path,
    wanted: Manifest,
    may_change: Collection[str] = (),
) -> Iterator[Manifest]:
    """Be the only writer of `folder`, which is new, empty or holds this job; yield its manifest.

    The config's keys and sections in `may_change` may differ from those stored.
    """
    check_vacant(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with only_writer(folder):
        if not (folder / MANIFEST).exists():
            write_manifest(folder, wanted)
        stored = read_manifest(folder)
        with error_context(folder):
            _check_same(stored, wanted, may_change)
        yield stored


def _check_same(stored: Manifest, wanted: Manifest, may_change: Collection[str]) -> None:
    if (stored.domain, stored.kind) != (wanted.domain, wanted.kind):
        raise InputError(f"holds a {stored.domain} {stored.kind}; choose a new folder")
    was, now = dict(flatten(stored.config)), dict(flatten(wanted.config))
    keys = dict.fromkeys([*now, *(key for key in was if key.startswith("algorithm.params."))])
    changed = [
        key
        for key in keys
        if was.get(key) != now.get(key) and {*sections_of(key)}.isdisjoint(may_change)
    ]
    if changed:
        named = [f"{key} = {was.get(key)!r:.60}, not {now.get(key)!r:.60}" for key in changed]
        rest = len(named) - _NAMED_DIFFERENCES
        raise InputError(
            f"holds a {stored.kind} with {'; '.join(named[:_NAMED_DIFFERENCES])}"
            + f"; and {rest} more" * (rest > 0)
            + ". Leave out what differs to resume it, or choose a new folder"
        )
