"""Plane geometry: poses and axis-aligned boxes. Lengths are in metres, angles in radians."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

TINY = 1e-18  # keeps a zero length's reciprocal finite
_UNROLLED_BOXES = 8  # more would lengthen compilation for little speed

type Coordinates = Array | np.ndarray | float


class Pose(struct.PyTreeNode):
    """Where the robots are. Each leaf is [robots]. Yaw runs from +x towards +y."""

    x: Array
    y: Array
    yaw: Array


class Box(struct.PyTreeNode):
    """Axis-aligned rectangles, by centre and half size. The leaves share one shape."""

    x: Array
    y: Array
    half_width: Array
    half_height: Array

    def contains(self, x: Coordinates, y: Coordinates, margin: Coordinates = 0.0) -> Array:
        """Whether a point lies in the box grown by `margin` on each side. Works on NumPy too."""
        return (abs(self.x - x) < self.half_width + margin) & (
            abs(self.y - y) < self.half_height + margin
        )

    def squared_distance(self, x: Coordinates, y: Coordinates) -> Array:
        """The squared distance from a point, 0 inside. Works on NumPy too."""
        beyond_x = (abs(self.x - x) - self.half_width).clip(0)
        beyond_y = (abs(self.y - y) - self.half_height).clip(0)
        return beyond_x**2 + beyond_y**2


# XLA's own minimum and maximum carry NaNs through, which takes a CPU several instructions, not one.
def lesser(a: ArrayLike, b: ArrayLike) -> Array:
    return jnp.where(jnp.less(a, b), a, b)


def greater(a: ArrayLike, b: ArrayLike) -> Array:
    return jnp.where(jnp.greater(a, b), a, b)


def with_sign(magnitude: ArrayLike, sign: Array) -> Array:
    return jnp.where(sign < 0, jnp.negative(magnitude), magnitude)


def inverse_root(square: Array) -> Array:
    # On a CPU, JAX 0.12 cannot vectorise a loop that holds `rsqrt`, or `1 / sqrt`.
    return jnp.sqrt(1 / (square + TINY))


def inverse_length(x: Array, y: Array) -> Array:
    return inverse_root(x * x + y * y)


def length(x: Array, y: Array) -> Array:
    return jnp.sqrt(x * x + y * y)


def rotate(x: ArrayLike, y: ArrayLike, cos: Array, sin: Array) -> tuple[Array, Array]:
    """From a robot's frame to the world's; with `-sin`, back."""
    return cos * x - sin * y, sin * x + cos * y


def signed_distance(
    x: Array, y: Array, half_width: ArrayLike, half_height: ArrayLike
) -> tuple[Array, Array, Array]:
    """From a box at the origin to a point: the distance, negative inside, and the normal's x, y."""
    over_x, over_y = jnp.abs(x) - half_width, jnp.abs(y) - half_height
    beyond_x, beyond_y = greater(over_x, 0.0), greater(over_y, 0.0)
    at_corner = (over_x > 0) & (over_y > 0)
    scale = inverse_length(beyond_x, beyond_y)
    faces_x = over_x > over_y
    return (
        jnp.where(at_corner, (over_x**2 + over_y**2) * scale, greater(over_x, over_y)),
        with_sign(jnp.where(at_corner, over_x * scale, faces_x), x),
        with_sign(jnp.where(at_corner, over_y * scale, ~faces_x), y),
    )


def fold_boxes[T](update: Callable[[T, Box], T], initial: T, boxes: Box) -> T:
    """Fold `update(carry, box)` over the leading axis of `boxes`."""
    unroll = max(1, min(len(boxes.x), _UNROLLED_BOXES))
    return jax.lax.scan(lambda c, box: (update(c, box), None), initial, boxes, unroll=unroll)[0]


def rolled(values: Array, shift: int) -> Array:
    """Each robot's `shift`th neighbour's value. For two that is a reversal, which is faster."""
    return values[::-1] if len(values) == 2 else jnp.roll(values, shift, axis=0)
