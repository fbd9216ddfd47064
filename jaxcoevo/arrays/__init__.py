"""Array helpers that any domain's step functions may use."""

from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike


def select[T](condition: ArrayLike, if_true: T, if_false: T) -> T:
    """`jnp.where` over pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def take[T](values: T, index: object) -> T:
    """Index the leading axis of every leaf."""
    return jax.tree.map(lambda leaf: leaf[index], values)


def join[T](*parts: T) -> T:
    """Concatenate pytrees along their leaves' leading axis."""
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *parts)


def stack[T](parts: Iterable[T]) -> T:
    """Stack pytrees on a new leading axis, as NumPy arrays."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *parts)
