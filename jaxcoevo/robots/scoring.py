"""Score whole populations on their training episodes."""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.evolve.loop import Scores, Trial
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.robots.env import Env, State
from jaxcoevo.robots.rollouts import default_tile, play_tile
from jaxcoevo.robots.teams import Team
from jaxcoevo.runs.hardware.hosts import map_tiles_over_hosts

RETURNS = "robots' returns"  # [seeds, members, robots]

_VECTOR = 8  # numbers


@dataclasses.dataclass(frozen=True)
class Summed:
    """A fitness that sums `reward(before, after)` over an episode's decisions.

    Those are the episode's states on either side of one decision. `final` maps the last state to
    one more number, which is added.
    """

    reward: Callable[[PyTree, PyTree], Array]
    final: Callable[[PyTree], Array] | None = None


# A user's own measure of a finished episode, or of each of its decisions.
type FitnessFunction = Callable[[PyTree], Array] | Summed


class PopulationScorer(struct.PyTreeNode, kw_only=True):
    """A `jaxcoevo.evolve.Scorer` for any `Env`. It is pure unless it has devices.

    A member's fitness is its robots' mean return over `episodes`. A task that trains in its own
    way overrides `begin`, `fitness` or `describe`.
    """

    env: Env
    team: Team
    episodes: int = struct.field(pytree_node=False)
    shared_episodes: bool = True  # whether all members meet the same ones
    tile: int | None = struct.field(pytree_node=False, default=None)  # episodes at once
    devices: tuple[jax.Device, ...] | None = struct.field(pytree_node=False, default=None)
    custom_fitness: FitnessFunction | None = struct.field(pytree_node=False, default=None)
    by_robot: bool = struct.field(pytree_node=False, default=False)  # adds the metric `RETURNS`

    def begin(self, key: Array, index: Array, steps: Array, trial: Trial) -> State:
        """Begin a member's episode number `index`."""
        return self.env.reset(key, steps)

    def fitness(self, earned: Array) -> Array:
        """Each member's, from what it `earned` in its episodes, [members, episodes]."""
        return earned.mean(axis=1)

    def describe(self, brains: Weights) -> dict[str, Array]:
        """Metrics of the weights themselves, whose leaves are [members, robots, ...]."""
        return {}

    def members_per_tile(self, seeds: int, population: int) -> int:
        """Split a population evenly over the fewest tiles, or fit whole populations into one."""
        share = -(-seeds * population * self.episodes // len(self.devices or [None]))
        tile = self.tile or default_tile(self.env.engine, share, self.env.num_agents)
        most = max(1, tile // self.episodes)
        if most >= population:
            # Filling a CPU's tile with other seeds would make a seed's rounding depend on them.
            on_cpu = jax.default_backend() == "cpu"
            return population if on_cpu else most // population * population
        even = -(-population // -(-population // most))
        # An episode past the last whole vector register costs as much as a whole one.
        filled = even + -even % (_VECTOR // math.gcd(_VECTOR, self.episodes))
        return filled if filled <= most else even

    def __call__(self, genomes: Weights, trial: Trial) -> Scores:
        seeds, population = jax.tree.leaves(genomes)[0].shape[:2]
        tile = self.members_per_tile(seeds, population)
        # No tile straddles two seeds, so a member's place in its tile never depends on the others.
        padded = population + -population % min(tile, population)
        sets, is_shared = trial.episode_sets, False
        if sets is None:
            sets = cast(Array, np.tile(np.arange(population, dtype=np.int32), (seeds, 1)))
            is_shared = self.shared_episodes
        members = _list_members(genomes, trial.keys, sets, is_shared, padded)
        # Only these are kept, so that training and choosing champions share one program.
        occasion = trial.replace(keys=None, company=None, episode_sets=None)
        shared = self.replace(tile=None, devices=None), occasion
        scores = map_tiles_over_hosts(_score_tile, shared, members, tile, self.devices)
        return jax.tree.map(
            lambda leaf: leaf.reshape(seeds, padded, *leaf.shape[1:])[:, :population], scores
        )


@partial(jax.jit, static_argnames="padded")
def _list_members(
    genomes: Weights, keys: Array, sets: Array, is_shared: bool, padded: int
) -> tuple[Weights, Array]:
    """Return every seed's members in one list, [seeds × padded], and their episodes' keys."""
    member = jnp.minimum(jnp.arange(padded), jax.tree.leaves(genomes)[0].shape[1] - 1)
    fold = jax.vmap(jax.vmap(jax.random.fold_in, (None, 0)))
    keys = fold(keys, jnp.where(is_shared, 0, sets[:, member]))
    genomes = jax.tree.map(lambda leaf: leaf[:, member], genomes)
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), (genomes, keys))


def _score_tile(
    shared: tuple[PopulationScorer, Trial], members: tuple[Weights, Array], real: Array
) -> Scores:
    (scorer, trial), (genomes, keys) = shared, members
    env, brains = scorer.env, jax.vmap(scorer.team.assign)(genomes)

    def begin(key: Array, real: Array, index: Array) -> State:
        return scorer.begin(jax.random.fold_in(key, index), index, env.episode_steps * real, trial)

    begin_all = jax.vmap(jax.vmap(begin, (None, None, 0)), (0, 0, None))
    custom = scorer.custom_fitness
    tally, final = (custom.reward, custom.final) if isinstance(custom, Summed) else (None, custom)
    begun = begin_all(keys, real, jnp.arange(scorer.episodes))
    ended, earned = play_tile(env, scorer.team, brains, begun, tally)
    outcome = ended.outcome
    logged = outcome.metrics | {"episode_steps": outcome.steps}
    metrics = {name: values.mean(axis=1, dtype=jnp.float32) for name, values in logged.items()}
    if scorer.by_robot:
        metrics[RETURNS] = outcome.returns.mean(axis=1)
    if custom:
        if final:
            earned += jax.vmap(jax.vmap(final))(ended).astype(jnp.float32)
        fitness = earned.mean(axis=1)
    else:
        fitness = scorer.fitness(earned := outcome.returns.mean(axis=-1))
    non_finite = (~outcome.finite | ~jnp.isfinite(earned)).sum(axis=1)
    objectives = [metrics[name] for name in env.objectives] or [fitness]
    return Scores(fitness, non_finite, metrics | scorer.describe(brains), jnp.stack(objectives, 1))
