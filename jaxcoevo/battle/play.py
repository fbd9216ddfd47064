"""Whole battles: many at once for scores, or one with its trajectory."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.arrays.lanes import materialise
from jaxcoevo.battle import game
from jaxcoevo.battle.network import NEURONS, OUTPUTS, Network, matrix, think
from jaxcoevo.battle.rules import MONSTERS, Rules
from jaxcoevo.evolve import Scores, Trial
from jaxcoevo.evolve.keys import Purpose, stream
from jaxcoevo.runs.hardware.hosts import map_tiles_over_hosts

CPU_TILE = 64  # networks at once
_ACCELERATOR_TILE = 16_384


def fight(rules: Rules, networks: Network, rng: Array) -> game.Battle:
    """Play `networks`, whose leaves are [members, ...], once for each of `rng`, [trials, members].

    The leaves of the finished battles end in those two axes.
    """
    weights = materialise(jnp.moveaxis(jax.vmap(matrix)(networks), 0, -1))
    decide = partial(_decide, rules, weights, networks.hidden.max())
    first = jnp.zeros((NEURONS, MONSTERS, *rng.shape), jnp.float32), game.reset(rng)
    return jax.lax.while_loop(lambda now: ~game.is_over(rules, now[1]).all(), decide, first)[1]


@partial(jax.jit, static_argnames="steps")
def record(rules: Rules, network: Network, rng: Array, steps: int) -> game.Battle:
    """Play one battle, and return its state before each of `steps` steps: leaves [steps, ...]."""
    decide = partial(_decide, rules, matrix(network), network.hidden)
    first = jnp.zeros((NEURONS, MONSTERS), jnp.float32), game.reset(rng)
    return jax.lax.scan(lambda now, _: (decide(now), now[1]), first, length=steps)[1]


def battle_bits(seed: ArrayLike, episode: ArrayLike) -> Array:
    """What makes one test battle's bot."""
    return jax.random.bits(stream(seed, Purpose.TEST, episode), dtype=jnp.uint32)


def fitness_of[T: (Array, np.ndarray)](dealt: T, avoided: T, alive: T) -> T:
    """The damage dealt less the team's damage taken."""
    return dealt + MONSTERS * avoided


def _decide(
    rules: Rules, weights: Array, hidden: Array, now: tuple[Array, game.Battle]
) -> tuple[Array, game.Battle]:
    memory, battle = now
    memory = think(weights, hidden, memory, materialise(game.observe(battle)))
    return memory, game.step(rules, battle, materialise(memory[:OUTPUTS]))


class BattleScorer(struct.PyTreeNode):
    """A `jaxcoevo.evolve.Scorer` for networks. It is pure unless it has devices.

    A seed's members all meet the same `trials` bots. `fitness` is the damage dealt less the
    team's damage taken; only the choice of a champion uses it.
    """

    rules: Rules = struct.field(default_factory=Rules)
    trials: int = struct.field(pytree_node=False, default=3)
    devices: Sequence[jax.Device] | None = struct.field(pytree_node=False, default=None)

    def tile(self, members: int) -> int:
        if jax.default_backend() == "cpu":
            return CPU_TILE
        return min(_ACCELERATOR_TILE, -(-members // len(self.devices or [None])))

    def __call__(self, networks: Network, trial: Trial) -> Scores:
        seeds, size = networks.links.shape
        members = _list_members(networks, trial.keys, trial.episode_sets, self.trials)
        tile = self.tile(seeds * size)
        scores = map_tiles_over_hosts(_score_tile, self.rules, members, tile, self.devices)
        return jax.tree.map(lambda leaf: leaf.reshape(seeds, size, *leaf.shape[1:]), scores)


@partial(jax.jit, static_argnames="trials")
def _list_members(
    networks: Network, keys: Array, sets: Array | None, trials: int
) -> tuple[Network, Array]:
    keys = keys.repeat(networks.links.shape[1])
    if sets is not None:
        keys = jax.vmap(jax.random.fold_in)(keys, sets.ravel())
    rng = jax.vmap(lambda key: jax.random.bits(key, (trials,), jnp.uint32))(keys)
    return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), networks), rng


def _score_tile(rules: Rules, members: tuple[Network, Array], real: Array) -> Scores:
    networks, rng = members
    ended = fight(rules, networks, rng.T)
    scores = game.objectives(ended).mean(axis=1).T
    metrics = {
        "hidden": networks.hidden,
        "links": networks.links,
        "steps": ended.steps.mean(axis=0),
    }
    return Scores(
        fitness=fitness_of(*scores.T),
        non_finite=(~jnp.isfinite(ended.monsters.x).all(axis=0)).sum(axis=0),
        metrics=jax.tree.map(jnp.float32, metrics),
        objectives=scores,
    )
