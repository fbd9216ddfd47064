"""First populations."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike


def scatter(key: Array, centre: Any, size: int, std: ArrayLike, keep_centre: bool) -> Any:
    """Return `size` genomes, stacked on a leading axis: `centre` plus N(0, std²) on every gene.

    With `keep_centre`, member 0 is `centre` itself.
    """
    genes, unravel = ravel_pytree(centre)
    noise = std * jax.random.normal(key, (size, genes.size), genes.dtype)
    if keep_centre:
        noise = noise.at[0].set(0)
    return jax.vmap(unravel)(jnp.asarray(genes + noise, genes.dtype))
