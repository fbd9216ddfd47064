"""What a robot can sense, as pure functions of the poses. Robots are the leading axis."""

import math

import jax.numpy as jnp
from jax import Array

from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.arrays.trigonometry import arctan2, cos_sin, wrap
from jaxcoevo.robots.arenas import Layout
from jaxcoevo.robots.geometry import TINY, Box, Pose, fold_boxes, greater, lesser, rotate, with_sign
from jaxcoevo.robots.robot import Robot


def bearing(pose: Pose, x: Array, y: Array) -> Array:
    """The direction of a point as a share of a half turn, in [−1, 1). Left is positive."""
    return wrap(arctan2(y - pose.y, x - pose.x) - pose.yaw) / jnp.pi


@episodes_last
def proximity(robot: Robot, layout: Layout, pose: Pose) -> Array:
    """The rays' readings, [robots, rays]: 1 at no distance, and 0 from the rays' range on.

    Rays pass over other robots, and carry no noise.
    """
    distance = cast_rays(layout, pose, robot.rays)
    return materialise(greater(1 - distance / robot.ray_range, 0.0).swapaxes(0, 1))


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

    enter, leave = crossing(layout.floor)
    reach = materialise(fold_boxes(shorten, (leave, -enter), layout.obstacles))
    return greater(materialise(jnp.concatenate(reach)), 0.0)
