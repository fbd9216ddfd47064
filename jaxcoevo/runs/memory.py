"""Refuse a job that cannot fit, before the system kills it."""

from pathlib import Path
from typing import Any

import jax
import psutil

from jaxcoevo.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def size_of(values: Any) -> int:
    """The bytes in a pytree of arrays, or of their shapes."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(values))


def require_memory(needed: float, remedy: str) -> None:
    """Raise unless `needed` bytes fit in this machine, its container and its accelerator."""
    limits = [psutil.virtual_memory().total]
    if _CONTAINER_LIMIT.exists() and (text := _CONTAINER_LIMIT.read_text().strip()).isdecimal():
        limits.append(int(text))
    if limit := (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit"):
        limits.append(limit)
    if needed > min(limits):
        raise InputError(
            f"this needs about {needed / 1e9:,.0f} GB of memory, and there are "
            f"{min(limits) / 1e9:,.0f}; {remedy}"
        )
