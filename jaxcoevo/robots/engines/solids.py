"""Which walls and obstacles a robot is collided with.

In most arenas no more than two are ever within its reach, so those two are found once for each
decision. Where more are, the ones that it touches most deeply are found again at every step.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.arrays import select, take
from jaxcoevo.arrays.lanes import fused
from jaxcoevo.robots.arenas import Layout
from jaxcoevo.robots.engines.contacts import Contact, Frame, box_contacts
from jaxcoevo.robots.geometry import Box, fold_boxes, with_sign
from jaxcoevo.robots.robot import Robot

_WALL_DEPTH = 1.0
_SAME_WAY = 0.9  # the cosine between two contacts' normals, above which one does for both

type _NearestTwo = tuple[tuple[Array, Box], tuple[Array, Box]]  # with their squared distances


class Near(NamedTuple):
    """The solids within each robot's reach. Every function here has episodes on its last axis."""

    boxes: Box  # [solids, robots], those within reach first
    total: Array  # [robots]


class _Deepest(NamedTuple):
    gap: Array
    rank: Array  # among the near solids, or −1
    box: Box
    forward: Array  # the normal, at the hull
    left: Array


def nearest_boxes(layout: Layout, x: Array, y: Array) -> tuple[Box, Box]:
    """The two walls or obstacles nearest to each robot; leaves are [robots]."""

    def ranked(box: Box) -> tuple[Array, Box]:
        return box.squared_distance(x, y), box

    def insert(nearest: _NearestTwo, box: Box) -> _NearestTwo:
        (first, second), new = nearest, ranked(box)
        wins = new[0] < first[0]
        return select(wins, new, first), select(
            wins, first, select(new[0] < second[0], new, second)
        )

    side, end = map(ranked, _walls(layout, x, y))
    walls = select(side[0] < end[0], (side, end), (end, side))
    (_, first), (_, second) = fold_boxes(insert, walls, layout.obstacles)
    return first, second


def count_near(robot: Robot, layout: Layout, x: Array, y: Array) -> Array:
    """How many solids each robot could touch within a decision, [robots]."""

    def add(count: Array, box: Box) -> Array:
        return count + _is_near(robot, box, x, y)

    side, end = _walls(layout, x, y)
    return fold_boxes(add, add(add(jnp.zeros(x.shape, jnp.int32), side), end), layout.obstacles)


def list_near(robot: Robot, layout: Layout, x: Array, y: Array) -> Near:
    def joined(side: Array, end: Array, obstacles: Array) -> Array:
        each = jnp.broadcast_to(obstacles[:, None], (len(obstacles), *x.shape))
        return jnp.concatenate([side[None], end[None], each])

    solids = jax.tree.map(joined, *_walls(layout, x, y), layout.obstacles)
    so_far = jnp.cumsum(_is_near(robot, solids, x, y), axis=0, dtype=jnp.int32)

    def place(rank: Array, listed: Box) -> Box:
        index = (so_far <= rank).sum(axis=0, keepdims=True)

        def put(into: Array, leaf: Array) -> Array:
            found = jnp.take_along_axis(leaf, index, axis=0, mode="clip")
            return jax.lax.dynamic_update_index_in_dim(into, found, rank, 0)

        return jax.tree.map(put, listed, solids)

    return Near(jax.lax.fori_loop(0, so_far[-1].max(), place, solids), so_far[-1])


def touching_boxes(robot: Robot, near: Near, frame: Frame) -> tuple[Box, ...]:
    """Four solids for each robot, none of them twice; leaves are [robots].

    They are the deepest against its hull, the deepest against it from another side, and the
    deepest against each wheel. In the plane, what these hold back cannot enter any other.
    """
    zero = jnp.zeros_like(frame.x)
    away = Box(frame.x + 2 * _WALL_DEPTH, frame.y, zero + _WALL_DEPTH, zero + _WALL_DEPTH)
    away = away.like(near.boxes)
    none = _Deepest(zero + _WALL_DEPTH, jnp.full(zero.shape, -1, jnp.int32), away, zero, zero)

    def fold[T](update: Callable[..., T], first: T, *fixed: _Deepest) -> T:
        def visit(index: Array, found: T) -> T:
            return update(robot, found, frame, take(near.boxes, index), index, near.total, *fixed)

        return jax.lax.fori_loop(0, near.total.max(), visit, first)

    hull, left, right = fold(_deepen_each, tuple([none] * 3))
    chosen = hull, fold(_deepen_other, none, hull), left, right
    boxes = []
    for place, each in enumerate(chosen):
        repeats = (each.rank == earlier.rank for earlier in chosen[:place])
        repeated = functools.reduce(jnp.logical_or, repeats, jnp.array(False))
        boxes.append(select(repeated, away, each.box))
    return tuple(boxes)


@fused
def _deepen_each(
    robot: Robot, found: tuple[_Deepest, ...], frame: Frame, box: Box, index: Array, count: Array
) -> tuple[_Deepest, ...]:
    hull, wheel, _ = box_contacts(robot, frame, box)
    on_left = wheel.point()[1] > 0
    listed = index < count
    eligible = listed, listed & on_left, listed & ~on_left
    return tuple(
        _deeper(old, contact, box, index, counts)
        for old, contact, counts in zip(found, (hull, wheel, wheel), eligible, strict=True)
    )


@fused
def _deepen_other(
    robot: Robot,
    found: _Deepest,
    frame: Frame,
    box: Box,
    index: Array,
    count: Array,
    first: _Deepest,
) -> _Deepest:
    hull = box_contacts(robot, frame, box)[0]
    differs = hull.forward * first.forward + hull.left * first.left < _SAME_WAY
    return _deeper(found, hull, box, index, differs & (index < count))


def _deeper(old: _Deepest, contact: Contact, box: Box, index: Array, counts: Array) -> _Deepest:
    new = _Deepest(contact.gap, index, box, contact.forward, contact.left)
    return select(counts & (new.gap < old.gap), new, old)


def _is_near(robot: Robot, box: Box, x: Array, y: Array) -> Array:
    return box.squared_distance(x, y) < robot.reach**2


def _walls(layout: Layout, x: Array, y: Array) -> tuple[Box, Box]:
    """The nearer wall on each axis."""
    floor, depth = layout.floor, jnp.full_like(x, _WALL_DEPTH)
    beyond_x = floor.x + with_sign(floor.half_width + depth, x - floor.x)
    beyond_y = floor.y + with_sign(floor.half_height + depth, y - floor.y)
    side, end = Box(beyond_x, y, depth, depth), Box(x, beyond_y, depth, depth)
    return side.like(layout.obstacles), end.like(layout.obstacles)
