"""Behavioural diversity (Schrum and Miikkulainen, 2010): reward acting unlike anyone else."""

import jax
import jax.numpy as jnp
from jax import Array


def diversity(behaviour: Array) -> Array:
    """Return each member's Euclidean distance to its nearest other, from [members, outputs].

    A member whose behaviour is not finite scores 0, and is nobody's neighbour.

    >>> diversity(jnp.array([[0.0, 0.0], [3.0, 4.0], [3.0, 5.0]])).tolist()
    [5.0, 1.0, 1.0]
    """

    # Differences and not a matrix product, so that clones are exactly 0 apart.
    def add(squares: Array, output: Array) -> tuple[Array, None]:
        return squares + (output[:, None] - output) ** 2, None

    alone = jnp.diag(jnp.full(len(behaviour), jnp.inf, behaviour.dtype))
    squares, _ = jax.lax.scan(add, alone, behaviour.T, unroll=10)
    nearest = jnp.where(jnp.isnan(squares), jnp.inf, squares).min(axis=0)
    return jnp.where(jnp.isfinite(nearest), jnp.sqrt(nearest), 0.0)
