"""Output folders: what made them, who may write to them, and how files appear in them."""

import contextlib
import json
import operator
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from jaxcoevo.errors import InputError
from jaxcoevo.inputs import Count, Index, Settings, are_alike, blame, parse, read_json
from jaxcoevo.runs.migrations import current_config

FORMAT = 2
FOUNDER = "founder.json"
REPORT = "report.html"
REPLAY = "replay.gif"
UNFINISHED = "unfinished"  # marks a study of which only some runs may have been extended
_MANIFEST = "manifest.json"
_LOCK = ".lock"
_PARTIAL = ".partial"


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
        update={"config": current_config(stored.format, stored.kind, stored.config)}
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
        others = {entry.name for entry in folder.iterdir()} - {_LOCK, _MANIFEST + _PARTIAL}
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

    The config's keys in `may_change` may differ from those stored, and `implied` has the values of
    keys that were added after the folder was made. The lock dies with the process.
    """
    check_vacant(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK, blocking=False).acquire()
    except filelock.Timeout:
        raise InputError(f"{folder}: another process is writing to it") from None
    with lock:
        if not (folder / _MANIFEST).exists():
            write_manifest(folder, wanted)
        stored = read_manifest(folder)
        with blame(folder):
            _check_same(stored, wanted, may_change, implied or {})
        yield stored


def _check_same(
    stored: Manifest, wanted: Manifest, may_change: Collection[str], implied: Mapping[str, Any]
) -> None:
    if (stored.domain, stored.kind) != (wanted.domain, wanted.kind):
        raise InputError(f"holds a {stored.domain} {stored.kind}; choose a new folder")
    was, now = dict([*flatten(implied), *flatten(stored.config)]), dict(flatten(wanted.config))
    for key in [*now, *(key for key in was if key.startswith(("algorithm.params.", "own.")))]:
        is_same = are_alike if key.startswith("own.") else operator.eq
        if key not in may_change and not is_same(was.get(key), now.get(key)):
            if key == "from" and was.get(key):
                raise InputError(
                    f"started from other weights, kept in its {FOUNDER}; name that file with "
                    "--from, and no --swap-turns, to resume it, or choose a new folder"
                )
            if key.startswith("own."):
                raise InputError(
                    f"was made with the {key[4:]} {was.get(key) or 'that ships'}, not "
                    f"{now.get(key) or 'the one that ships'}; pass the same to resume it"
                )
            raise InputError(
                f"holds a {stored.kind} with {key} = {was.get(key)!r:.60}, not "
                f"{now.get(key)!r:.60}; repeat its settings to resume it, or choose a new folder"
            )


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the values in nested tables, under dotted keys."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
