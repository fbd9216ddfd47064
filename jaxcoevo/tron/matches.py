"""Whole games between programs: one with its trajectory, or tables of them."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.arrays import take
from jaxcoevo.evolve import Scores, Trial
from jaxcoevo.runs.hardware.hosts import map_tiles_over_hosts
from jaxcoevo.tron import game
from jaxcoevo.tron.game import STEPS_PER_DECISION, Game
from jaxcoevo.tron.machine import STACK, Code, compile_program, run
from jaxcoevo.tron.program import Program

_CPU_TILE = 4  # programs, each against all of its trainers
_ACCELERATOR_BYTES = 2**30  # of all the games that are in play at once


def play(first: Program, second: Program, width: int) -> Game:
    """Play one game to its end."""
    return _play(compile_program(first), compile_program(second), game.reset(width))


@functools.partial(jax.jit, static_argnames="width")
def record(first: Program, second: Program, width: int) -> tuple[Game, Array]:
    """Play one game. Return its end, and each rider's x and y after each step, [steps, 2, 2].

    The trajectory has room for the longest possible game, and is 0 past this one's `steps`.
    """
    codes = compile_program(first), compile_program(second)

    def advance(carry: tuple[Game, Array]) -> tuple[Game, Array]:
        now, trajectory = carry
        turns, _ = _decide(codes, now, jnp.zeros(STACK, jnp.float32))
        now = game.step(now, jnp.stack(turns) * (now.steps % STEPS_PER_DECISION == 0))
        return now, trajectory.at[now.steps].set(_places(now))

    start = game.reset(width)
    trajectory = jnp.zeros((width * width // 2 + 2, 2, 2), jnp.int32).at[0].set(_places(start))
    return jax.lax.while_loop(lambda carry: ~carry[0].over, advance, (start, trajectory))


def _places(now: Game) -> Array:
    return jnp.array([[rider.x, rider.y] for rider in now.riders])


def _decide(codes: Sequence[Code], now: Game, stack: Array) -> tuple[list[Array], Array]:
    turns: list[Array] = []
    for rider, code in enumerate(codes):
        turn, stack = run(code, game.observe(now, rider, bool(turns) and turns[0] != 0), stack)
        turns.append(turn)
    return turns, stack


def _play(first: Code, second: Code, start: Game) -> Game:
    def decide(carry: tuple[Game, Array]) -> tuple[Game, Array]:
        now, stack = carry
        turns, stack = _decide((first, second), now, stack)

        def move(step: Array, now: Game) -> Game:
            return game.step(now, [turn * (step == 0) for turn in turns])

        return jax.lax.fori_loop(0, STEPS_PER_DECISION, move, now), stack

    first_state = start, jnp.zeros(STACK, jnp.float32)
    return jax.lax.while_loop(lambda carry: ~carry[0].over, decide, first_state)[0]


def tournament(
    programs: Program,
    trainers: Program,
    width: int,
    known: Array | None = None,
    devices: Sequence[jax.Device] | None = None,
) -> Array:
    """Return the points of each program against each trainer of its group, who rides second.

    `programs` has leaves [groups, members, ...], `trainers` [groups, trainers, ...], and the points
    are [groups, members, trainers]. Where `known`, of that shape, is not NaN, no game is played.
    It is pure unless it has `devices`. A CPU plays one game at a time, in constant memory.
    """
    codes, items = _list_members(programs, trainers, known)
    (groups, size), count = programs.length.shape, trainers.length.shape[1]
    tile = _CPU_TILE
    if jax.default_backend() != "cpu":
        tile = max(
            1, min(groups * size, _ACCELERATOR_BYTES // (count * (width**2 // 2 + 16 * STACK)))
        )
    points = map_tiles_over_hosts(_tile_player(width), codes, items, tile, devices)
    return points.reshape(groups, size, count)


@jax.jit
def _list_members(programs: Program, trainers: Program, known: Array | None) -> tuple[Code, Any]:
    (groups, size), count = programs.length.shape, trainers.length.shape[1]
    known = jnp.full((groups, size, count), jnp.nan, jnp.float32) if known is None else known
    group = jnp.broadcast_to(jnp.arange(groups)[:, None], (groups, size))
    items = jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), (programs, group, known))
    return jax.vmap(jax.vmap(compile_program))(trainers), items


@functools.cache
def _tile_player(width: int) -> Any:
    def points(own: Code, trainer: Code, known: Array) -> Array:
        start = game.reset(width)
        skipped = start.riders[0].replace(crashed=~jnp.isnan(known))
        ended = _play(own, trainer, start.replace(riders=(skipped, start.riders[1])))
        return jnp.where(jnp.isnan(known), ended.points, known)

    def play_tile(codes: Code, items: Any, real: Array) -> Array:
        def play_row(item: Any) -> Array:
            program, group, known = item
            against, rivals = (
                functools.partial(points, compile_program(program)),
                take(codes, group),
            )
            if jax.default_backend() != "cpu":
                return jax.vmap(against)(rivals, known)
            return jax.lax.map(lambda game: against(*game), (rivals, known))

        programs, groups, known = items
        items = programs, groups, jnp.where(real[:, None], known, 0.0)
        return (
            jax.lax.map(play_row, items)
            if jax.default_backend() == "cpu"
            else jax.vmap(play_row)(items)
        )

    return play_tile


class TronScorer(struct.PyTreeNode):
    """A `jaxcoevo.evolve.Scorer` for a `TrainingSet` of programs. Fitness is the mean points."""

    width: int = struct.field(pytree_node=False)
    devices: Sequence[jax.Device] | None = struct.field(pytree_node=False, default=None)

    def __call__(self, programs: Program, trial: Trial) -> Scores:
        trainers, known = trial.company.trainers, trial.company.known
        return _scores(
            tournament(programs, trainers, self.width, known, self.devices), known, programs.length
        )


@jax.jit
def _scores(points: Array, known: Array, length: Array) -> Scores:
    metrics = {
        "tokens": jnp.float32(length),
        "games_played": jnp.float32(jnp.isnan(known).sum(axis=2)),
    }
    return Scores(points.mean(axis=2), jnp.zeros_like(length), metrics, points)
