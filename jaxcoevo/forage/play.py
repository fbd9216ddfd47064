"""Many episodes at once: the fast path. It runs `Task`'s own functions, in tiles."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.arrays import select, take
from jaxcoevo.evolve.keys import Purpose, stream
from jaxcoevo.forage.controller import Pair
from jaxcoevo.forage.episode import Episode, Outcome, Task
from jaxcoevo.forage.geometry import Pose
from jaxcoevo.forage.scene import Arena, Scene, surveyed
from jaxcoevo.runs.tiles import map_tiles

_ACCELERATOR_TILE_FACTOR = 1024
_REFILL_INTERVAL = 16  # decisions; a refill costs about one

_Play = tuple[Array, Episode]  # memory [members, 2, episodes, hidden], and lanes [..., all of them]


class _Match(struct.PyTreeNode):
    """What one pair's episodes share."""

    task: Task
    pair: Pair
    arena: Arena
    lanes: int = struct.field(pytree_node=False)


class _Queue(NamedTuple):
    play: _Play
    held: Array  # [lanes], the episode in each; past the last one, a lane is idle
    begun: Array
    outcomes: Outcome  # [episodes]


class Trajectory(struct.PyTreeNode):
    """One episode, decision by decision. It repeats its last entry once it is done."""

    scene: Scene
    pose: Pose  # [decisions + 1, 2], from the start
    action: Array  # [decisions, 2]
    stalled: Array  # [decisions, 2], after the move
    outcome: Outcome
    inputs: Array  # [decisions + 1, 2, 11], seen from each pose
    memory: Array  # [decisions, 2, hidden], after the choice


def default_tile(task: Task, episodes: int) -> int:
    """How many of `episodes` to play at once: a CPU's cacheful, or an accelerator's fill."""
    tile = task.world.cpu_tile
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
    task: Task,
    pair: Pair,
    arena: Arena,
    keys: Array,
    steps: ArrayLike,
    starts: Pose | None = None,
    *,
    tile: int | None = None,
    devices: Sequence[jax.Device] | None = None,
) -> Outcome:
    """Play one episode for each of `keys`, [episodes]; the outcome's leaves are [episodes, ...].

    `steps` is the budget in the world's steps, for all episodes or for each; it may be traced.
    The leaves of `starts` are [episodes, 2]. This is pure, and works under `jit` and `vmap`, unless
    `devices` are given: then it is spread over them from the host. A device plays `tile` episodes
    at once, and begins another as each one ends.
    """
    budgets = jnp.broadcast_to(jnp.asarray(steps, jnp.int32), (len(keys),))
    each = -(-len(keys) // len(devices or [None]))
    match = _Match(task, pair, surveyed(arena), lanes=tile or default_tile(task, each))
    return map_tiles(_play_queue, match, (keys, budgets, starts), each, devices)


def record(
    task: Task, pair: Pair, arena: Arena, key: Array, steps: int, start: Pose | None = None
) -> Trajectory:
    """Play one episode and keep its course. `vmap` it for several."""
    return _record(task, pair, surveyed(arena), key, steps, start)


@partial(jax.jit, static_argnames="steps")
def _record(
    task: Task, pair: Pair, arena: Arena, key: Array, steps: int, start: Pose | None
) -> Trajectory:
    def decide(carry: tuple[Array, Episode], _: None) -> tuple[Any, Any]:
        memory, episode = carry
        thought, choice = task.think(pair, memory, episode.inputs)
        memory, episode = jnp.where(episode.done, memory, thought), task.step(episode, choice)
        seen = episode.pose, episode.inputs
        return (memory, episode), (seen, episode.action, episode.stall.stalled, memory)

    first = task.reset(key, arena, steps, start)
    decisions = -(-steps // task.world.steps_per_decision)
    (_, last), (seen, action, stalled, memory) = jax.lax.scan(
        decide, (task.initial_memory(), first), length=decisions
    )
    poses, inputs = jax.tree.map(
        lambda start, rest: jnp.concatenate([start[None], rest]), (first.pose, first.inputs), seen
    )
    return Trajectory(first.setting.scene, poses, action, stalled, last.outcome, inputs, memory)


def play_tile(task: Task, pairs: Pair, episodes: Episode) -> Episode:
    """Play episodes to their ends. `pairs` is [members]; the rest, [members, episodes]."""
    members, each = episodes.done.shape
    lanes = jax.tree.map(
        lambda leaf: jnp.moveaxis(leaf.reshape(members * each, *leaf.shape[2:]), 0, -1), episodes
    )
    first = _blank_memory(task, members, each), lanes
    _, lanes = jax.lax.while_loop(_any_playing, partial(_decide, task, pairs), first)
    return jax.tree.map(
        lambda leaf: jnp.moveaxis(leaf, -1, 0).reshape(members, each, *leaf.shape[:-1]),
        lanes,
    )


def _blank_memory(task: Task, members: int, each: int) -> Array:
    memory = task.initial_memory()[:, None]
    return jnp.broadcast_to(memory, (members, 2, each, memory.shape[-1]))


def _any_playing(play: _Play) -> Array:
    return ~play[1].done.all()


def _decide(task: Task, pairs: Pair, play: _Play) -> _Play:
    # The world sees one long episode axis, last; a network sees its own episodes as a matrix.
    memory, lanes = play
    members, _, each, _ = memory.shape
    inputs = lanes.inputs.reshape(2, -1, members, each).transpose(2, 0, 3, 1)
    think = jax.vmap(jax.vmap(jax.vmap(task.think_alone, (None, 0, 0))))
    memory, choice = think(pairs, memory, inputs)
    choice = jax.tree.map(lambda leaf: leaf.swapaxes(0, 1).reshape(2, -1), choice)
    return memory, jax.vmap(task.step, -1, -1)(lanes, choice)


def _play_queue(match: _Match, items: Any, real: Array) -> Outcome:
    """Play one pair's episodes, handing each lane the next one when its own has ended."""
    task, width, count = match.task, match.lanes, len(real)
    keys, budgets, starts = items
    pairs, blank = jax.tree.map(lambda leaf: leaf[None], match.pair), _blank_memory(task, 1, width)

    @partial(jax.vmap, out_axes=-1)
    def begin(index: Array) -> Episode:
        key, budget, start = take((keys, budgets * real, starts), index)
        return task.reset(key, match.arena, jnp.where(index < count, budget, 0), start)

    def play_a_while(queue: _Queue) -> _Queue:
        free = queue.play[1].done
        index = jnp.where(free, queue.begun + jnp.cumsum(free, dtype=jnp.int32) - 1, queue.held)
        memory = jnp.where(free[:, None], blank, queue.play[0])
        # The condition also keeps PyBullet, which is not pure, from being reset in mid-episode.
        lanes = jax.lax.cond(
            free.any(), lambda old: select(free, begin(index), old), lambda old: old, queue.play[1]
        )
        _, play = jax.lax.while_loop(
            lambda last: (last[0] < _REFILL_INTERVAL) & _any_playing(last[1]),
            lambda last: (last[0] + 1, _decide(task, pairs, last[1])),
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
    first = _Queue((blank, idle.replace(done=~idle.done)), index, jnp.int32(0), outcomes)
    return jax.lax.while_loop(
        lambda queue: (queue.begun < count) | _any_playing(queue.play), play_a_while, first
    ).outcomes
