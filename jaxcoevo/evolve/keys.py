"""Where every random key comes from."""

import enum

import jax
from jax import Array
from jax.typing import ArrayLike


class Purpose(enum.IntEnum):
    """What a key is for. The values are part of every result: never renumber them."""

    FOUND = 0
    ASK = 1
    TELL = 2
    TRAIN = 3
    SELECT = 4
    TEST = 5


def stream(seed: ArrayLike, purpose: ArrayLike, generation: ArrayLike = 0) -> Array:
    """Return the key for one seed, purpose and generation.

    Keys are derived, never threaded, so a seed's run does not depend on the seeds beside it or on
    where it was resumed.
    """
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), purpose), generation)
