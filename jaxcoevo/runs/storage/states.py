"""The newest copies of a run's whole state, saved by Orbax, each checked when it is read."""

import contextlib
import errno
import logging
import os
import shutil
import zlib
from pathlib import Path

# Listing checkpoints needs neither, and both are slow to import.
lazy import jax
lazy import orbax.checkpoint as ocp

from jaxcoevo.aliases import PyTree
from jaxcoevo.errors import InputError
from jaxcoevo.runs.storage.folder import atomic_write

CHECKPOINTS_KEPT = 2

_ITEM = "default"
_CHECKSUM = "crc32.txt"  # format 1 has none
_SCRATCH = "partial"

_log = logging.getLogger(__name__)


class SavedStates:
    """A folder with a subfolder for each kept generation, which appears and goes by one rename."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def generations(self) -> list[int]:
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdecimal())

    @property
    def newest(self) -> int:
        return max(self.generations, default=0)

    def saved_at(self) -> dict[int, float]:
        """When each was saved, in seconds since the epoch. A running job may be removing one."""
        times = {}
        for generation in self.generations:
            with contextlib.suppress(FileNotFoundError):
                times[generation] = (self.folder / str(generation)).stat().st_mtime
        return times

    def save(self, generation: int, state: PyTree) -> None:
        state, scratch = jax.device_get(state), self.folder / _SCRATCH
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            _checkpointer().save(scratch.resolve() / _ITEM, args=ocp.args.PyTreeSave(state))
        except ValueError as error:  # how Orbax's storage layer reports the system's errors
            codes = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
            code = next((code for code in codes if os.strerror(code) in str(error)), errno.EIO)
            shutil.rmtree(scratch, ignore_errors=True)
            raise OSError(code, os.strerror(code), str(self.folder)) from error
        atomic_write(scratch / _CHECKSUM, _checksum(scratch / _ITEM))
        scratch.rename(self.folder / str(generation))
        for old in self.generations[:-CHECKPOINTS_KEPT]:
            shutil.rmtree((self.folder / str(old)).rename(scratch))

    def restore(self, blank: PyTree) -> PyTree:
        """Return the newest sound state, with the structure of `blank`, or None to start afresh.

        A damaged newest checkpoint is set aside. If the one before is damaged too, nothing changes.
        """
        *older, newest = self.generations
        if (state := self.read(newest, blank)) is not None:
            return state
        # With no checksum and nothing older, the fault may not be the file's, and all is at stake.
        doubtful = not older and not (self.folder / str(newest) / _CHECKSUM).exists()
        if doubtful or (older and (state := self.read(older[-1], blank)) is None):
            raise InputError(f"{self.folder}: its checkpoints are damaged, so it cannot go on")
        aside = self.folder / f"damaged_{newest}"
        shutil.rmtree(aside, ignore_errors=True)
        (self.folder / str(newest)).rename(aside)
        _log.warning("%s is damaged; going on from generation %d", aside, self.newest)
        return state

    @property
    def lost_one(self) -> bool:
        return any(self.folder.glob("damaged_*"))

    def read(self, generation: int, blank: PyTree) -> PyTree:
        """Return one generation's state, or None if it is damaged. Nothing is changed."""
        path = self.folder.resolve() / str(generation)
        checked = (path / _CHECKSUM).exists()
        if checked and (path / _CHECKSUM).read_bytes() != _checksum(path / _ITEM).encode():
            return None
        try:
            return _checkpointer().restore(path / _ITEM, args=ocp.args.PyTreeRestore(blank))
        except Exception as error:  # Orbax and its storage layer raise many kinds
            if checked:
                raise InputError(f"{path}: is sound, but cannot be read: {error!s:.200}") from error
            return None


def check_storable(folder: Path) -> None:
    """Refuse a path under which Orbax would write its arrays somewhere else, or fail to."""
    text = folder.resolve().as_posix()
    if "\\" in text or not text.isprintable():
        raise InputError(
            f"{text!r}: checkpoints cannot be kept under a backslash or an unprintable character; "
            "choose another folder"
        )


def _checksum(folder: Path) -> str:
    """The store has none of its own, and would read some damage as other numbers."""
    total = 0
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*")):
        # A file manager may leave files of its own, such as .DS_Store.
        if (path := folder / name).is_file() and (path.name[0] != "." or path.name == ".zarray"):
            total = zlib.crc32(path.read_bytes(), total)
    return f"{total:08x}"


def _checkpointer() -> ocp.Checkpointer:
    alone = ocp.options.MultiprocessingOptions(active_processes={0})  # no waiting for followers
    logging.getLogger("absl").addFilter(_is_not_about_ocdbt)
    # Orbax's default store, OCDBT, writes unreadable checkpoints under a path with [brackets].
    handler = ocp.PyTreeCheckpointHandler(use_ocdbt=False, multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _is_not_about_ocdbt(record: logging.LogRecord) -> bool:
    """At every save, Orbax warns that it has no OCDBT files to merge."""
    return "Skipping merge of OCDBT" not in str(record.msg)
