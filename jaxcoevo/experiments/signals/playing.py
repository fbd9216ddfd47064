"""Play a genome with its channel as it is, off, shuffled and replayed, from the same starts."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.episodes import EpisodeSet
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.robots.env import Communicating, Env, communicating
from jaxcoevo.robots.rollouts import keys_at, record_tile
from jaxcoevo.robots.specs import Discrete
from jaxcoevo.robots.teams import Team
from jaxcoevo.runs.hardware.tiles import TileFunction, map_tiles

_PROBED = 4  # influence is read at one decision in so many


class Played(NamedTuple):
    """Leaves are [episodes, decisions, robots] unless noted. The first decision is left out."""

    outcome: PyTree  # [episodes]
    live: Array  # [episodes, decisions]: whether the episode had not ended
    sent: Array  # which signal, or 0 for none
    chosen: Array  # whether the network itself chose to send
    situations: Array  # [..., situations], as the robot decided
    heard: Array  # [episodes, all decisions, robots, inputs from the channel]
    messages: Array  # [episodes]: the probed decisions in which something was heard
    influence: Array  # [episodes]: how far that changed the choice, summed over those


def play_conditions(episodes: EpisodeSet) -> tuple[Played, dict[str, PyTree]]:
    """Return the episodes as they are, and their outcomes under each intervention."""
    env, devices = communicating(episodes.env), jax.local_devices()
    if not env.situations:
        raise InputError("this task marks no situation that a signal could tell of")
    index, each = np.arange(episodes.count), env.engine.steps_per_decision
    tile = min(episodes.lanes, -(-episodes.count // len(devices)))
    shape = len(index), -(-episodes.steps // each), env.num_agents, env.observation_spec.heard.sum()
    silence = np.zeros(shape, np.float32)

    def play(env: Env, tape: np.ndarray | None = None) -> Played:
        shared = env, episodes.team, episodes.genome, tape is not None
        items = (
            keys_at(episodes.seed, index),
            episodes.starts_at(index),
            silence if tape is None else tape,
        )
        return map_tiles(_player(episodes.steps), shared, items, tile, devices)

    plain = play(env)
    if not np.any(plain.heard):  # so no intervention can change anything
        return plain, dict.fromkeys(("off", "shuffled", "replayed"), plain.outcome)
    return plain, {
        "off": play(env.intervened(muted=True)).outcome,
        "shuffled": play(env.intervened(shuffled=True)).outcome,
        "replayed": play(env, np.roll(plain.heard, 1, axis=0)).outcome,
    }


@functools.cache
def _player(steps: int) -> TileFunction:
    def play_tile(
        shared: tuple[Communicating, Team, Weights, Array], items: PyTree, real: Array
    ) -> Played:
        (env, team, genome, is_replayed), (keys, starts, tape) = shared, items
        channel, tape = np.flatnonzero(env.observation_spec.heard), jnp.moveaxis(tape, 0, -1)

        def edit(decision: Array, inputs: Array) -> Array:
            return inputs.at[:, channel].set(
                jnp.where(is_replayed, tape[decision], inputs[:, channel])
            )

        played = record_tile(env, team, genome, keys, steps, starts, edit)
        began = np.arange(1, played.action.shape[1]) * env.engine.steps_per_decision
        live = began < played.outcome.steps[:, None]
        situations = jnp.stack([played.marks[name][:, :-1] for name in env.situations], axis=-1)
        sent = jnp.uint8(getattr(env, "says", env.sends)(played.action[:, 1:]))
        chosen = env.sends(played.choice[:, 1:])

        memory, inputs = played.memory[:, :-1:_PROBED], played.inputs[:, 1:-1:_PROBED]
        act = jax.vmap(jax.vmap(jax.vmap(team.act), (None, 0, 0)), (None, 0, 0))
        deaf = jnp.where(env.observation_spec.heard, 0.0, inputs)
        both = jax.lax.map(
            lambda given: act(team.assign(genome), memory, given)[1], jnp.stack([inputs, deaf])
        )
        change = (
            both[0] != both[1]
            if isinstance(env.action_spec, Discrete)
            else jnp.abs(both[0] - both[1]).mean(axis=-1) / 2
        )
        hears = (inputs != deaf).any(axis=-1) & live[:, ::_PROBED, None]
        sums = (
            hears.sum(axis=(1, 2)),
            jnp.where(hears, change, 0).sum(axis=(1, 2), dtype=jnp.float32),
        )
        return Played(
            played.outcome,
            live,
            sent,
            chosen,
            situations,
            played.inputs[:, :-1][..., channel],
            *sums,
        )

    return play_tile
