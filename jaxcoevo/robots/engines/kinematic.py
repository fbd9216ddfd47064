"""Discs with no physics. They move as commanded, slide along solids and push each other apart."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jaxcoevo.arrays import select
from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.arrays.trigonometry import cos_sin, wrap
from jaxcoevo.robots.arenas import Layout
from jaxcoevo.robots.engines.base import Engine, Hook, Masks, Sides, Snapshot, Step, first_steps
from jaxcoevo.robots.engines.collisions import is_jammed
from jaxcoevo.robots.geometry import (
    Box,
    Place,
    Pose,
    fold_boxes,
    greater,
    inverse_length,
    lesser,
)
from jaxcoevo.robots.neighbours import Nearby, fold_others, nearby_if_many
from jaxcoevo.robots.robot import Robot
from jaxcoevo.robots.sensing.rays import proximity

_MOST_OVERLAP = 1e-3  # m, with a solid


class KinematicEngine(Engine[Pose]):
    """The fastest engine. It plays a decision as one move, and has no surface."""

    name: ClassVar[str] = "kinematic"
    version: ClassVar[int] = 1
    cpu_tile: ClassVar[int] = 256

    def resume(self, snapshot: Snapshot) -> Pose:
        return Pose(snapshot.x, snapshot.y, snapshot.yaw)

    def drive(
        self, key: Array, layout: Layout, bodies: Pose, speeds: Sides, hook: Hook
    ) -> tuple[Pose, Masks]:
        return _move(self.robot, hook, layout.solids, bodies, speeds)

    def look(self, layout: Layout, bodies: Pose) -> tuple[Pose, Array]:
        return bodies, proximity(self.robot, layout.solids, bodies)


@episodes_last
def _move(
    robot: Robot, hook: Hook, layout: Layout, pose: Pose, speeds: Sides
) -> tuple[Pose, Masks]:
    is_cut = hook.cuts_motors(pose.x, pose.y)
    left, right = (jnp.where(is_cut, 0.0, each * robot.decision_time) for each in speeds)
    advance, turn = (left + right) / 2, (right - left) * (0.5 / robot.half_track)
    cos, sin = cos_sin(pose.yaw + turn / 2)
    x, y = materialise((pose.x + advance * cos, pose.y + advance * sin))
    near = nearby_if_many(pose.x, pose.y, 2 * robot.reach)
    x, y = materialise(_clear_of_solids(robot, layout, pose, *_apart(robot, x, y, near)))
    if len(x) > 2 or len(robot.members) > 1:  # two like robots hold each other off
        x, y = materialise(
            select(is_jammed(robot, (pose.x, pose.y), (x, y), near), (pose.x, pose.y), (x, y))
        )
    each_step = ((x - pose.x) ** 2 + (y - pose.y) ** 2) * robot.steps_per_decision**-2
    flags = hook.flags(Step(pose.x, pose.y, is_cut, each_step))
    masks = tuple(jnp.where(flag, first_steps(robot.steps_per_decision), 0) for flag in flags)
    return Pose(x, y, wrap(pose.yaw + turn)), masks


def _apart(robot: Robot, x: Array, y: Array, near: Nearby | None) -> Place:
    """Of two that overlap, the lighter gives way more."""

    def push(place: Place, other: tuple[Array, Array, Robot], counts: Array) -> Place:
        away_x, away_y = x - other[0], y - other[1]
        overlap = (robot.hull_radius + other[2].hull_radius) * inverse_length(away_x, away_y) - 1
        share = other[2].mass / (robot.mass + other[2].mass)
        given = jnp.where(counts, share * greater(overlap, 0.0), 0.0)
        return place[0] + given * away_x, place[1] + given * away_y

    return fold_others(push, (x, y), (x, y, robot), near)


def _clear_of_solids(robot: Robot, layout: Layout, old: Pose, x: Array, y: Array) -> Place:
    radius, floor = robot.hull_radius, layout.floor

    def within_walls(x: Array, y: Array) -> Place:
        wide, deep = floor.half_width - radius, floor.half_height - radius
        return jnp.clip(x, floor.x - wide, floor.x + wide), jnp.clip(
            y, floor.y - deep, floor.y + deep
        )

    def push_out(place: tuple[Array, Array], box: Box) -> Place:
        gap, out_x, out_y = box.gap(*place)
        overlap = greater(radius - gap, 0.0)
        return place[0] + overlap * out_x, place[1] + overlap * out_y

    def clearance(x: Array, y: Array) -> Array:
        far = jnp.zeros_like(x) + (radius - _MOST_OVERLAP) ** 2
        return fold_boxes(
            lambda least, box: lesser(least, box.squared_distance(x, y)), far, layout.obstacles
        )

    if not len(layout.obstacles.x):
        return within_walls(x, y)
    x, y = within_walls(*fold_boxes(push_out, (x, y), layout.obstacles))
    # In a gap that is too narrow each side pushes it into the other, and would work it through.
    is_wedged = clearance(x, y) < clearance(old.x, old.y)
    return jnp.where(is_wedged, old.x, x), jnp.where(is_wedged, old.y, y)
