"""Each robot's dealings with the others, at a cost that hardly grows with the team.

Arrays have the robots first, and may have the episodes last. One cheap pass over all pairs sets a
bit for each robot in reach. The dear work is then done only for those.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import take
from jaxcoevo.arrays.lanes import fused, materialise
from jaxcoevo.arrays.scalars import read
from jaxcoevo.robots.robot import MAX_ROBOTS

_FEW = 12  # robots, which it is faster to visit all than to list
_WORD = 32
_NOBODY = np.iinfo(np.int32).max


class Nearby(NamedTuple):
    masks: list[Array]  # for each 32 robots, [robots]: a bit for each of them that is in reach
    most: Array  # [], the most that any robot has


def nearby(x: Array, y: Array, reach: ArrayLike) -> Nearby:
    """Which others' centres are within `reach` of each robot's."""
    numbers, count = _numbers(x), len(x)

    def mask(first: int) -> Array:
        bits = (
            jnp.where(
                ((x - x[other]) ** 2 + (y - y[other]) ** 2 < reach**2) & (numbers != other),
                np.uint32(1 << other - first),
                np.uint32(0),
            )
            for other in range(first, min(first + _WORD, count))
        )
        return functools.reduce(jnp.bitwise_or, bits)

    masks = materialise([mask(first) for first in range(0, count, _WORD)])
    counts = functools.reduce(jnp.add, map(jax.lax.population_count, masks))
    return Nearby(masks, counts.max().astype(jnp.int32))


def nearby_if_many(x: Array, y: Array, reach: ArrayLike | None) -> Nearby | None:
    return nearby(x, y, reach) if len(x) > _FEW and reach is not None else None


def fold_others[T](
    update: Callable[[T, PyTree, Array], T], first: T, values: PyTree, near: Nearby | None
) -> T:
    """Fold `update(carry, other's values, counts)` over each robot's others, in their order.

    Those are the ones that are `near`, or else all. Where `counts` is false it must change nothing.
    """
    any_leaf = min(jax.tree.leaves(values), key=jnp.ndim)
    if (count := len(any_leaf)) <= 2:
        return update(first, take(values, np.s_[::-1]), jnp.array(True)) if count == 2 else first
    if near is None:
        numbers = _numbers(any_leaf)

        def visit(other: Array, carry: T) -> T:
            row = jax.tree.map(lambda leaf: read(leaf, other)[None], values)
            return update(carry, row, numbers != other)

        return jax.lax.fori_loop(0, count, visit, first, unroll=min(count, _FEW))

    def visit_next(_: Array, state: tuple[T, list[Array]]) -> tuple[T, list[Array]]:
        masks, index, counts = _pop(state[1])
        return update(state[0], materialise(gather(values, index)), counts), masks

    return jax.lax.fori_loop(0, near.most, visit_next, (first, near.masks))[0]


def nearest(x: Array, y: Array, eligible: Array, count: int) -> list[tuple[Array, Array]]:
    """The `count` nearest others that are `eligible`: each one's number, and whether it exists."""
    numbers = _numbers(x)

    def insert(other: Array, keys: list[Array]) -> list[Array]:
        # A distance's lowest bits give way to the robot's number, so one comparison ranks both.
        square = (x - read(x, other)) ** 2 + (y - read(y, other)) ** 2
        key = jax.lax.bitcast_convert_type(square, jnp.int32) & -MAX_ROBOTS | other
        key, kept = jnp.where(read(eligible, other) & (numbers != other), key, _NOBODY), []
        for old in keys:
            kept.append(jnp.minimum(old, key))
            key = jnp.maximum(old, key)
        return kept

    none = [jnp.full(x.shape, _NOBODY, jnp.int32)] * count
    keys = jax.lax.scan(
        lambda keys, other: (insert(other, keys), None),
        none,
        jnp.arange(len(x), dtype=jnp.int32),
        unroll=min(len(x), 8),
    )[0]
    return [(jnp.minimum(key % MAX_ROBOTS, len(x) - 1), key < _NOBODY) for key in materialise(keys)]


def gather[T](values: T, index: Array) -> T:
    """For each robot, the values of the one that `index` names."""

    def pick(leaf: Array) -> Array:
        within = jnp.expand_dims(index, range(1, 1 + leaf.ndim - index.ndim))
        return jnp.take_along_axis(leaf, within.astype(jnp.uint32), 0, mode="promise_in_bounds")

    return jax.tree.map(pick, values)


def _numbers(like: Array) -> np.ndarray:
    return np.arange(len(like), dtype=np.int32).reshape(-1, *[1] * (like.ndim - 1))


@fused
def _pop(masks: list[Array]) -> tuple[list[Array], Array, Array]:
    """Clear the lowest bit; also return its number, and whether there was one."""
    index, found, rest = jnp.int32(0), jnp.array(False), []
    for word, mask in enumerate(masks):
        is_first = (mask != 0) & ~found
        lowest = jax.lax.population_count(~mask & (mask - 1)).astype(jnp.int32)
        index, found = jnp.where(is_first, _WORD * word + lowest, index), found | is_first
        rest.append(jnp.where(is_first, mask & (mask - 1), mask))
    return rest, index, found
