"""Use every core for work that holds Python's lock, and so cannot be sharded over devices."""

from collections.abc import Callable, Iterable, Iterator

import jax
import joblib

from jaxcoevo.aliases import Table
from jaxcoevo.runs.hardware.limits import core_count

_CACHE_SETTINGS = ("jax_compilation_cache_dir", "jax_compilation_cache_max_size")


def map_in_processes[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Like `map`, with one worker process for each core. Workers are kept between calls."""
    cache = {name: getattr(jax.config, name) for name in _CACHE_SETTINGS}
    pool = joblib.Parallel(
        core_count(), return_as="generator", batch_size=1, initializer=_on_cpu, initargs=(cache,)
    )
    return pool(joblib.delayed(function)(item) for item in items)


def _on_cpu(cache: Table) -> None:
    # Each worker would otherwise claim most of a GPU's memory.
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    for name, value in cache.items():
        jax.config.update(name, value)
