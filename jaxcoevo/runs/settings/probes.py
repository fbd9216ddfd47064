"""Know a function by what it returns for fixed inputs."""

import math
import zlib
from collections.abc import Callable

import jax
import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree

PROBES = 16


def probe(function: Callable[[PyTree], Array], example: PyTree) -> Array:
    """Its results for `PROBES` arguments that are shaped as `example` is."""

    def fill(path: jax.tree_util.KeyPath, leaf: Array) -> np.ndarray:
        # Seeded by its own name, so that a field added later changes no other.
        random = np.random.RandomState(zlib.crc32(jax.tree_util.keystr(path).encode()))
        values = random.uniform(-0.5, 1, (PROBES, *leaf.shape))
        if leaf.dtype == bool:
            return values > 0
        return (values if leaf.dtype.kind == "f" else np.int32(500 * values)).astype(leaf.dtype)

    return jax.jit(jax.vmap(function))(jax.tree.map_with_path(fill, example))


def summed(results: Array) -> str:
    """One number that feels every value and its sign, and in which none cancels another."""
    values = np.nan_to_num(np.ravel(results).astype(float), posinf=0, neginf=0)
    weights = np.random.RandomState(0).uniform(0, 1, len(values))
    return f"{(2 * np.abs(values) + weights * values).sum():.7g}"


def are_alike(first: str | None, second: str | None) -> bool:
    """Whether two names are one, where a number after "~" may be rounded another device's way."""
    (name, _, number), (other, _, its) = (str(each).partition("~") for each in (first, second))
    try:
        return name == other and (
            number == its or math.isclose(float(number), float(its), rel_tol=2e-5)
        )
    except ValueError:
        return False
