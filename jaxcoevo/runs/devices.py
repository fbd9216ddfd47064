"""Which hardware does the work."""

import os


def core_count() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_all_cores() -> None:
    """Give JAX one CPU device for each core that this process may use.

    XLA does not spread small operations over cores, so work is sharded over devices. Call this
    before JAX first computes anything. A device count that the user has set is kept.
    """
    import jax

    chosen = jax.config.jax_num_cpu_devices > 0  # type: ignore[attr-defined]
    if not chosen and "xla_force_host_platform_device_count" not in os.environ.get("XLA_FLAGS", ""):
        jax.config.update("jax_num_cpu_devices", core_count())


def describe_devices() -> str:
    """Return the local devices in words, such as "2 × cpu"."""
    import jax

    return f"{jax.local_device_count()} × {jax.local_devices()[0].device_kind}"
