"""Any evosax algorithm in the GA's place. Like `ga`, this module starts JAX's back end."""

import inspect
from typing import Any

import jax
import jax.numpy as jnp
import optax
from evosax.algorithms import algorithms as ALGORITHMS
from evosax.algorithms.population_based.base import PopulationBasedAlgorithm
from flax import struct
from jax import Array

from jaxcoevo.aliases import Genome, PyTree, Table
from jaxcoevo.arrays import select, take
from jaxcoevo.evolve.corrections import CORRECTED
from jaxcoevo.evolve.operators import scatter

# Their optimiser applies a natural gradient, whose right step is evosax's default of 1.
NATURAL = {"DES", "SNES", "SimpleES", "xNES"}
_ADAM_RATE = 0.03
_STEIN_POPULATIONS = 2

type Evosax = Any  # one of its algorithms, of either family; evosax has no types


class SearchState(struct.PyTreeNode):
    """An evosax algorithm's state, and the candidates for champion."""

    inner: PyTree
    population: Genome  # leaves [members, ...]
    fitness: Array  # [members], lower is better; infinite if not scored
    begun: Array


class Search:
    """Gives an evosax algorithm of either family the interface of `jaxcoevo.evolve`'s loop.

    One that keeps a population begins by scoring the first one. One that keeps a distribution is
    centred on its first member, and its mean joins the last samples as a candidate for champion.
    """

    def __init__(self, algorithm: Evosax) -> None:
        self.algorithm = algorithm
        self.population_size = population_of(algorithm)
        self._breeds = isinstance(algorithm, PopulationBasedAlgorithm)
        self._groups = getattr(algorithm, "num_populations", None)
        self.initial_members = (
            self.population_size if self._breeds else self._groups or 1
        )  # that it uses

    def init(self, key: Array, population: Genome, fitness: Array, params: PyTree) -> SearchState:
        if self._breeds:
            inner = self.algorithm.init(key, population, fitness, params)
        else:
            first = slice(self._groups) if self._groups else 0
            inner = self.algorithm.init(key, jax.tree.map(lambda x: x[first], population), params)
        return SearchState(inner, population, fitness, jnp.array(False))

    def ask(self, key: Array, state: SearchState, params: PyTree) -> tuple[Genome, SearchState]:
        asked, inner = self.algorithm.ask(key, state.inner, params)
        if self._breeds:
            asked = select(state.begun, asked, state.population)
        return asked, state.replace(inner=inner)

    def tell(
        self, key: Array, population: Genome, fitness: Array, state: SearchState, params: PyTree
    ) -> tuple[SearchState, None]:
        # Many algorithms do arithmetic on fitness, which one infinity would turn into NaNs.
        sound = jnp.isfinite(fitness)
        worst = jnp.where(sound.any(), fitness.max(where=sound, initial=-jnp.inf), 0.0)
        told = jnp.where(sound, fitness, worst + 1e-3 * jnp.abs(worst) + 1e-3)
        members = population
        if self._groups:
            members = jax.tree.map(lambda x: x.reshape(self._groups, -1, *x.shape[1:]), members)
        inner, _ = self.algorithm.tell(key, members, told, state.inner, params)
        if self._breeds:
            inner = select(state.begun, inner, self.algorithm.init(key, population, told, params))
            population, fitness = self.algorithm.get_population(inner), inner.fitness
        else:
            mean, last = self.algorithm.get_mean(inner), fitness.argmax()
            mean = jax.tree.map(lambda x: x[0], mean) if self._groups else mean
            population = jax.tree.map(lambda x, centre: x.at[last].set(centre), population, mean)
            fitness = fitness.at[last].set(jnp.inf)
        return SearchState(inner, population, fitness, jnp.array(True)), None

    def get_population(self, state: SearchState) -> Genome:
        return state.population


def population_of(algorithm: Evosax) -> int:
    """How many genomes an evosax algorithm asks for at once."""
    return getattr(algorithm, "total_population_size", algorithm.population_size)


def arguments_of(name: str) -> set[str]:
    """The keywords that one of `ALGORITHMS` is made with."""
    return {*inspect.signature(ALGORITHMS[name]).parameters}


def make_algorithm(
    name: str,
    population: int,
    solution: Genome,
    std: float,
    learning_rate: float | None = None,
    half_life: int | None = None,
    weight_decay: float = 0.0,
    version: int = 2,
) -> tuple[Evosax, PyTree]:
    """Return one of `ALGORITHMS` and its params. Each setting goes to those that have a use for it.

    The mutations' size and the learning rate halve every `half_life` generations. Version 1 is
    without `CORRECTED`, and gives DES Adam's steps.
    """

    def falling(first: float) -> optax.Schedule:
        return optax.exponential_decay(first, half_life or 1, 0.5 if half_life else 1.0)

    def sample(key: Array) -> Genome:
        return take(scatter(key, solution, 1, std, False), 0)

    adam = optax.adamw(falling(learning_rate or _ADAM_RATE), weight_decay=weight_decay)
    is_natural = name in NATURAL and (name, version) != ("DES", 1)
    offered = {
        "std_schedule": falling(std),
        "optimizer": optax.sgd(falling(learning_rate or 1.0)) if is_natural else adam,
        "sampling_fn": sample,
        "num_populations": _STEIN_POPULATIONS,
    }
    options: Table = {key: offered[key] for key in offered.keys() & arguments_of(name)}
    each = population // options.get("num_populations", 1)
    kind = ALGORITHMS[name] if version == 1 else CORRECTED.get(name, ALGORITHMS[name])
    algorithm = kind(population_size=each, solution=solution, **options)
    params = algorithm.default_params
    return algorithm, params.replace(std_init=std) if hasattr(params, "std_init") else params
