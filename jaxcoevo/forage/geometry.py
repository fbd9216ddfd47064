"""Plane geometry: poses, axis-aligned boxes and rays. Lengths are in metres, angles in radians."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.arrays.lanes import stored
from jaxcoevo.arrays.trigonometry import cos_sin

RAYS = 8
_TINY = 1e-18  # keeps a zero length's reciprocal finite
_UNROLLED_BOXES = 8  # more would lengthen compilation for little speed


class Pose(struct.PyTreeNode):
    """Where the robots are. Each leaf is [2], A then B. Yaw runs from +x towards +y."""

    x: Array
    y: Array
    yaw: Array


class Box(struct.PyTreeNode):
    """Axis-aligned rectangles, by centre and half size. The leaves share one shape."""

    x: Array
    y: Array
    half_width: Array
    half_height: Array

    def contains(self, x: Any, y: Any, margin: Any = 0.0) -> Any:
        """Whether a point lies in the box grown by `margin` on each side. Works on NumPy too."""
        return (abs(x - self.x) < self.half_width + margin) & (
            abs(y - self.y) < self.half_height + margin
        )

    def squared_distance(self, x: Any, y: Any) -> Any:
        """The squared distance from a point, 0 inside. Works on NumPy too."""
        beyond_x = (abs(x - self.x) - self.half_width).clip(0)
        beyond_y = (abs(y - self.y) - self.half_height).clip(0)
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
    return jnp.sqrt(1 / (square + _TINY))


def inverse_length(x: Array, y: Array) -> Array:
    return inverse_root(x * x + y * y)


def length(x: Array, y: Array) -> Array:
    return jnp.sqrt(x * x + y * y)


def rotate(x: ArrayLike, y: ArrayLike, cos: Array, sin: Array) -> tuple[Array, Array]:
    """From a robot's frame to the world's; with `-sin`, back."""
    return cos * x - sin * y, sin * x + cos * y


def partner(values: Any) -> Any:
    """Exchange the robots, which are on the leading axis of every leaf."""
    return jax.tree.map(lambda leaf: leaf[::-1], values)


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


def fold_boxes(update: Any, initial: Any, boxes: Box) -> Any:
    """Fold `update(carry, box)` over the leading axis of `boxes`."""
    unroll = max(1, min(len(boxes.x), _UNROLLED_BOXES))
    return jax.lax.scan(lambda c, box: (update(c, box), None), initial, boxes, unroll=unroll)[0]


def ray_directions(yaw: Array) -> tuple[Array, Array]:
    """The unit vectors along yaw + 45°·k for k < 4, as x and y, [4, ...]. The rest are opposite."""
    cos, sin = stored(cos_sin(yaw))
    diagonal_x, diagonal_y = (cos - sin) * 0.5**0.5, (cos + sin) * 0.5**0.5
    ray_x = jnp.stack([cos, diagonal_x, -sin, -diagonal_y])
    return stored((ray_x, jnp.stack([sin, diagonal_y, cos, diagonal_x])))


def cast_rays(pose: Pose, floor: Box, obstacles: Box) -> Array:
    """The distance along each ray to an obstacle or the floor's edge, [8, 2, ...]."""
    inverse_x, inverse_y = (
        1 / jnp.where(jnp.abs(part) < _TINY, _TINY, part) for part in ray_directions(pose.yaw)
    )

    def crossing(box: Box) -> tuple[Array, Array]:
        """Where each line enters and leaves a box. One line serves two opposite rays."""
        x, y = box.x - pose.x, box.y - pose.y
        half_x = with_sign(box.half_width, inverse_x)
        half_y = with_sign(box.half_height, inverse_y)
        return (
            greater((x - half_x) * inverse_x, (y - half_y) * inverse_y),
            lesser((x + half_x) * inverse_x, (y + half_y) * inverse_y),
        )

    def shorten(reach: tuple[Array, Array], box: Box) -> tuple[Array, Array]:
        ahead, behind = reach
        enter, leave = crossing(box)
        hit = enter <= leave
        return (
            jnp.where(hit & (leave > 0), lesser(ahead, enter), ahead),
            jnp.where(hit & (enter < 0), lesser(behind, -leave), behind),
        )

    enter, leave = crossing(floor)
    reach = stored(fold_boxes(shorten, (leave, -enter), obstacles))
    return greater(stored(jnp.concatenate(reach)), 0.0)
