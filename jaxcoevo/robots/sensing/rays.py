"""Proximity rays."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import select
from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.arrays.trigonometry import cos_sin
from jaxcoevo.robots.arenas import Layout
from jaxcoevo.robots.geometry import (
    TINY,
    Box,
    Pose,
    fold_boxes,
    greater,
    lesser,
    rotate,
    with_sign,
)
from jaxcoevo.robots.neighbours import fold_others, nearby_if_many
from jaxcoevo.robots.robot import Robot


class Lines(NamedTuple):
    """Each starts at a point, and runs along a unit vector."""

    x: Array
    y: Array
    way_x: Array
    way_y: Array

    def crossing(self, box: Box) -> tuple[Array, Array]:
        """How far along it enters a box, and leaves it. If it misses, it leaves first."""
        x, y = box.inward(box.x - self.x, box.y - self.y)
        way_x, way_y = box.inward(self.way_x, self.way_y)
        inverse_x, inverse_y = (1 / jnp.where(jnp.abs(w) < TINY, TINY, w) for w in (way_x, way_y))
        half_x, half_y = with_sign(box.half_width, inverse_x), with_sign(box.half_height, inverse_y)
        ends = (
            greater((x - half_x) * inverse_x, (y - half_y) * inverse_y),
            lesser((x + half_x) * inverse_x, (y + half_y) * inverse_y),
        )
        if box.radius is None:
            return ends
        along, across = rotate(x, y, way_x, -way_y)
        chord = box.radius**2 - across**2
        half = with_sign(jnp.sqrt(jnp.abs(chord)), chord)
        return select(box.radius > 0, (along - half, along + half), ends)

    def shortened(self, reach: Array, obstacles: Box) -> Array:
        """`reach`, or the distance to the first obstacle if that is less."""

        def shorten(reach: Array, box: Box) -> Array:
            enter, leave = self.crossing(box)
            return jnp.where((enter <= leave) & (leave > 0), lesser(reach, enter), reach)

        return fold_boxes(shorten, reach, obstacles) if len(obstacles.x) else reach


@episodes_last
def proximity(robot: Robot, layout: Layout, pose: Pose) -> Array:
    """The rays' readings, [robots, rays]: 1 at no distance, and 0 from the rays' range on.

    They carry no noise. A robot that has fewer rays than its team's most reads 0 for the rest.
    """
    if robot.ray_mounts or not robot.rays:
        return materialise(_mounted(robot, layout, pose))
    distance = cast_rays(layout, pose, robot.rays)
    return materialise(greater(1 - distance / robot.ray_range, 0.0).swapaxes(0, 1))


def padded_mounts(mounts: Sequence[Sequence[Sequence[float]]], size: int) -> np.ndarray:
    """Each robot's sensors, as [size + 1, robots, sensors, 1]. The last row says which exist."""
    table = np.zeros((len(mounts), max(map(len, mounts)), size + 1), np.float32)
    for rows, own in zip(table, mounts, strict=True):
        rows[: len(own)] = np.reshape([(*mount, 1) for mount in own], (-1, size + 1))
    return table.transpose(2, 0, 1)[..., None]


def _mounted(robot: Robot, layout: Layout, pose: Pose) -> Array:
    """These also see other robots."""
    members = robot.members
    ahead, left, angle, exists = padded_mounts([each.ray_mounts for each in members], 3)
    cos, sin = (part[:, None] for part in materialise(cos_sin(pose.yaw)))
    aside_x, aside_y = rotate(ahead, left, cos, sin)
    x, y = pose.x[:, None] + aside_x, pose.y[:, None] + aside_y
    rays = Lines(x, y, *rotate(np.cos(angle), np.sin(angle), cos, sin))

    def meet(reach: Array, other: PyTree, counts: Array) -> Array:
        to_x, to_y, radius, counts = (
            part[:, None] if np.ndim(part) else part
            for part in (*other[:2], other[2].hull_radius, counts)
        )
        along, across = rotate(to_x - x, to_y - y, rays.way_x, -rays.way_y)
        chord = radius**2 - across**2
        hit = along - jnp.sqrt(jnp.abs(chord))
        return jnp.where(counts & (along > 0) & (chord > 0), lesser(reach, hit), reach)

    furthest = max(each.ray_range + each.hull_radius for each in members) + robot.widest
    reach = rays.shortened(rays.crossing(layout.floor)[1], layout.obstacles)
    near = nearby_if_many(pose.x, pose.y, furthest)
    reach = fold_others(meet, reach, (pose.x, pose.y, robot), near)
    ranges = np.float32([each.ray_range * math.cos(each.ray_tilt) for each in members])
    return greater(1 - greater(reach, 0.0) * (1 / ranges[:, None, None]), 0.0) * exists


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
    lines = Lines(pose.x, pose.y, *ray_directions(pose.yaw, rays))  # each serves opposite rays

    def shorten(reach: tuple[Array, Array], box: Box) -> tuple[Array, Array]:
        ahead, behind = reach
        enter, leave = lines.crossing(box)
        hit = enter <= leave
        return (
            jnp.where(hit & (leave > 0), lesser(ahead, enter), ahead),
            jnp.where(hit & (enter < 0), lesser(behind, -leave), behind),
        )

    enter, leave = lines.crossing(layout.floor)
    reach = materialise(fold_boxes(shorten, (leave, -enter), layout.obstacles))
    return greater(materialise(jnp.concatenate(reach)), 0.0)
