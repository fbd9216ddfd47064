"""The genetic algorithm of arXiv 2610.09280: elites, truncation, uniform crossover, mutation."""

from typing import Any

import jax
import jax.numpy as jnp
from evosax.algorithms.population_based.base import PopulationBasedAlgorithm, State
from flax import struct
from jax import Array


class GAParams(struct.PyTreeNode):
    """The GA's settings. All are traced, so a sweep over them is a `vmap`."""

    elites: int = 10  # the best members, which survive unchanged and are evaluated again
    parents: int = 25  # the best members, from which both parents of a child are drawn
    mutation_probability: float = 0.2  # that a child is mutated, on every gene at once
    mutation_std: float = 0.12


class ElitistGA(PopulationBasedAlgorithm):
    """An evosax algorithm, so it minimises. A non-finite fitness ranks worst.

    The first `ask` returns the population given to `init`, whose fitness is not used. After each
    `tell` the state's population, [members, genes], is in rank order.
    """

    @property
    def _default_params(self) -> GAParams:
        return GAParams()

    def _init(self, key: Array, params: GAParams) -> State:
        return State(
            population=jnp.zeros((self.population_size, self.num_dims)),
            fitness=jnp.full(self.population_size, jnp.inf),
            best_solution=jnp.zeros(self.num_dims),
            best_fitness=jnp.inf,
            generation_counter=jnp.int32(0),
        )

    def _ask(self, key: Array, state: State, params: GAParams) -> tuple[Array, State]:
        keys = jax.random.split(key, self.population_size)
        children = jax.vmap(_breed, (0, None, None))(keys, state.population, params)
        kept = (jnp.arange(self.population_size) < params.elites) | (state.generation_counter == 0)
        return jnp.where(kept[:, None], state.population, children), state

    def _tell(
        self, key: Array, population: Array, fitness: Array, state: State, params: Any
    ) -> State:
        fitness = jnp.where(jnp.isfinite(fitness), fitness, jnp.inf)
        order = jnp.argsort(fitness)
        return state.replace(population=population[order], fitness=fitness[order])


def _breed(key: Array, ranked: Array, params: GAParams) -> Array:
    key_parents, key_crossover, key_mutated, key_mutation = jax.random.split(key, 4)
    members, genes = ranked.shape
    first, second = jax.random.randint(key_parents, (2,), 0, jnp.minimum(params.parents, members))
    from_first = jax.random.bernoulli(key_crossover, shape=(genes,))
    child = jnp.where(from_first, ranked[first], ranked[second])
    mutated = jax.random.bernoulli(key_mutated, params.mutation_probability)
    noise = jax.random.normal(key_mutation, (genes,), ranked.dtype)
    return jnp.where(mutated, child + params.mutation_std * noise, child)
