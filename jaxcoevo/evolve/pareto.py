"""Pareto fronts and crowding (Deb et al., 2002). Objectives are maximised, and [members, count].

Members are ordered by comparing all pairs, 32 rivals to a kernel. For the usual populations that
fills a CPU's vector registers, and is many times faster than XLA's sort or its reductions.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

_WORD = 32
_MOST_COUNTED = 1024  # members; three numbers below this fit in one integer


def fronts(objectives: Array, active: ArrayLike = True) -> Array:
    """Return each member's front, [members], from 0 for those that no other dominates.

    Objectives where `active`, [count], is False are ignored.

    >>> fronts(jnp.array([[1, 3], [2, 2], [1, 2], [1, 2], [0, 0]])).tolist()
    [0, 0, 1, 1, 2]
    """
    columns = jnp.where(active, objectives, 0).T

    def dominating(_: None, rivals: Array) -> tuple[None, Array]:
        def dominates(rival: Array) -> Array:
            pairs = list(zip(rival, columns, strict=True))
            no_worse = jax.tree.reduce(jnp.logical_and, [other >= own for other, own in pairs])
            return no_worse & jax.tree.reduce(jnp.logical_or, [other > own for other, own in pairs])

        bits = [
            jnp.where(dominates(r), jnp.uint32(1 << k), jnp.uint32(0)) for k, r in enumerate(rivals)
        ]
        return None, jax.tree.reduce(jnp.bitwise_or, bits)

    # A bit for each member that dominates, [words, members].
    _, dominators = jax.lax.scan(dominating, None, _in_words(columns.T, 0))

    def peel(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        front, left = carry
        bits = jnp.uint32(_in_words(left, False)) << jnp.arange(_WORD, dtype=jnp.uint32)
        held = dominators & bits.sum(axis=1, dtype=jnp.uint32, keepdims=True)
        left = jax.tree.reduce(jnp.bitwise_or, list(held)) != 0
        return front + left, left

    first = jnp.zeros(len(objectives), jnp.int32), jnp.ones(len(objectives), bool)
    return jax.lax.while_loop(lambda carry: carry[1].any(), peel, first)[0]


def crowding(objectives: Array, front: Array, active: ArrayLike = True) -> Array:
    """Return each member's crowding distance within its front, [members], as pymoo defines it.

    That is the mean over objectives of the gap between its two neighbours, as a share of the
    front's range, and infinite at the ends. Equal values are ordered by index. Pass fronts that are
    all 0 for the distance within the whole pool.
    """
    index = jnp.arange(len(objectives), dtype=jnp.int32)
    first = _count_below(front)
    last = len(front) - 1 - _count_below(-front)

    def gap(values: Array) -> Array:
        place = places(front, values, index)
        ordered = (
            jnp.zeros_like(values)
            .at[place]
            .set(values, mode="promise_in_bounds", unique_indices=True)
        )
        lower, upper, least, most = (
            ordered.at[at].get(mode="clip", wrap_negative_indices=False)
            for at in (place - 1, place + 1, first, last)
        )
        within = jnp.where(
            (place == first) | (place == last), jnp.inf, (upper - lower) / (most - least)
        )
        return jnp.where(most > least, within, 0.0)

    active = jnp.broadcast_to(active, objectives.shape[1:])
    gaps = jnp.where(active[:, None], jax.vmap(gap)(objectives.T), 0)
    return jnp.where(last - first < 2, jnp.inf, jax.tree.reduce(jnp.add, list(gaps)) / active.sum())


def places(front: Array, values: Array, tie_break: Array) -> Array:
    """Return each member's place from 0: by front, then by value, then by `tie_break`.

    Each is [members], and `tie_break` is a permutation of their indices.
    """
    if len(front) > _MOST_COUNTED:
        return jnp.int32(jnp.argsort(jnp.lexsort((tie_break, values, front))))
    return _count_below((front * _MOST_COUNTED + _count_below(values)) * _MOST_COUNTED + tie_break)


def _count_below(values: Array) -> Array:
    """How many of `values` are less than each."""

    def add(count: Array, rivals: Array) -> tuple[Array, None]:
        for rival in rivals:
            count = jnp.where(rival < values, count + 1, count)
        return count, None

    most = jnp.iinfo(values.dtype).max if values.dtype.kind == "i" else jnp.inf
    return jax.lax.scan(add, jnp.zeros(len(values), jnp.int32), _in_words(values, most))[0]


def _in_words(values: Array, padding: ArrayLike) -> Array:
    """From [members, ...] to [words, 32, ...]."""
    room = [(0, -len(values) % _WORD)] + [(0, 0)] * (values.ndim - 1)
    return jnp.pad(values, room, constant_values=padding).reshape(-1, _WORD, *values.shape[1:])
