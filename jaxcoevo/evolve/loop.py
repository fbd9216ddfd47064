"""The one loop over generations and seeds. It knows genomes and scores, and no domain.

An `Algorithm` is the GA in `ga`, any of evosax's inside `algorithms.Search`, or a `Selection`.
Scores here are maximised; they are negated for evosax, which minimises.
"""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.aliases import Genome, PyTree
from jaxcoevo.evolve.keys import Purpose, streams


class Trial(struct.PyTreeNode):
    """The occasion on which the populations are scored."""

    keys: Array  # [seeds], one for each seed's whole population
    generation: Array  # []
    training: Array  # [], False while champions are chosen
    company: PyTree = None  # in training, what a `Selection` has them meet; leaves [seeds, ...]
    # Out of training, [seeds, members]: which of its key's sets of episodes each genome plays.
    episode_sets: Array | None = None


class Scores(struct.PyTreeNode):
    """What a domain says of each genome. Every leaf is [seeds, members]."""

    fitness: Array  # higher is better
    non_finite: Array  # how many of the member's episodes met a NaN or an infinity
    metrics: dict[str, Array]  # logged as means over the population
    # [seeds, members, count], higher is better: objectives, or the points won against each trainer
    objectives: Array | None = None

    @property
    def ranked(self) -> Array:
        """The fitness, or −∞ for a genome that met a NaN or an infinity."""
        sound = jnp.isfinite(self.fitness) & (self.non_finite == 0)
        return jnp.where(sound, self.fitness, -jnp.inf)


# Scores genomes whose leaves are [seeds, members, ...].
Scorer = Callable[[Genome, Trial], Scores]
# Makes a child from a key, two parents and the traced settings of variation.
Vary = Callable[[Array, Genome, Genome, PyTree], Genome]


class Algorithm(Protocol):
    """evosax's interface for one that keeps a population."""

    @property
    def population_size(self) -> int: ...

    def init(self, key: Array, population: Genome, fitness: Array, params: PyTree) -> PyTree: ...

    def ask(self, key: Array, state: PyTree, params: PyTree) -> tuple[Genome, PyTree]: ...

    def tell(
        self, key: Array, population: Genome, scores: PyTree, state: PyTree, params: PyTree, /
    ) -> tuple[PyTree, PyTree]: ...

    def get_population(self, state: PyTree) -> Genome: ...


class Selection:
    """An algorithm that needs more than one number for a genome, which evosax cannot carry.

    It has evosax's `init` and `ask`. Its `tell` takes one seed's whole `Scores`, in which a member
    that was not finite has a fitness of −∞, and returns metrics to log. Its state has `population`
    and, negated as evosax has it, `fitness`.
    """

    def get_population(self, state: PyTree) -> Genome:
        return state.population

    def company(self, state: PyTree) -> PyTree:
        """What the genomes of the last `ask` are to be scored with."""


class EvolutionState(struct.PyTreeNode):
    """Everything that a run needs to go on."""

    seeds: Array  # [seeds]
    generation: Array  # [], how many generations have been scored
    search: PyTree  # the algorithm's state, with a leading seed axis


@partial(jax.jit, static_argnames="algorithm")
def initial_state(
    algorithm: Algorithm, params: PyTree, seeds: Array, populations: Genome
) -> EvolutionState:
    """Start one run for each seed, from genomes whose leaves are [seeds, members, ...]."""
    unscored = jnp.full(algorithm.population_size, jnp.inf, jnp.float32)
    search = jax.vmap(algorithm.init, (0, 0, None, None))(
        streams(seeds, Purpose.INITIAL, 1), populations, unscored, params
    )
    return EvolutionState(seeds, jnp.int32(0), search)


def next_generation(
    algorithm: Algorithm, params: PyTree, score: Scorer, state: EvolutionState
) -> tuple[EvolutionState, dict[str, Array]]:
    """Breed, score and rank one generation of every seed. Each metric is [seeds].

    It is pure if `score` is. Its parts are jitted one by one, so that outside a `jit` the scorer,
    which is slow to compile, is compiled once for training and for choosing champions.
    """
    genomes, trial, state = _ask(algorithm, params, state)
    return _tell(algorithm, params, state, genomes, score(genomes, trial))


def run_generations(
    algorithm: Algorithm, params: PyTree, score: Scorer, state: EvolutionState, generations: int
) -> tuple[EvolutionState, dict[str, Array]]:
    """Scan `next_generation` over a pure `score`. Each metric is [generations, seeds]."""
    return jax.lax.scan(
        lambda state, _: next_generation(algorithm, params, score, state), state, length=generations
    )


@partial(jax.jit, static_argnames="algorithm")
def _ask(
    algorithm: Algorithm, params: PyTree, state: EvolutionState
) -> tuple[Genome, Trial, EvolutionState]:
    keys = streams(state.seeds, Purpose.ASK, state.generation)
    genomes, search = jax.vmap(algorithm.ask, (0, 0, None))(keys, state.search, params)
    keys = streams(state.seeds, Purpose.TRAIN, state.generation)
    company = jax.vmap(algorithm.company)(search) if isinstance(algorithm, Selection) else None
    trial = Trial(keys, state.generation, jnp.array(True), company)
    return genomes, trial, state.replace(search=search)


@partial(jax.jit, static_argnames="algorithm")
def _tell(
    algorithm: Algorithm, params: PyTree, state: EvolutionState, genomes: Genome, scores: Scores
) -> tuple[EvolutionState, dict[str, Array]]:
    fitness = scores.ranked
    keys = streams(state.seeds, Purpose.TELL, state.generation)
    is_ours = isinstance(algorithm, Selection)
    search, own = jax.vmap(algorithm.tell, (0, 0, 0, 0, None))(
        keys,
        genomes,
        scores.replace(fitness=fitness) if is_ours else -fitness,
        state.search,
        params,
    )
    mean = partial(jnp.mean, axis=1, where=jnp.isfinite(fitness))
    metrics = {
        "best_fitness": fitness.max(axis=1),
        "mean_fitness": mean(fitness),
        "non_finite_episodes": scores.non_finite.sum(axis=1),
        **{name: mean(values) for name, values in scores.metrics.items()},
        **(own if is_ours else {}),
    }
    return state.replace(generation=state.generation + 1, search=search), metrics
