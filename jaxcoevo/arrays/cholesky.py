"""The Cholesky factors of many small matrices at once."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.arrays.lanes import episodes_last


@episodes_last
def upper_cholesky(matrix: Array) -> Array:
    """Return U, [n, n], with UᵀU = `matrix`. Under `vmap` it is vectorised across the matrices.

    On a CPU, JAX 0.12 factors one matrix at a time, at five times what JAX 0.10 took.
    """
    index = jnp.arange(len(matrix))[:, None]

    def add_row(k: Array, factor: Array) -> Array:
        row, column = matrix[k], factor[:, k]
        for above in range(len(matrix) - 1):  # the rows from k on are still 0
            row -= column[above] * factor[above]
        row = jax.lax.optimization_barrier(row)
        # A CPU cannot vectorise a loop that holds `1 / sqrt`.
        scale = jax.lax.optimization_barrier(jnp.sqrt(1 / row[k]))
        row = jax.lax.optimization_barrier(jnp.where(index >= k, row * scale, 0))
        return jax.lax.dynamic_update_index_in_dim(factor, row, k, 0)

    return jax.lax.fori_loop(0, len(matrix), add_row, jnp.zeros_like(matrix))
