"""For loops that take one scalar step at a time, as an interpreter does."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def read(values: Array, index: ArrayLike) -> Array:
    """`values[index]`, clamped, without the work that negative indices would take."""
    return jax.lax.dynamic_index_in_dim(values, index, 0, False, allow_negative_indices=False)


def write(values: Array, index: ArrayLike, value: ArrayLike) -> Array:
    """`values.at[index].set(value)`, but not as a scatter, which is slow in a loop."""
    return jax.lax.dynamic_update_index_in_dim(
        values, value, index, 0, allow_negative_indices=False
    )


def after(earlier: ArrayLike, index: Array) -> Array:
    """Return `index`, as if it were computed from `earlier`, which is a count or a flag.

    On several cores, XLA makes a loop one kernel only if no two of its operations on large arrays
    could run side by side. Otherwise it hands each to a thread, which is twelve times slower.
    """
    return index + (jnp.int32(earlier) >> 31)
