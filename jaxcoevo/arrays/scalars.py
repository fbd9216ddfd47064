"""For loops that take one scalar step at a time, as an interpreter does."""

import functools
from collections.abc import Callable
from typing import Any, cast

import jax
from jax import Array
from jax.experimental.xla_metadata import set_xla_metadata


def read(values: Array, index: Any) -> Array:
    """`values[index]`, clamped, without the work that negative indices would take."""
    return jax.lax.dynamic_index_in_dim(values, index, 0, False, allow_negative_indices=False)


def write(values: Array, index: Any, value: Any) -> Array:
    """`values.at[index].set(value)`, but not as a scatter, which `one_kernel` cannot hold."""
    return jax.lax.dynamic_update_index_in_dim(
        values, value, index, 0, allow_negative_indices=False
    )


def one_kernel[F: Callable[..., Any]](function: F) -> F:
    """On a CPU, compile all of `function`, loops included, into one native function.

    XLA otherwise dispatches every operation of every iteration, at about 50 ns each. It does this
    by itself only for loops over a few hundred bytes. `function` returns one array, holds no
    scatter or sort, and must not be under `vmap`, which makes scatters.
    """
    call = jax.jit(function)

    @functools.wraps(function)
    def kernel(*args: Any) -> Array:
        return set_xla_metadata(call(*args), xla_cpu_small_call="true", inlineable="false")

    return cast(F, kernel)
