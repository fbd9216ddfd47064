"""JAX's cache of compiled programs."""

import contextlib
import os
from pathlib import Path

import jax
import platformdirs
from jax._src import compilation_cache

_CACHE_BYTES = 2**30
_CHECKED = ".checked"  # entries that are older than this file are known to be whole


def use_cache() -> None:
    """Keep compiled programs in the user's cache folder, unless JAX has been given another."""
    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("jaxcoevo"))
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    with contextlib.suppress(OSError):  # it may be read-only, or not a local folder
        drop_torn_entries(Path(jax.config.jax_compilation_cache_dir))


def drop_torn_entries(folder: Path) -> None:
    """Delete what an interrupted write has left, so that it is compiled and stored again.

    JAX writes an entry in place, and never replaces one that it cannot read.
    """
    marker = folder / _CHECKED
    checked = newest = marker.stat().st_mtime_ns if marker.exists() else 0
    for entry in folder.glob("*-cache"):
        if (written := entry.stat().st_mtime_ns) > checked:
            newest = max(newest, written)
            if not _is_whole(entry.read_bytes()):
                entry.unlink(missing_ok=True)
    if newest > checked:
        marker.touch()
        os.utime(marker, ns=(newest, newest))


def _is_whole(entry: bytes) -> bool:
    decompress = compilation_cache.decompress_executable
    try:
        return bool(decompress(entry))
    except Exception:  # that of whichever library JAX found
        return False
