"""Play many genomes' test episodes at once."""

import dataclasses
import functools
from collections.abc import Iterator

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import take
from jaxcoevo.experiments.episodes import EpisodeSet
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.robots.env import Env
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.rollouts import default_tile, episode_keys, rollout
from jaxcoevo.robots.teams import Team
from jaxcoevo.runs.hardware.tiles import TileFunction, map_tiles

_MOST_AT_ONCE = 2**20  # episodes, whose outcomes are held together


def play_many(episodes: EpisodeSet, seeds: ArrayLike | None = None) -> Iterator[PyTree]:
    """Yield each genome's outcomes, [episodes, ...]. `episodes.genome` is [genomes, ...].

    All play the same episodes, unless each is given a seed of its own.
    """
    devices, env, count = jax.local_devices(), episodes.env, episodes.count
    genomes = max(map(len, episodes.genome.values()), default=1)
    own = np.broadcast_to(np.asarray(episodes.seed if seeds is None else seeds, np.int32), genomes)
    at_once = _MOST_AT_ONCE // count // len(devices) * len(devices)
    if genomes < len(devices) or not at_once or not env.engine.pure:
        for index, seed in enumerate(own.tolist()):
            yield dataclasses.replace(
                episodes, genome=take(episodes.genome, index), seed=seed
            ).play()
        return
    share = -(-min(genomes, at_once) // len(devices))
    lanes = episodes.tile or default_tile(env.engine, share * count, env.num_agents)
    tile = max(1, lanes // count) if devices[0].platform != "cpu" else 1
    shared = env, episodes.team, np.int32(episodes.steps), episodes.starts_at(np.arange(count))
    for first in range(0, genomes, at_once):
        items = take((episodes.genome, own), slice(first, first + at_once))
        outcomes = map_tiles(_player(count, episodes.tile), shared, items, tile, devices)
        yield from (take(outcomes, index) for index in range(len(items[1])))


@functools.cache
def _player(count: int, lanes: int | None) -> TileFunction:
    def play_tile(
        shared: tuple[Env, Team, Array, Pose | None], items: tuple[Weights, Array], real: Array
    ) -> PyTree:
        env, team, steps, starts = shared

        def play(genome: Weights, seed: Array, real: Array) -> PyTree:
            keys = episode_keys(seed, count)
            return rollout(env, team, genome, keys, steps * real, starts, tile=lanes)

        if len(real) == 1:  # under `vmap`, a queue would refill its lanes at every turn
            return take(play(*take((*items, real), 0)), None)
        return jax.vmap(play)(*items, real)

    return play_tile
