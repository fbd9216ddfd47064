"""Array helpers that any domain's step functions may use."""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike


def select(condition: ArrayLike, if_true: Any, if_false: Any) -> Any:
    """`jnp.where` over pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def take(values: Any, index: Any) -> Any:
    """Index the leading axis of every leaf."""
    return jax.tree.map(lambda leaf: leaf[index], values)


def join(*parts: Any) -> Any:
    """Concatenate pytrees along their leaves' leading axis."""
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *parts)


def stack(parts: Iterable[Any]) -> Any:
    """Stack pytrees on a new leading axis, as NumPy arrays."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *parts)
