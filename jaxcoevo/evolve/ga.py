"""The genetic algorithm of arXiv 2610.09280: elites, truncation, uniform crossover, mutation.

Importing evosax starts JAX's back end, which fixes the number of CPU devices. So nothing imports
this module until it is needed, and `jaxcoevo.setup` must come before it.
"""

import jax
import jax.numpy as jnp
from evosax.algorithms.population_based.base import PopulationBasedAlgorithm, State
from jax import Array

from jaxcoevo.evolve.operators import GAParams, breed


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
        children = jax.vmap(breed, (0, None, None))(keys, state.population, params)
        kept = (jnp.arange(self.population_size) < params.elites) | (state.generation_counter == 0)
        return jnp.where(kept[:, None], state.population, children), state

    def _tell(
        self, key: Array, population: Array, fitness: Array, state: State, params: GAParams
    ) -> State:
        fitness = jnp.where(jnp.isfinite(fitness), fitness, jnp.inf)
        order = jnp.argsort(fitness)
        return state.replace(population=population[order], fitness=fitness[order])
