"""Tron as pure functions: `reset`, `observe` and `step`. The arena's edges wrap.

The board is kept four times, as bits along its columns, rising diagonals, rows and falling
diagonals. So a ray in any direction passes 32 cells at a time.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxcoevo.arrays import select
from jaxcoevo.arrays.lanes import materialise
from jaxcoevo.arrays.scalars import after, read, write

VERSION = 1  # of these rules; it rises whenever their numbers change
STEPS_PER_DECISION = 3


class Rider(struct.PyTreeNode):
    x: Array
    y: Array
    heading: Array  # in quarter turns, clockwise from +y
    crashed: Array


class Game(struct.PyTreeNode):
    """The state of one game."""

    trails: Array  # uint32 words, flattened from [4, width, words in a line]
    riders: tuple[Rider, Rider]
    steps: Array
    width: int = struct.field(pytree_node=False)

    @property
    def over(self) -> Array:
        return self.riders[0].crashed | self.riders[1].crashed

    @property
    def points(self) -> Array:
        """The first rider's: 1 for a win, 0.5 for a tie and 0 for a loss."""
        first, second = (jnp.float32(rider.crashed) for rider in self.riders)
        return 0.5 + 0.5 * (second - first)

    def is_taken(self, x: Array, y: Array) -> Array:
        """Whether a cell holds a trail."""
        line, place = _lines(x, y, self.width)[0]
        return read(self.trails, line + (place >> 5)) & _bit(place) != 0


def reset(width: int) -> Game:
    """Both riders head for +y, from 3/8 and 5/8 of the way across the middle row."""
    trails, zero = jnp.zeros(4 * width * _words(width), jnp.uint32), jnp.int32(0)
    first, second = (
        Rider(zero + eighths * width // 8, zero + width // 2, zero, jnp.array(False))
        for eighths in (3, 5)
    )
    return Game(_marked(trails, (first, second), width, True), (first, second), zero, width)


def observe(game: Game, rider: int, earlier: Any = 0) -> Array:
    """Return a rider's sensors, [8], clockwise from straight ahead.

    Each is 1 − (d − 1) / width for a first trail d cells away, or 0 if there is none. `earlier`
    changes no result: it is what to look `after`.
    """
    own, width = game.riders[rider], game.width
    # A table, since XLA would multiply by a rounded reciprocal. A ray that meets nothing comes
    # back to the rider, at a distance of 0.
    readings = jnp.asarray(np.append(0, 1 - np.arange(width - 1) / width), jnp.float32)
    sensors, lines = jnp.zeros(8, jnp.float32), _lines(own.x, own.y, width)
    distance = earlier
    for direction in range(8):
        line, place = lines[direction % 4]
        distance = materialise(_cast(game, after(distance, line), place, forwards=direction < 4))
        sensors = write(sensors, (direction - 2 * own.heading) & 7, read(readings, distance))
    return sensors


def step(game: Game, turns: Any) -> Game:
    """Turn each rider by its entry of `turns`, −1 for left or 1 for right, and move both one cell.

    Entering a trail, or the cell that the other enters, is a crash. A game that is over stays so.
    """
    moved: list[Rider] = []
    for rider, turn in zip(game.riders, turns, strict=True):
        heading = (rider.heading + jnp.int32(turn)) & 3
        x = _wrapped(rider.x + (heading == 1) - (heading == 3), game.width)
        y = _wrapped(rider.y + (heading == 0) - (heading == 2), game.width)
        looked_at = after(moved[0].crashed, x) if moved else x
        moved.append(Rider(x, y, heading, materialise(game.is_taken(looked_at, y))))
    head_on = (moved[0].x == moved[1].x) & (moved[0].y == moved[1].y)
    riders = select(
        game.over, game.riders, tuple(r.replace(crashed=r.crashed | head_on) for r in moved)
    )
    following = game.replace(riders=riders, steps=game.steps + ~game.over)
    return following.replace(trails=_marked(game.trails, riders, game.width, ~following.over))


def _words(width: int) -> int:
    return -(-width // 32)


def _bit(place: Array) -> Array:
    return jnp.uint32(1) << jnp.uint32(place & 31)


def _wrapped(value: Array, count: int) -> Array:
    """`value % count`, for a value that is at most one turn out."""
    return jnp.where(value < 0, value + count, jnp.where(value >= count, value - count, value))


def _lines(x: Array, y: Array, width: int) -> list[tuple[Array, Array]]:
    """For each line through a cell, clockwise from +y: its first word and the cell's place."""
    lines = (x, y), (_wrapped(y - x, width), x), (y, x), (_wrapped(x + y, width), x)
    return [
        ((kind * width + line) * _words(width), place) for kind, (line, place) in enumerate(lines)
    ]


def _marked(trails: Array, riders: tuple[Rider, ...], width: int, marks: Any) -> Array:
    for rider in riders:
        for line, place in _lines(rider.x, rider.y, width):
            word = after(marks, line + (place >> 5))
            trails = write(trails, word, read(trails, word) | _bit(place) * jnp.uint32(marks))
    return trails


def _cast(game: Game, line: Array, place: Array, forwards: bool) -> Array:
    """The cells from a rider to the next trail along a line. Its own cell ends the search."""
    beyond = ~(2 * _bit(place) - 1) if forwards else _bit(place) - 1

    def next_word(probe: tuple[Array, Array]) -> tuple[Array, Array]:
        index = _wrapped(probe[0] + (1 if forwards else -1), _words(game.width))
        return index, read(game.trails, line + index)

    first = place >> 5, read(game.trails, line + (place >> 5)) & beyond
    index, word = jax.lax.while_loop(lambda probe: probe[1] == 0, next_word, first)
    nearest = word & -word if forwards else word
    found = 32 * index + 31 - jnp.int32(jax.lax.clz(nearest))
    return _wrapped(found - place if forwards else place - found, game.width)
