"""Do dear work only in the lanes that need it."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.aliases import PyTree, Table
from jaxcoevo.arrays.lanes import materialise
from jaxcoevo.arrays.scalars import read, write

_IN_BOUNDS: Table = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def redo[T](needed: Array, function: Callable[..., T], args: PyTree, results: T, chunk: int) -> T:
    """Return `results`, with those of `function(*args)` in the lanes where they are `needed`.

    The lanes are the last axes of every leaf, and have the shape of `needed`. An argument may
    have an axis of 1 there, to be broadcast. `function` sees one last axis of `chunk` lanes, or of
    1 for a leaf that is the same in all. Each lane must get a result of its own arguments alone.
    """
    shape, count = needed.shape, needed.size
    chunk = min(chunk, count)

    def flat(leaf: Array) -> Array:
        own, lanes = leaf.shape[: -len(shape)], leaf.shape[-len(shape) :]
        if math.prod(lanes) == 1:
            return leaf.reshape(*own, 1)
        return jnp.broadcast_to(leaf, own + shape).reshape(*own, count)

    args, (order, total) = jax.tree.map(flat, args), _listed(needed.ravel(), chunk)

    def visit(number: Array, results: T) -> T:
        index = materialise(jax.lax.dynamic_slice_in_dim(order, number * chunk, chunk))

        def pick(leaf: Array) -> Array:
            return leaf if leaf.shape[-1] == 1 else leaf.at[..., index].get(**_IN_BOUNDS)

        found = function(*jax.tree.map(pick, args))
        return jax.tree.map(
            lambda old, new: old.at[..., index].set(new, **_IN_BOUNDS), results, found
        )

    done = jax.lax.fori_loop(0, -(-total // chunk), visit, jax.tree.map(flat, results))
    return jax.tree.map(lambda new, old: new.reshape(old.shape), done, results)


def _listed(needed: Array, chunk: int) -> tuple[Array, Array]:
    """The numbers of the lanes in need, and how many they are. The first is repeated as padding."""

    def add(lane: Array, found: tuple[Array, Array]) -> tuple[Array, Array]:
        return write(found[0], found[1], lane), found[1] + read(needed, lane)

    blank = jnp.zeros(len(needed) + chunk, jnp.int32), jnp.int32(0)
    needed = materialise(jnp.int32(needed))
    order, total = jax.lax.fori_loop(jnp.int32(0), len(needed), add, blank)
    return jnp.where(jnp.arange(len(order)) < total, order, order[0]), total
