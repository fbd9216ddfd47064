"""Where other things are, as each robot sees them."""

import functools

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.arrays.trigonometry import arctan2, cos_sin, wrap
from jaxcoevo.robots.geometry import Pose, inverse_length, rotate
from jaxcoevo.robots.neighbours import gather, nearest


def bearing(pose: Pose, x: Array, y: Array) -> Array:
    """The direction of a point as a share of a half turn, in [−1, 1). Left is positive."""
    return wrap(arctan2(y - pose.y, x - pose.x) - pose.yaw) / jnp.pi


def range_and_bearing(pose: Pose, x: ArrayLike, y: ArrayLike) -> Array:
    """To one point, or to one for each robot: the distance, and the bearing's sine and cosine.

    The result is [robots, 3]. The sine is positive to the left, and the cosine ahead.
    """
    return _towards(pose, *(jnp.broadcast_to(jnp.float32(part), pose.x.shape) for part in (x, y)))


def nearest_robots(pose: Pose, reach: float, count: int = 1, among: ArrayLike = True) -> Array:
    """A range and bearing sensor, [robots, count, 3], for the nearest `count` others in `reach`.

    Each gives its closeness, from 1 at no distance to 0 at `reach`, and its bearing's sine and
    cosine. All are 0 where there are fewer. `among`, [robots], says which can be sensed.
    """
    sense = episodes_last(functools.partial(_nearest_robots, count))
    return sense(pose, reach, jnp.broadcast_to(jnp.asarray(among, bool), pose.x.shape))


def _polar(pose: Pose, x: Array, y: Array) -> tuple[Array, Array, Array]:
    (cos, sin), x, y = materialise(cos_sin(pose.yaw)), x - pose.x, y - pose.y
    scale = materialise(inverse_length(x, y))
    ahead, left = rotate(x * scale, y * scale, cos, -sin)
    return (x * x + y * y) * scale, left, ahead


@episodes_last
def _towards(pose: Pose, x: Array, y: Array) -> Array:
    return jnp.stack(materialise(_polar(pose, x, y)), axis=1)


def _nearest_robots(count: int, pose: Pose, reach: float, among: Array) -> Array:
    readings = []
    for index, exists in nearest(pose.x, pose.y, among, count):
        distance, *way = _polar(pose, *materialise(gather((pose.x, pose.y), index)))
        parts = 1 - distance / reach, *way
        readings += [jnp.where(exists & (distance < reach), part, 0.0) for part in parts]
    return jnp.stack(materialise(readings), axis=1).reshape(len(among), count, 3, -1)
