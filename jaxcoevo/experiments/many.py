"""Test many genomes at once, keeping only a summary of each one's episodes."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.experiments.episodes import EpisodeSet
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.robots.env import Env
from jaxcoevo.robots.rollouts import default_tile, episode_keys, rollout
from jaxcoevo.robots.teams import Team
from jaxcoevo.runs.hardware.tiles import TileFunction, map_tiles

# Maps one genome's outcomes and the budgets to columns. It keys the compilation cache.
type Summarise = Callable[[PyTree, Array], dict[str, Array]]


def play_many(
    episodes: EpisodeSet, seeds: np.ndarray, budgets: list[int], summarise: Summarise
) -> dict[str, np.ndarray]:
    """Give each genome the test episodes of its own seed. `episodes.genome` is [genomes, ...]."""
    devices, env = jax.local_devices(), episodes.env
    shared = env, episodes.team, np.array(budgets, np.int32)
    lanes = default_tile(env.engine, -(-len(seeds) // len(devices)) * episodes.count)
    tile = max(1, lanes // episodes.count) if devices[0].platform != "cpu" else 1
    tester = _tester(episodes.count, summarise)
    return map_tiles(tester, shared, (episodes.genome, seeds), tile, devices)


@functools.cache
def _tester(count: int, summarise: Summarise) -> TileFunction:
    def test_tile(
        shared: tuple[Env, Team, Array], items: tuple[Weights, Array], real: Array
    ) -> dict[str, Array]:
        env, team, budgets = shared

        def test(genome: Weights, seed: Array, real: Array) -> dict[str, Array]:
            keys = episode_keys(seed, count)
            return summarise(rollout(env, team, genome, keys, budgets[-1] * real), budgets)

        return jax.vmap(test)(*items, real)

    return test_tile
