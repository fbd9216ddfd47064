"""What a robot can sense, as pure functions of the poses. Robots are the leading axis."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.arrays.trigonometry import arctan2, cos_sin, wrap
from jaxcoevo.robots.arenas import Layout
from jaxcoevo.robots.geometry import (
    TINY,
    Box,
    Pose,
    fold_boxes,
    greater,
    lesser,
    rolled,
    rotate,
    with_sign,
)
from jaxcoevo.robots.robot import Robot


def bearing(pose: Pose, x: Array, y: Array) -> Array:
    """The direction of a point as a share of a half turn, in [−1, 1). Left is positive."""
    return wrap(arctan2(y - pose.y, x - pose.x) - pose.yaw) / jnp.pi


@episodes_last
def proximity(robot: Robot, layout: Layout, pose: Pose) -> Array:
    """The rays' readings, [robots, rays]: 1 at no distance, and 0 from the rays' range on.

    They carry no noise.
    """
    if robot.ray_mounts:
        return materialise(greater(1 - _cast_mounted(robot, layout, pose) / robot.ray_range, 0.0))
    distance = cast_rays(layout, pose, robot.rays)
    return materialise(greater(1 - distance / robot.ray_range, 0.0).swapaxes(0, 1))


def _cast_mounted(robot: Robot, layout: Layout, pose: Pose) -> Array:
    """The distance along each ray to a solid or another robot, [robots, rays, episodes]."""
    ahead, left, angle = np.float32(robot.ray_mounts).T[:, :, None]
    cos, sin = (part[:, None] for part in materialise(cos_sin(pose.yaw)))
    aside_x, aside_y = rotate(ahead, left, cos, sin)
    x, y = pose.x[:, None] + aside_x, pose.y[:, None] + aside_y
    way_x, way_y = rotate(np.cos(angle), np.sin(angle), cos, sin)
    inverse_x, inverse_y = (1 / jnp.where(jnp.abs(w) < TINY, TINY, w) for w in (way_x, way_y))

    def shorten(reach: Array, box: Box) -> Array:
        enter, leave = _crossing(box, x, y, inverse_x, inverse_y)
        return jnp.where((enter <= leave) & (leave > 0), lesser(reach, enter), reach)

    reach = _crossing(layout.floor, x, y, inverse_x, inverse_y)[1]
    reach = fold_boxes(shorten, reach, layout.obstacles) if len(layout.obstacles.x) else reach
    for shift in range(1, len(x)):
        to_x, to_y = rolled(pose.x, shift)[:, None] - x, rolled(pose.y, shift)[:, None] - y
        along, across = rotate(to_x, to_y, way_x, -way_y)
        chord = robot.hull_radius**2 - across**2
        hit = along - jnp.sqrt(jnp.abs(chord))
        reach = jnp.where((along > 0) & (chord > 0), lesser(reach, hit), reach)
    return greater(reach, 0.0) * (1 / math.cos(robot.ray_tilt))


def _crossing(
    box: Box, x: Array, y: Array, inverse_x: Array, inverse_y: Array
) -> tuple[Array, Array]:
    """Where each line from a point enters and leaves a box."""
    x, y = box.x - x, box.y - y
    half_x, half_y = with_sign(box.half_width, inverse_x), with_sign(box.half_height, inverse_y)
    return (
        greater((x - half_x) * inverse_x, (y - half_y) * inverse_y),
        lesser((x + half_x) * inverse_x, (y + half_y) * inverse_y),
    )


def interpolate(x: Array, knots: Sequence[float], values: Sequence[float]) -> Array:
    """A sensor's response curve. Unlike `jnp.interp` it needs no look-up, so it vectorises."""
    result = jnp.full_like(x, values[-1])
    for index in reversed(range(len(knots) - 1)):
        slope = (values[index + 1] - values[index]) / (knots[index + 1] - knots[index])
        result = jnp.where(x < knots[index + 1], values[index] + slope * (x - knots[index]), result)
    return result


def ray_directions(yaw: Array, rays: int) -> tuple[Array, Array]:
    """The unit vectors of the first half of a ring, as x and y, [rays / 2, ...]."""
    ahead = materialise(cos_sin(yaw))
    angles = (math.tau * ray / rays for ray in range(1, rays // 4))
    x, y = zip(ahead, *(rotate(math.cos(a), math.sin(a), *ahead) for a in angles), strict=True)
    # The second quarter is the first one, turned by a right angle.
    return materialise((jnp.stack([*x, *(-part for part in y)]), jnp.stack([*y, *x])))


def cast_rays(layout: Layout, pose: Pose, rays: int) -> Array:
    """The distance along each ray to an obstacle or a wall, [rays, robots, ...]."""
    inverse_x, inverse_y = (
        1 / jnp.where(jnp.abs(part) < TINY, TINY, part) for part in ray_directions(pose.yaw, rays)
    )

    def crossing(box: Box) -> tuple[Array, Array]:
        return _crossing(box, pose.x, pose.y, inverse_x, inverse_y)  # a line serves opposite rays

    def shorten(reach: tuple[Array, Array], box: Box) -> tuple[Array, Array]:
        ahead, behind = reach
        enter, leave = crossing(box)
        hit = enter <= leave
        return (
            jnp.where(hit & (leave > 0), lesser(ahead, enter), ahead),
            jnp.where(hit & (enter < 0), lesser(behind, -leave), behind),
        )

    enter, leave = crossing(layout.floor)
    reach = materialise(fold_boxes(shorten, (leave, -enter), layout.obstacles))
    return greater(materialise(jnp.concatenate(reach)), 0.0)
