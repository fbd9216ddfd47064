"""Which hardware does the work. JAX is imported lazily, so that `--help` is quick."""

import os

lazy import jax

from jaxcoevo.errors import InputError
from jaxcoevo.runs.hardware.limits import WIDE_VECTORS, core_count
lazy from jaxcoevo.runs.hardware.cache import use_cache
lazy from jaxcoevo.runs.hardware.hosts import join_job

DEVICES = ("cpu", "gpu", "tpu")


def setup(device: str | None = None, *, cache: bool = True, distributed: bool = False) -> str:
    """Turn on all cores and the compilation cache, as the commands do; return the devices in words.

    Call this before JAX first computes anything. `device` is "cpu", "gpu" or "tpu", and it is an
    error if JAX cannot see one. With `distributed`, this process joins the others of its job.
    """
    if device not in (None, *DEVICES):
        raise InputError(f"unknown device {device!r}; choose from {', '.join(DEVICES)}")
    try:
        use_all_cores()
    except RuntimeError:
        raise InputError("JAX has already started: call jaxcoevo.setup() before using it") from None
    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")
    for name, value in WIDE_VECTORS.items():  # for the user's own `jit`
        if name not in (flags := os.environ.get("XLA_FLAGS", "")):
            os.environ["XLA_FLAGS"] = f"{flags} --{name}={value}".strip()
    if cache:
        use_cache()
    if distributed:
        join_job()
    _require(device)
    return describe_devices()


def use_all_cores() -> None:
    """Give JAX one CPU device for each core that this process may use.

    XLA does not spread small operations over cores, so work is sharded over devices. Call this
    before JAX first computes anything. A device count that the user has set is kept.
    """
    chosen = jax.config.jax_num_cpu_devices > 0
    if not chosen and "xla_force_host_platform_device_count" not in os.environ.get("XLA_FLAGS", ""):
        jax.config.update("jax_num_cpu_devices", core_count())


def describe_devices() -> str:
    """Return the devices in words, such as "2 × cpu"."""
    hosts = f" in {jax.process_count()} processes" if jax.process_count() > 1 else ""
    return f"{jax.device_count()} × {jax.local_devices()[0].device_kind}{hosts}"


def _require(device: str | None) -> None:
    try:
        found = jax.default_backend()
    except RuntimeError, AssertionError:  # JAX_PLATFORMS names a device that is not here
        device, found = device or jax.config.jax_platforms, "none"
    if device not in (None, found):
        extra = "tpu" if device == "tpu" else "cuda"
        raise InputError(
            f"JAX sees no {device} (it would use: {found}); check the driver, and install "
            f'JAX\'s support for it with pip install ".[{extra}]"'
        )
