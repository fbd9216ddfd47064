"""Random numbers for a step's noise. JAX's own draws would cost more than the rest of a step.

They are MurmurHash3's mix of a word and a stride, so one random word gives any number of them.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.arrays.lanes import materialise
from jaxcoevo.arrays.trigonometry import cos_sin


def strides(count: int) -> np.ndarray:
    """What to add to a word for each of its numbers, [count, 1]."""
    return np.arange(count, dtype=np.uint32)[:, None] * np.uint32(0x9E3779B1)


def uniforms(words: Array, strides: ArrayLike) -> Array:
    """In [0, 1), [words, strides, episodes], from [words, episodes] and [strides, episodes]."""
    return jnp.int32(_mixed(words, strides) >> 8).astype(jnp.float32) * 2.0**-24


def normals(words: Array, strides: ArrayLike) -> Array:
    """Two for each word and stride, by Box and Muller's method: [words, 2 × strides, episodes]."""
    bits = _mixed(words, strides)
    first, second = (jnp.int32(half).astype(jnp.float32) for half in (bits >> 12, bits & 0xFFF))
    radius = materialise(jnp.sqrt(-2 * jnp.log((first + 0.5) * 2.0**-20)))
    cos, sin = cos_sin((second + 0.5) * (jnp.pi * 2.0**-11) - jnp.pi)
    return materialise(jnp.concatenate([radius * cos, radius * sin], axis=1))


def _mixed(words: Array, strides: ArrayLike) -> Array:
    bits = words[:, None] + strides
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits = (bits ^ bits >> shift) * jnp.uint32(factor)
    return bits
