"""The one loop over generations and seeds. It knows genomes and scores, and no domain.

`algorithm` is anything with evosax's population-based `init`, `ask`, `tell` and `get_population`:
the GA in `ga`, any of evosax's inside `algorithms.Search`, or a `Selection`.
Scores here are maximised; they are negated for evosax, which minimises.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.evolve.keys import Purpose, streams


class Trial(struct.PyTreeNode):
    """The occasion on which the populations are scored."""

    keys: Array  # [seeds], one for each seed's whole population
    generation: Array  # []
    training: Array  # [], False while champions are chosen
    company: Any = None  # in training, what a `Selection` has them meet; leaves [seeds, ...]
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
Scorer = Callable[[Any, Trial], Scores]
# Makes a child from a key, two parents and the traced settings of variation.
Vary = Callable[[Array, Any, Any, Any], Any]


class Selection:
    """An algorithm that needs more than one number for a genome, which evosax cannot carry.

    It has evosax's `init` and `ask`. Its `tell` takes one seed's whole `Scores`, in which a member
    that was not finite has a fitness of −∞, and returns metrics to log. Its state has `population`
    and, negated as evosax has it, `fitness`.
    """

    def get_population(self, state: Any) -> Any:
        return state.population

    def company(self, state: Any) -> Any:
        """What the genomes of the last `ask` are to be scored with."""


class EvolutionState(struct.PyTreeNode):
    """Everything that a run needs to go on."""

    seeds: Array  # [seeds]
    generation: Array  # [], how many generations have been scored
    search: Any  # the algorithm's state, with a leading seed axis


@partial(jax.jit, static_argnames="algorithm")
def initial_state(algorithm: Any, params: Any, seeds: Array, populations: Any) -> EvolutionState:
    """Start one run for each seed, from genomes whose leaves are [seeds, members, ...]."""
    unscored = jnp.full(algorithm.population_size, jnp.inf, jnp.float32)
    search = jax.vmap(algorithm.init, (0, 0, None, None))(
        streams(seeds, Purpose.FOUND, 1), populations, unscored, params
    )
    return EvolutionState(seeds, jnp.int32(0), search)


def next_generation(
    algorithm: Any, params: Any, score: Scorer, state: EvolutionState
) -> tuple[EvolutionState, dict[str, Array]]:
    """Breed, score and rank one generation of every seed. Each metric is [seeds].

    It is pure if `score` is. Its parts are jitted one by one, so that outside a `jit` the scorer,
    which is slow to compile, is compiled once for training and for choosing champions.
    """
    genomes, trial, state = _ask(algorithm, params, state)
    return _tell(algorithm, params, state, genomes, score(genomes, trial))


def run_generations(
    algorithm: Any, params: Any, score: Scorer, state: EvolutionState, generations: int
) -> tuple[EvolutionState, dict[str, Array]]:
    """Scan `next_generation` over a pure `score`. Each metric is [generations, seeds]."""
    return jax.lax.scan(
        lambda state, _: next_generation(algorithm, params, score, state), state, length=generations
    )


@partial(jax.jit, static_argnames="algorithm")
def _ask(algorithm: Any, params: Any, state: EvolutionState) -> tuple[Any, Trial, EvolutionState]:
    keys = streams(state.seeds, Purpose.ASK, state.generation)
    genomes, search = jax.vmap(algorithm.ask, (0, 0, None))(keys, state.search, params)
    keys = streams(state.seeds, Purpose.TRAIN, state.generation)
    company = jax.vmap(algorithm.company)(search) if isinstance(algorithm, Selection) else None
    trial = Trial(keys, state.generation, jnp.array(True), company)
    return genomes, trial, state.replace(search=search)


@partial(jax.jit, static_argnames="algorithm")
def _tell(
    algorithm: Any, params: Any, state: EvolutionState, genomes: Any, scores: Scores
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
