"""Plane geometry: poses and boxes. Lengths are in metres, angles in radians."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

TINY = 1e-18  # keeps a zero length's reciprocal finite
_UNROLLED_BOXES = 8  # more would lengthen compilation for little speed

type Coordinates = Array | np.ndarray | float
type Place = tuple[Array, Array]  # x and y


class Pose(struct.PyTreeNode):
    """Where the robots are. Each leaf is [robots]. Yaw runs from +x towards +y."""

    x: Array
    y: Array
    yaw: Array


class Box(struct.PyTreeNode):
    """Rectangles and discs, by centre and half size. The leaves share one shape.

    The last three are None where none is turned, or none is round, and that work is not compiled.
    """

    x: Array
    y: Array
    half_width: Array
    half_height: Array
    cos: Array | None = None  # of its yaw
    sin: Array | None = None
    radius: Array | None = None  # a disc's, which is also its half size; 0 for a rectangle

    @property
    def extent(self) -> tuple[Array, Array, Array, Array]:
        """The centre and the half size."""
        return self.x, self.y, self.half_width, self.half_height

    @property
    def is_plain(self) -> bool:
        return self.cos is None and self.radius is None

    def like(self, other: Box) -> Box:
        """The same shapes, with at least the leaves that `other` has."""
        zero, box = 0 * self.half_width, self
        if other.cos is not None and self.cos is None:
            box = box.replace(cos=zero + 1, sin=zero)
        needs_radius = other.radius is not None and self.radius is None
        return box.replace(radius=zero) if needs_radius else box

    def inward(self, x: Any, y: Any) -> tuple[Array, Array]:
        """A vector, from the world's axes to the box's."""
        return (x, y) if self.cos is None or self.sin is None else rotate(x, y, self.cos, -self.sin)

    def contains(self, x: Coordinates, y: Coordinates, margin: Coordinates = 0.0) -> Array:
        """Whether a point lies in the box grown by `margin` on each side. Works on NumPy too."""
        x, y = self.inward(x - self.x, y - self.y)
        inside = (abs(x) < self.half_width + margin) & (abs(y) < self.half_height + margin)
        if self.radius is None:
            return inside
        return inside & ((self.radius == 0) | (x**2 + y**2 < (self.radius + margin) ** 2))

    def squared_distance(self, x: Coordinates, y: Coordinates) -> Array:
        """The squared distance from a point, 0 inside. Works on NumPy too."""
        x, y = self.inward(x - self.x, y - self.y)
        half_width, half_height = self._core
        square = (abs(x) - half_width).clip(0) ** 2 + (abs(y) - half_height).clip(0) ** 2
        if self.radius is None:
            return square
        return (square.__array_namespace__().sqrt(square) - self.radius).clip(0) ** 2

    def gap(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """To a point: the distance, which is negative inside, and the outward normal's x and y."""
        gap, out_x, out_y = signed_distance(*self.inward(x - self.x, y - self.y), *self._core)
        if self.cos is not None and self.sin is not None:
            out_x, out_y = rotate(out_x, out_y, self.cos, self.sin)
        return gap if self.radius is None else gap - self.radius, out_x, out_y

    def listed(self) -> list[Shape]:
        """Each of them as plain numbers, on the host."""
        yaw = 0 if self.cos is None else np.arctan2(np.asarray(self.sin), self.cos)
        is_round = self.radius is not None and np.asarray(self.radius) > 0
        columns = np.broadcast_arrays(*self.extent, yaw, is_round)
        return [*map(Shape, *(column.ravel().tolist() for column in columns), strict=True)]

    @property
    def _core(self) -> tuple[Array, Array]:
        if self.radius is None:
            return self.half_width, self.half_height
        return self.half_width - self.radius, self.half_height - self.radius


class Shape(NamedTuple):
    x: float
    y: float
    half_width: float
    half_height: float
    yaw: float = 0.0
    is_round: bool = False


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
