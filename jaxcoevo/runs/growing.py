"""Folders of runs that may be extended, and the settings that any folder hands on."""

import contextlib
import json
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from jaxcoevo.errors import InputError
from jaxcoevo.runs.hardware import hosts
from jaxcoevo.runs.storage.folder import (
    UNFINISHED,
    Manifest,
    atomic_write,
    claim,
    disown,
    is_output,
    wanted_manifest,
    write_manifest,
)
from jaxcoevo.runs.storage.states import check_storable


def stored_manifest(folder: Path, domain: str, kind: str) -> Manifest | None:
    """Return what the last command on the leader's `folder` asked for, if it holds such a job."""
    text = ""
    if hosts.is_leader() and is_output(folder):
        stored = wanted_manifest(folder)
        text = stored.model_dump_json() if (stored.domain, stored.kind) == (domain, kind) else ""
    text = hosts.text_from_leader(text)
    return Manifest.model_validate_json(text) if text else None


@contextlib.contextmanager
def growing_folder(
    folder: Path,
    wanted: Manifest,
    growing: Collection[str],
    write_report: Callable[[], None],
    may_change: Collection[str] = (),
) -> Iterator[tuple[Manifest, bool]]:
    """Hold `folder` while its runs are made. Yield its manifest, and whether it is being extended.

    Each run guards its own settings, so the keys in `growing` may differ from those stored. The
    manifest changes only at the end, since until then it describes the finished tables. Then
    `write_report` is called, while the folder is still held.
    """
    check_storable(folder)
    with claim(folder, wanted, {*growing, *may_change}) as stored:
        marker = folder / UNFINISHED
        before = marker.read_bytes() if marker.exists() else None
        grew = before is not None or any(
            stored.config.get(k) != wanted.config.get(k) for k in growing
        )
        if grew:
            atomic_write(marker, json.dumps(wanted.config))
        try:
            yield stored, grew
        except InputError:  # a run refused, so the corrected command must not be
            if before is None:
                marker.unlink(missing_ok=True)
            else:
                atomic_write(marker, before)
            disown(folder)
            raise
        write_manifest(folder, wanted)
        marker.unlink(missing_ok=True)
        write_report()
