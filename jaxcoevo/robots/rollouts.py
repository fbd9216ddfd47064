"""Many episodes at once: the fast path. It runs an `Env`'s own functions, in tiles."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import join, select, take
from jaxcoevo.arrays.lanes import materialise
from jaxcoevo.evolve.keys import Purpose, stream
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.robots.engines.base import EngineTraits
from jaxcoevo.robots.env import Env, Outcome, State
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.teams import Team
from jaxcoevo.runs.hardware.tiles import map_tiles

_ACCELERATOR_TILE_FACTOR = 1024
_MOST_HALVINGS = 3
_FILLING = 64  # episodes at once
_REFILL_INTERVAL = 16  # decisions; a refill costs about one

# Memory, [members, robots, episodes, hidden], and the states of all the episodes, on a last axis.
type _Play = tuple[Array, State]


class _Match(struct.PyTreeNode):
    """What one genome's episodes share."""

    env: Env
    team: Team
    genome: Weights
    lanes: int = struct.field(pytree_node=False)


class _Queue(NamedTuple):
    play: _Play
    held: Array  # [lanes], the episode in each; past the last one, a lane is idle
    begun: Array
    outcomes: Outcome  # [episodes]


class Trajectory(struct.PyTreeNode):
    """One episode, decision by decision. It repeats its last entry once it is done."""

    scene: PyTree  # the task's own kind of `Layout`
    pose: Pose  # [decisions + 1, robots], from the start
    inputs: Array  # [decisions + 1, robots, inputs], seen from each pose
    memory: Array  # [decisions, robots, hidden], after the choice
    outputs: Array  # [decisions, robots, outputs], the network's: logits, if actions are discrete
    choice: Array  # [decisions, robots, ...], what the controller asked for
    action: Array  # [decisions, robots, ...], what the task made of that
    reward: Array  # [decisions, robots]
    marks: dict[str, Array]  # each [decisions, robots], after the move
    outcome: PyTree  # and of `Outcome`


def default_tile(engine: EngineTraits, episodes: int, robots: int = 2) -> int:
    """How many of `episodes` to play at once: a CPU's cacheful, or an accelerator's fill."""
    # It halves whenever the team doubles, down to what still fills a CPU's vector registers.
    tile = engine.cpu_tile
    if halvings := min(_MOST_HALVINGS, max(0, robots.bit_length() - 2)):
        tile = max(1 << (tile - 1).bit_length() >> halvings, 1)
    if jax.default_backend() == "cpu":
        return tile
    return min(tile * _ACCELERATOR_TILE_FACTOR, -(-episodes // tile) * tile)


@partial(jax.jit, static_argnames="episodes")
def episode_keys(seed: ArrayLike, episodes: int, first: ArrayLike = 0) -> Array:
    """The keys, [episodes], of a seed's test episodes: those that `evaluate` plays."""
    return keys_at(seed, first + jnp.arange(episodes))


@jax.jit
def keys_at(seed: ArrayLike, indices: ArrayLike) -> Array:
    """The keys of some of a seed's test episodes."""
    return jax.vmap(jax.random.fold_in, (None, 0))(stream(seed, Purpose.TEST), indices)


def rollout(
    env: Env,
    team: Team,
    genome: Weights,
    keys: Array,
    steps: ArrayLike,
    starts: Pose | None = None,
    *,
    tile: int | None = None,
    devices: Sequence[jax.Device] | None = None,
) -> PyTree:
    """Play one episode for each of `keys`, [episodes]; return the outcomes, [episodes, ...].

    `steps` is the budget in the engine's steps, for all episodes or for each; it may be traced.
    The leaves of `starts` are [episodes, robots]. This is pure, and works under `jit` and `vmap`,
    unless `devices` are given: then it is spread over them from the host. A device plays `tile`
    episodes at once, and begins another as each one ends.
    """
    budgets = jnp.broadcast_to(jnp.asarray(steps, jnp.int32), (len(keys),))
    each = -(-len(keys) // len(devices or [None]))
    match = _Match(env, team, genome, lanes=tile or default_tile(env.engine, each, env.num_agents))

    def play(match: _Match, items: PyTree) -> PyTree:
        return map_tiles(_play_queue, match, items, each, devices)

    # One call fills a CPU's cache, so a `vmap` makes them in turn.
    if jax.default_backend() == "cpu" and not devices and min(match.lanes, each) >= _FILLING:
        return jax.custom_batching.sequential_vmap(play)(match, (keys, budgets, starts))
    return play(match, (keys, budgets, starts))


@partial(jax.jit, static_argnames="steps")
def record(
    env: Env, team: Team, genome: Weights, key: Array, steps: int, start: Pose | None = None
) -> Trajectory:
    """Play one episode and keep its trajectory. `vmap` it for several."""
    return take(record_tile(env, team, genome, key[None], steps, take(start, None)), 0)


def record_tile(
    env: Env,
    team: Team,
    genome: Weights,
    keys: Array,
    steps: int,
    starts: Pose | None = None,
    edit: Callable[[Array, Array], Array] = lambda decision, inputs: inputs,
) -> Trajectory:
    """`record` for each of `keys`, laid out as `rollout` plays them. Leaves are [episodes, ...].

    `edit` may change what the controllers are given, [robots, inputs, episodes].
    """
    brains = take(team.assign(genome), None)

    def decide(play: _Play, decision: Array) -> tuple[_Play, PyTree]:
        memory, outputs, choice = _think(team, brains, play[0], edit(decision, play[1].inputs))
        # Fused with the keeping of them, these would round otherwise than in `rollout`.
        memory, outputs = materialise((memory, outputs))
        memory = jnp.where(play[1].done[:, None], play[0], memory)
        lanes, reward = materialise(jax.vmap(env.step, -1, -1)(play[1], choice))
        thought = _lanes_last(memory), _lanes_last(outputs), choice
        action, marks = jax.vmap(lambda s: (s.action, OrderedDict(s.marks)), -1, -1)(lanes)
        moved = action, reward, marks
        return (memory, lanes), ((lanes.pose, lanes.inputs), (*thought, *moved))

    first = jax.vmap(lambda key, start: env.reset(key, steps, start), out_axes=-1)(keys, starts)
    (_, last), (sensed, done) = jax.lax.scan(
        decide,
        (_blank_memory(team, 1, len(keys)), first),
        jnp.arange(-(-steps // env.engine.steps_per_decision)),
    )
    pose, inputs = join(take((first.pose, first.inputs), None), sensed)
    memory, outputs, choice, action, reward, marks = done
    trajectory = Trajectory(
        first.scene, pose, inputs, memory, outputs, choice, action, reward, marks, last.outcome
    )
    return jax.tree.map(lambda leaf: jnp.moveaxis(leaf, -1, 0), trajectory)


def play_tile[S: State](
    env: Env[S],
    team: Team,
    brains: Weights,
    states: S,
    tally: Callable[[S, S], Array] | None = None,
) -> tuple[S, Array]:
    """Play to the end. `brains` are [members, robots], and `states` are [members, episodes].

    Also return each episode's sum of `tally`, which gets the states before and after a decision.
    """
    members, each = states.done.shape
    lanes = jax.tree.map(
        lambda leaf: jnp.moveaxis(leaf.reshape(members * each, *leaf.shape[2:]), 0, -1), states
    )

    def decide(carry: tuple[_Play, Array]) -> tuple[_Play, Array]:
        before, total = carry
        after = _decide(env, team, brains, before)
        if tally:
            earned = jax.vmap(tally, -1)(cast(S, before[1]), cast(S, after[1]))
            total += jnp.where(before[1].done, 0, earned).astype(total.dtype)
        return after, total

    first = (_blank_memory(team, members, each), lanes), jnp.zeros(members * each, jnp.float32)
    (_, lanes), total = jax.lax.while_loop(lambda carry: _any_playing(carry[0]), decide, first)
    return jax.tree.map(
        lambda leaf: jnp.moveaxis(leaf, -1, 0).reshape(members, each, *leaf.shape[:-1]),
        (lanes, total),
    )


def _blank_memory(team: Team, members: int, each: int) -> Array:
    memory = team.initial_memory()[:, None]
    return jnp.broadcast_to(memory, (members, len(memory), each, memory.shape[-1]))


def _any_playing(play: _Play) -> Array:
    return ~play[1].done.all()


def _decide(env: Env, team: Team, brains: Weights, play: _Play) -> _Play:
    memory, _, choice = _think(team, brains, play[0], play[1].inputs)
    return memory, jax.vmap(lambda *given: env.step(*given)[0], -1, -1)(play[1], choice)


def _think(
    team: Team, brains: Weights, memory: Array, inputs: Array
) -> tuple[Array, Array, PyTree]:
    # The engine sees one long episode axis, last; a network sees its own episodes as a matrix.
    members, robots, each, _ = memory.shape
    inputs = inputs.reshape(robots, -1, members, each).transpose(2, 0, 3, 1)
    think = jax.vmap(team.think, (None, 0, 0))
    if any(team.roles):
        memory, outputs, choice = jax.vmap(jax.vmap(think))(brains, memory, inputs)
    else:  # clones, which read one copy of their weights
        think = jax.vmap(jax.vmap(think, (None, 0, 0)))
        memory, outputs, choice = think(take(brains, np.s_[:, 0]), memory, inputs)
    return memory, outputs, jax.tree.map(_lanes_last, choice)


def _lanes_last(values: Array) -> Array:
    """From [members, robots, episodes, ...] to [robots, ..., lanes]."""
    return jax.lax.collapse(jnp.moveaxis(values, (0, 2), (-2, -1)), -2)


def _play_queue(match: _Match, items: tuple[Array, Array, Pose | None], real: Array) -> Outcome:
    """Play one genome's episodes, handing each lane the next one when its own has ended."""
    env, team, width, count = match.env, match.team, match.lanes, len(real)
    keys, budgets, starts = items
    brains, blank = take(team.assign(match.genome), None), _blank_memory(team, 1, width)

    @partial(jax.vmap, out_axes=-1)
    def begin(index: Array) -> State:
        key, budget, start = take((keys, budgets * real, starts), index)
        return env.reset(key, jnp.where(index < count, budget, 0), start)

    def play_a_while(queue: _Queue) -> _Queue:
        # Before the first refill the lanes hold zeros, and no episode.
        free = queue.play[1].done | (queue.begun == 0)
        index = jnp.where(free, queue.begun + jnp.cumsum(free, dtype=jnp.int32) - 1, queue.held)
        memory = jnp.where(free[:, None], blank, queue.play[0])
        # The condition also keeps an engine that is not pure from being reset in mid-episode.
        lanes = jax.lax.cond(
            free.any(), lambda old: select(free, begin(index), old), lambda old: old, queue.play[1]
        )
        _, play = jax.lax.while_loop(
            lambda last: (last[0] < _REFILL_INTERVAL) & _any_playing(last[1]),
            lambda last: (last[0] + 1, _decide(env, team, brains, last[1])),
            (0, (memory, lanes)),
        )
        outcomes = jax.tree.map(
            lambda kept, new: kept.at[index].set(jnp.moveaxis(new, -1, 0), mode="drop"),
            queue.outcomes,
            play[1].outcome,
        )
        return _Queue(play, index, queue.begun + free.sum(dtype=jnp.int32), outcomes)

    index = jnp.zeros(width, jnp.int32)
    idle = jax.tree.map(jnp.zeros_like, jax.eval_shape(begin, index))
    outcomes = jax.tree.map(
        lambda leaf: jnp.zeros((count, *leaf.shape[:-1]), leaf.dtype), idle.outcome
    )
    first = _Queue((blank, idle), index, jnp.int32(0), outcomes)
    return jax.lax.while_loop(
        lambda queue: (queue.begun < count) | _any_playing(queue.play), play_a_while, first
    ).outcomes
