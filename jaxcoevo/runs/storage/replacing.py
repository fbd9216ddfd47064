"""Which existing files a command may replace: only those that jaxcoevo wrote."""

import hashlib
import json
import mmap
from collections.abc import Mapping
from pathlib import Path

from jaxcoevo.errors import InputError
from jaxcoevo.inputs import error_context, read_json
from jaxcoevo.report import SIGNATURE
from jaxcoevo.runs.storage.folder import (
    REPLAY,
    REPORT,
    START_FILE,
    atomic_write,
    is_output,
    read_manifest,
)

_INDEX = ".jaxcoevo.json"  # a table cannot hold a signature, so this has the digests of such files
_UNSIGNED_PAGE = b".summary { background: #f2f6fa; border-left: 4px solid #0072b2;"  # formats 1, 2


def check_replaceable(path: Path, header: bytes = SIGNATURE) -> None:
    """Refuse to write over a file that is not one of ours. A table is known by its `header`."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if not (
        _is_blank(path) or _is_folders_own(path) or _holds(path, header, SIGNATURE, _UNSIGNED_PAGE)
    ):
        raise _refusal(path)


def check_outside_run(path: Path) -> None:
    """Refuse to write a checkpoint where a run keeps its own."""
    folder = path.resolve().parent
    if (path.name == START_FILE and is_output(folder)) or (
        folder.name == "champions" and is_output(folder.parent)
    ):
        raise InputError(f"{path}: belongs to a run; name a file outside it")


def write_page_files(page: Path, html: str, folder: Path, files: Mapping[str, bytes]) -> None:
    """Write a page, and its `files` in `folder`. If any is in another's place, write none."""
    check_replaceable(page)
    with error_context(folder / _INDEX):
        index = read_json(folder / _INDEX) if (folder / _INDEX).exists() else {}
    unsigned = not _is_blank(page) and not _holds(page, SIGNATURE)  # it has no index
    for name, content in files.items():
        found = [] if _is_blank(path := folder / name) else [_digest(path.read_bytes())]
        if not (unsigned or _is_folders_own(page) or {*found} <= {*index.get(name, ())}):
            raise _refusal(path)
        index[name] = [*found, _digest(content)]  # a kill may leave either
    if files:
        atomic_write(folder / _INDEX, json.dumps(index))
    for name, content in files.items():
        atomic_write(folder / name, content)
    atomic_write(page, html)


def _is_blank(path: Path) -> bool:
    return not (path.exists() and path.stat().st_size)


def _is_folders_own(path: Path) -> bool:
    """A study, a sweep or an analysis keeps these names for itself."""
    folder = path.parent
    if path.name not in (REPORT, REPLAY) or not is_output(folder):
        return False
    manifest = read_manifest(folder)
    if path.name == REPORT:
        return manifest.kind != "run"
    return manifest.kind == "study" and "methods" in manifest.config  # it replays the best of them


def _holds(path: Path, *marks: bytes) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(mark) >= 0 for mark in marks)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _refusal(path: Path) -> InputError:
    return InputError(f"{path}: exists, and jaxcoevo did not write it; name a new file")
