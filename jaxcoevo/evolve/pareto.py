"""Pareto fronts and crowding (Deb et al., 2002). Objectives are maximised, and [members, count].

Everything compares all pairs at once and nothing sorts, which is the faster way on a CPU and on an
accelerator for populations of up to some thousands.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

_WORD = 32


def fronts(objectives: Array, active: ArrayLike = True) -> Array:
    """Return each member's front, [members], from 0 for those that no other dominates.

    Objectives where `active`, [count], is False are ignored.

    >>> fronts(jnp.array([[1, 3], [2, 2], [1, 2], [1, 2], [0, 0]])).tolist()
    [0, 0, 1, 1, 2]
    """
    size = len(objectives)
    columns = jnp.where(active, objectives, 0).T
    words = -(-size // _WORD)
    padded = jnp.pad(columns, ((0, 0), (0, words * _WORD - size))).reshape(-1, words, _WORD, 1)
    pairs = list(zip(padded, columns, strict=True))
    no_worse = jax.tree.reduce(jnp.logical_and, [other >= own for other, own in pairs])
    better = jax.tree.reduce(jnp.logical_or, [other > own for other, own in pairs])
    dominators = _pack(no_worse & better)  # a bit for each other member, [words, members]

    def peel(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        rank, left = carry
        mask = _pack(jnp.pad(left, (0, words * _WORD - size)).reshape(words, _WORD, 1))
        left = ((dominators & mask) != 0).any(axis=0)
        return rank + left, left

    first = jnp.zeros(size, jnp.int32), jnp.ones(size, bool)
    return jax.lax.while_loop(lambda carry: carry[1].any(), peel, first)[0]


def crowding(objectives: Array, front: Array, active: ArrayLike = True) -> Array:
    """Return each member's crowding distance within its front, [members], as pymoo defines it.

    That is the mean over objectives of the gap between its two neighbours, as a share of the
    front's range, and infinite at the ends. Equal values are ordered by index. Pass fronts that are
    all 0 for the distance within the whole pool.
    """
    index = jnp.arange(len(objectives))
    together, earlier = front[:, None] == front, index[:, None] < index

    def gap(values: Array) -> Array:
        others = values[:, None]
        below = (others < values) | ((others == values) & earlier)
        above = (others > values) | ((others == values) & earlier.T)
        lower = jnp.where(together & below, others, -jnp.inf).max(axis=0)
        upper = jnp.where(together & above, others, jnp.inf).min(axis=0)
        least = jnp.where(together, others, jnp.inf).min(axis=0)
        most = jnp.where(together, others, -jnp.inf).max(axis=0)
        return jnp.where(most > least, (upper - lower) / (most - least), 0.0)

    active = jnp.broadcast_to(active, objectives.shape[1:])
    gaps = [jnp.where(on, gap(values), 0) for values, on in zip(objectives.T, active, strict=True)]
    return jnp.where(together.sum(axis=0) <= 2, jnp.inf, sum(gaps) / active.sum())


def places(front: Array, distance: Array, luck: Array) -> Array:
    """Return each member's place from 0: by front, then by greater distance, then by `luck`.

    Each is [members], and no two values of `luck` are equal.
    """
    ahead = (distance[:, None] > distance) | (
        (distance[:, None] == distance) & (luck[:, None] < luck)
    )
    ahead = (front[:, None] < front) | ((front[:, None] == front) & ahead)
    return ahead.sum(axis=0, dtype=jnp.int32)


def _pack(flags: Array) -> Array:
    """From [words, 32, n] to [words, n]."""
    bits = jnp.uint32(1) << jnp.arange(_WORD, dtype=jnp.uint32)[:, None]
    return jnp.where(flags, bits, jnp.uint32(0)).sum(axis=1, dtype=jnp.uint32)
