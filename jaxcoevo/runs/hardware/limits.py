"""The cores and the memory that this process may use, under a container or a scheduler."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

lazy import psutil

# XLA keeps to 256-bit vectors unless told. A CPU that has no wider ones ignores this.
WIDE_VECTORS: dict[str, int] = {"xla_cpu_prefer_vector_width": 512}

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def core_count() -> int:
    """The cores that this process is bound to or, if that is fewer, its quota of CPU time."""
    quotas = [*_cgroup_values("", "cpu.max")]
    quotas += _cgroup_values("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([os.process_cpu_count() or 1, *(math.ceil(time / span) for time, span in quotas)])


def memory_limit() -> int:
    """The bytes that this machine has or, if that is less, that this process is allowed."""
    limits = [*_cgroup_values("", "memory.max"), *_cgroup_values("memory", "memory.limit_in_bytes")]
    return min(psutil.virtual_memory().total, *(each for (each,) in limits), _slurm_limit())


def _slurm_limit() -> int:
    """Slurm may enforce it by watching the job, with no control group."""
    per_node, per_cpu, cpus = (
        int(text) if (text := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return (per_node or per_cpu * cpus) * 2**20 or 2**63


def _cgroup_values(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each of this process' control groups that sets a limit.

    A limit may be on any ancestor of the group. Version 2 has one tree, whose controller is "".
    """
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            for folder in (_CGROUPS / controller / each for each in (own, *own.parents)):
                with contextlib.suppress(OSError):
                    words = " ".join((folder / name).read_text() for name in names).split()
                    if all(word.isdecimal() for word in words):  # "max" and -1 mean no limit
                        yield [int(word) for word in words]
