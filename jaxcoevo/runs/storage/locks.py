"""One writer for each output folder, by a lock that a killed job does not keep."""

import contextlib
import errno
import os
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from jaxcoevo.errors import InputError

LOCK_FILES = _LOCK, _LEASE = ".lock", ".lease"
LEASE_SECONDS = 30.0

_GLANCE = 0.2  # seconds; far longer than `has_writer` holds the lock
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextlib.contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, or refuse if a living process does."""
    try:
        lock = _acquire(folder)
    except filelock.Timeout:
        raise InputError(f"{folder}: another process is writing to it") from None
    with lock:
        yield


def has_writer(folder: Path) -> bool:
    """Whether a living process holds the folder. Nothing is written."""
    with contextlib.suppress(FileNotFoundError):
        return time.time() - (folder / _LEASE).stat().st_mtime < LEASE_SECONDS
    try:
        # NFS gives this lock only on a file that is open for writing.
        with (folder / _LOCK).open("r+b" if os.access(folder / _LOCK, os.W_OK) else "rb") as file:
            return not filelock.lock_descriptor(file.fileno(), blocking=False)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EBADF, *_NO_FLOCK):
            raise
    return False


def _acquire(folder: Path) -> filelock.AcquireReturnProxy:
    try:
        return filelock.FileLock(folder / _LOCK, _GLANCE, fallback_to_soft=False).acquire()
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
    # Many cluster file systems have no flock. A plain marker would outlive a job that is killed on
    # another host, so the holder renews a lease, and a newcomer waits to see whether it does.
    lease = filelock.SoftFileLease(
        folder / _LEASE, lease_duration=LEASE_SECONDS, heartbeat_interval=LEASE_SECONDS / 10
    )
    return lease.acquire(timeout=1.2 * LEASE_SECONDS)
