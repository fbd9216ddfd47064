"""Where every random key comes from."""

import enum

import jax
from jax import Array
from jax.typing import ArrayLike


class Purpose(enum.IntEnum):
    """What a key is for. The values are part of every result: never renumber them."""

    INITIAL = 0  # the first population
    ASK = 1
    TELL = 2
    TRAIN = 3
    SELECT = 4
    TEST = 5
    COMPARE = 6  # the seeds' champions with each other
    REPORT = 7  # a champion's reported fitness


def stream(seed: ArrayLike, purpose: ArrayLike, generation: ArrayLike = 0) -> Array:
    """Return the key for one seed, purpose and generation.

    Keys are derived, never threaded, so a seed's run does not depend on the seeds beside it or on
    where it was resumed.
    """
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), purpose), generation)


def streams(seeds: Array, purpose: Purpose, generation: ArrayLike) -> Array:
    """Return `stream`'s key for each of `seeds`."""
    return jax.vmap(stream, (0, None, None))(seeds, purpose, generation)
