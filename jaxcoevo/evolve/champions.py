"""Choose champions without mistaking luck for merit, and score them on other episodes.

Every round has the shape of a generation, so that it reuses the scorer's compiled program. Where
there are fewer candidates than members, each fills several places, with other episodes in each.
"""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.aliases import Genome
from jaxcoevo.arrays import take
from jaxcoevo.evolve.keys import Purpose, streams
from jaxcoevo.evolve.loop import Algorithm, EvolutionState, Scorer, Scores, Trial

_FINALISTS = 4  # of a population


def choose_champions(
    algorithm: Algorithm, score: Scorer, state: EvolutionState, rounds: int
) -> tuple[Genome, Array]:
    """Return each seed's best genome, leaves [seeds, ...], and its fitness, [seeds].

    The fitness is from one more round, whose episodes chose nothing. With 0 rounds nothing is
    played: the last generation's ranking stands, and so does its score, luck included.
    """
    champions, fitness = select_champions(algorithm, score, state, rounds), state.search.fitness
    if not rounds:
        return champions, -fitness.min(axis=1)
    return champions, score_afresh(score, champions, state.seeds, fitness.shape[1], 1)[0]


def select_champions(
    algorithm: Algorithm, score: Scorer, state: EvolutionState, rounds: int
) -> Genome:
    """Return each seed's best genome, leaves [seeds, ...], by successive halving.

    The best of one generation is largely the luckiest. So in each round the better half stay, and
    all of those play the same fresh episodes, twice as many as before.
    """
    genomes, fitness = jax.vmap(algorithm.get_population)(state.search), -state.search.fitness
    if rounds:
        seeds, members = fitness.shape
        sizes = [max(members >> index, min(members, _FINALISTS)) for index in range(rounds)]
        fitness = _race(score, genomes, state.seeds, Purpose.SELECT, (seeds, members), sizes)
    return _best(genomes, fitness)


@partial(jax.jit, static_argnames="algorithm")
def ranked_members(algorithm: Algorithm, state: EvolutionState) -> Genome:
    """Each seed's population, [seeds, members, ...], best first on its last episodes."""
    order = jnp.arange(len(state.seeds))[:, None], jnp.argsort(state.search.fitness, axis=1)
    return take(jax.vmap(algorithm.get_population)(state.search), order)


@partial(jax.jit, static_argnames="algorithm")
def best_members(algorithm: Algorithm, state: EvolutionState) -> Genome:
    """The first of those, [seeds, ...]."""
    return _best(jax.vmap(algorithm.get_population)(state.search), -state.search.fitness)


def choose_fittest(score: Scorer, champions: Genome, members: int, rounds: int) -> int:
    """Return the index of the best of the seeds' `champions`, whose leaves are [seeds, ...].

    All play the same `rounds` × `members` sets of episodes. Then the best quarter, or two, share
    as much work again.
    """
    seeds = len(jax.tree.leaves(champions)[0])
    if seeds == 1:
        return 0
    sizes = [seeds] * rounds + [max(2, seeds // 4)] * rounds * (seeds > 2)
    group, same = jax.tree.map(lambda leaf: leaf[None], champions), jnp.zeros(seeds, jnp.int32)
    return int(_race(score, group, same, Purpose.COMPARE, (seeds, members), sizes).argmax())


def score_afresh(
    score: Scorer, champions: Genome, seeds: Array, members: int, rounds: int
) -> tuple[Array, Array]:
    """Return each champion's mean fitness and its standard error, each [seeds].

    Each plays `rounds` × `members` sets of episodes that serve nothing else. A set that was not
    finite is left out, and if all were the fitness is −∞.
    """
    group = jax.tree.map(lambda leaf: leaf[:, None], champions)
    genomes, sets, _ = _fill(group, jnp.zeros((len(seeds), 1)), 1, (len(seeds), members))
    trials = [_trial(seeds, Purpose.REPORT, index, sets) for index in range(rounds)]
    return _mean_and_error([score(genomes, trial) for trial in trials])


def _race(
    score: Scorer,
    candidates: Genome,
    seeds: Array,
    purpose: Purpose,
    shape: tuple[int, int],
    sizes: Sequence[int],
) -> Array:
    """Play a round for each of `sizes`, which is how many of a group's candidates are still in.

    Return their totals, [groups, candidates], and −∞ for those that are out.
    """
    totals = jnp.zeros(jax.tree.leaves(candidates)[0].shape[:2], jnp.float32)
    for index, size in enumerate(sizes):
        genomes, sets, chosen = _fill(candidates, totals, size, shape)
        totals = _tally(totals, chosen, size, score(genomes, _trial(seeds, purpose, index, sets)))
    return totals


@jax.jit
def _trial(seeds: Array, purpose: Purpose, index: int, sets: Array) -> Trial:
    return Trial(streams(seeds, purpose, index), jnp.int32(0), jnp.array(False), None, sets)


@partial(jax.jit, static_argnames="shape")
def _fill(
    candidates: Genome, totals: Array, size: int, shape: tuple[int, int]
) -> tuple[Genome, Array, Array]:
    """Put each group's best `size` into its share of the places, of `shape`, in turn.

    Return the places' genomes and sets of episodes, and their candidates, [groups, places].
    """
    sets, rank = jnp.divmod(jnp.arange(shape[0] * shape[1] // len(totals), dtype=jnp.int32), size)
    chosen = jnp.argsort(-totals, axis=1)[:, rank]
    genomes = jax.tree.map(
        lambda leaf: jax.vmap(lambda own, index: own[index])(leaf, chosen).reshape(
            *shape, *leaf.shape[2:]
        ),
        candidates,
    )
    return genomes, jnp.broadcast_to(sets, chosen.shape).reshape(shape), chosen


@jax.jit
def _tally(totals: Array, chosen: Array, size: int, scores: Scores) -> Array:
    groups, places = jnp.arange(len(totals))[:, None], chosen.shape[1]
    shared = jnp.arange(places) < places // size * size  # some miss the last set of episodes
    earned = jnp.where(shared, scores.ranked.reshape(chosen.shape), 0).astype(totals.dtype)
    is_in = jnp.zeros(totals.shape, bool).at[groups, chosen].set(True)
    return jnp.where(is_in, totals.at[groups, chosen].add(earned), -jnp.inf)


@jax.jit
def _best(genomes: Genome, fitness: Array) -> Genome:
    best = jnp.arange(len(fitness)), fitness.argmax(axis=1)
    return jax.tree.map(lambda leaf: leaf[best], genomes)


@jax.jit
def _mean_and_error(scores: list[Scores]) -> tuple[Array, Array]:
    def summarise(values: Array) -> tuple[Array, Array]:
        count = (sound := jnp.isfinite(values)).sum()
        error = values.std(where=sound, ddof=1) / jnp.sqrt(count)
        return jnp.where(count > 0, values.mean(where=sound), -jnp.inf), error

    # Seed by seed, so that a seed's rounding does not depend on the others.
    return jax.lax.map(summarise, jnp.hstack([each.ranked for each in scores]))
