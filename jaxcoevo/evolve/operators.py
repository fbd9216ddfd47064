"""How genomes are made: at the start, and from parents."""

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from jaxcoevo.aliases import Genome
from jaxcoevo.arrays.lanes import materialise


class GAParams(struct.PyTreeNode):
    """The GA's settings. All are traced, so a sweep over them is a `vmap`."""

    elites: int = 10  # the best members, which survive unchanged and are evaluated again
    parents: int = 25  # the best members, from which both parents of a child are drawn
    mutation_probability: float = 0.2  # that a child is mutated, on every gene at once
    mutation_std: float = 0.12


def scatter(key: Array, centre: Genome, size: int, std: ArrayLike, keep_centre: bool) -> Genome:
    """Return `size` genomes, stacked on a leading axis: `centre` plus N(0, std²) on every gene.

    With `keep_centre`, member 0 is `centre` itself.
    """
    genes, unravel = ravel_pytree(centre)
    noise = jnp.float32(std) * jax.random.normal(key, (size, genes.size), genes.dtype)
    if keep_centre:
        noise = noise.at[0].set(0)
    return jax.vmap(unravel)(materialise(jnp.asarray(genes + noise, genes.dtype)))


def breed(key: Array, ranked: Array, params: GAParams) -> Array:
    """Return one child, [genes], of a population in rank order, [members, genes]."""
    most = jnp.minimum(params.parents, len(ranked))
    first, second = jax.random.randint(jax.random.split(key, 4)[0], (2,), 0, most)
    return recombine(key, ranked[first], ranked[second], params)


def recombine(key: Array, first: Genome, second: Genome, params: GAParams) -> Genome:
    """Return the GA's child of two genomes of floats: a uniform crossover, perhaps mutated."""
    _, key_crossover, key_mutated, key_mutation = jax.random.split(key, 4)  # `breed` has the first
    (ones, unravel), (others, _) = ravel_pytree(first), ravel_pytree(second)
    # A random bit for each gene; `bernoulli` would draw 32.
    coins = jax.random.bits(key_crossover, (-(-ones.size // 8),), jnp.uint8)
    child = jnp.where(jnp.unpackbits(coins, count=ones.size), ones, others)
    mutated = jax.random.bernoulli(key_mutated, params.mutation_probability)
    noise = jax.random.normal(key_mutation, ones.shape, ones.dtype)
    # Or the noise would be computed again for each leaf of the genome.
    return unravel(materialise(jnp.where(mutated, child + params.mutation_std * noise, child)))
