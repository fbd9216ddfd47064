"""Test many pairs at once, keeping only each one's success."""

import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxcoevo.forage.controller import Pair
from jaxcoevo.forage.evaluation import Tests
from jaxcoevo.forage.play import default_tile, episode_keys, rollout
from jaxcoevo.runs.tiles import map_tiles


def play_pairs(tests: Tests, pairs: Pair, seeds: np.ndarray) -> dict[str, np.ndarray]:
    """Give each pair, of leaves [pairs, 2, ...], the episodes of `evaluate --seed K` for its seed.

    Return columns that are [pairs, budgets].
    """
    devices = jax.local_devices()
    shared = tests.task, tests.arena, np.array(tests.budgets, np.int32)
    lanes = default_tile(tests.task, -(-len(seeds) // len(devices)) * tests.episodes)
    tile = max(1, lanes // tests.episodes) if devices[0].platform != "cpu" else 1
    return map_tiles(_tester(tests.episodes), shared, (pairs, seeds), tile, devices)


@functools.cache
def _tester(episodes: int) -> Any:
    def test_tile(shared: Any, items: Any, real: Array) -> dict[str, Array]:
        task, arena, budgets = shared

        def test(pair: Any, seed: Array, real: Array) -> dict[str, Array]:
            outcome = rollout(task, pair, arena, episode_keys(seed, episodes), budgets[-1] * real)
            arrived = jax.vmap(outcome.success)(budgets)
            success = arrived.mean(axis=1)
            return {
                "steps": budgets,
                "success_a": success[:, 0],
                "success_b": success[:, 1],
                "success_both": arrived.all(axis=2).mean(axis=1),
                "non_finite_episodes": (~outcome.finite).sum() + 0 * budgets,
            }

        pairs, seeds = items
        return jax.vmap(test)(pairs, seeds, real)

    return test_tile
