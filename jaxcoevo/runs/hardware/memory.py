"""Refuse a job that cannot fit, before the system kills it."""

import jax

from jaxcoevo.aliases import PyTree
from jaxcoevo.errors import InputError
from jaxcoevo.runs.hardware.limits import memory_limit


def size_of(values: PyTree) -> int:
    """The bytes in a pytree of arrays, or of their shapes."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(values))


def require_memory(needed: float, remedy: str) -> None:
    """Raise unless `needed` bytes fit in what this process is allowed, and in its accelerator."""
    limits = [memory_limit()]
    if limit := (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit"):
        limits.append(limit)
    if needed > min(limits):
        raise InputError(
            f"this needs about {needed / 1e9:,.1f} GB of memory, and there are "
            f"{min(limits) / 1e9:,.1f}; {remedy}"
        )
