"""Where a robot touches things, seen from above. Everything here is elementwise.

The robot is its 32-sided hull and the rectangle that its two wheels span. The rectangle's corners
stand out past the hull, so they turn it at walls and snag on obstacles. The hull's flat sides hold
its heading when it pushes. Each shape is measured without its margin, which rounds it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxcoevo.arrays import select
from jaxcoevo.robots.engines.base import FACETS, MARGIN
from jaxcoevo.robots.geometry import (
    Box,
    greater,
    inverse_length,
    lesser,
    rotate,
    signed_distance,
    with_sign,
)
from jaxcoevo.robots.robot import Robot

_FACET_ANGLE = 2 * jnp.pi / FACETS


class Frame(NamedTuple):
    """Where a robot is. A step rotates the yaw's cosine and sine, and needs no trigonometry."""

    x: Array
    y: Array
    cos: Array
    sin: Array


class Contact(NamedTuple):
    """A point where the robot touches, or may within a step, in the robot's own frame."""

    gap: Array  # negative when it overlaps
    forward: Array  # the unit normal, pointing into the robot
    left: Array
    lever: Array  # the torque of a unit force along the normal
    depth: Array  # how far the point lies from the centre, against the normal

    def point(self) -> tuple[Array, Array]:
        """How far ahead of the centre it lies, and how far to the left."""
        return rotate(-self.depth, -self.lever, self.forward, self.left)


def box_contacts(robot: Robot, frame: Frame, box: Box) -> tuple[Contact, Contact, Array]:
    """The hull's contact with a box, the wheels' deepest, and whether the hull faces a corner."""
    x, y = box.inward(frame.x - box.x, frame.y - box.y)
    cos, sin = box.inward(frame.cos, frame.sin)
    width, height = box.half_width - MARGIN, box.half_height - MARGIN
    if box.radius is not None:  # a disc is a point with a wide margin
        rounding = greater(box.radius - MARGIN, 0.0)
        width, height = width - rounding, height - rounding
    distance, normal_x, normal_y = signed_distance(x, y, width, height)
    forward, left = rotate(normal_x, normal_y, cos, -sin)
    at_corner = (jnp.abs(x) > width) & (jnp.abs(y) > height)

    # The wheels' nearest tip meets the face that it is before, if there is one.
    tip = (
        with_sign(MARGIN - robot.wheel_radius, forward),
        with_sign(MARGIN - robot.wheel_reach, left),
    )
    tip_x, tip_y = rotate(*tip, cos, sin)
    over_x, over_y = jnp.abs(x + tip_x) - width, jnp.abs(y + tip_y) - height
    gap = jnp.where(lesser(over_x, over_y) < 0, greater(over_x, over_y), 1.0)
    across = with_sign(cos, x), with_sign(-sin, x)
    along = with_sign(sin, y), with_sign(cos, y)
    on_face = (gap, *select(over_x > over_y, across, along), *tip)

    corner = rotate(with_sign(width, x) - x, with_sign(height, y) - y, cos, -sin)
    on_corner = _on_wheels(robot, *corner)
    gap, *place = select(on_corner[0] < gap, on_corner, on_face)
    wheel = _contact(gap - 2 * MARGIN, *place)
    if box.radius is not None:
        distance, at_corner = distance - rounding, at_corner & (box.radius == 0)
        wheel = wheel._replace(gap=wheel.gap - rounding, depth=wheel.depth - rounding)
    return _on_hull(robot, distance, forward, left, at_corner), wheel, at_corner


def partner_contact(robots: Sequence[Robot], a: Frame, b: Frame) -> tuple[Contact, Contact]:
    """The deepest contact between two robots, as each sees it. Their hulls count as round."""
    x, y, (robot_a, robot_b) = a.x - b.x, a.y - b.y, robots
    scale = inverse_length(x, y)
    gap, zero = (
        (x * x + y * y) * scale - (robot_a.hull_radius + robot_b.hull_radius),
        jnp.zeros_like(x),
    )
    towards_a = rotate(-x, -y, a.cos, -a.sin)
    towards_b = rotate(x, y, b.cos, -b.sin)
    cos, sin = rotate(a.cos, a.sin, b.cos, -b.sin)  # from A's frame to B's

    def between_hulls(robot: Robot, ahead: Array, aside: Array) -> Contact:
        return Contact(gap, -ahead * scale, -aside * scale, zero, zero + robot.hull_radius)

    def wheel_on_hull(
        robot: Robot, radius: float, ahead: Array, aside: Array, sin: Array
    ) -> tuple[Contact, Contact]:
        gap, *place = _on_wheels(robot, ahead, aside)
        wheel = _contact(gap - MARGIN - radius, *place)
        wheel = wheel._replace(depth=wheel.depth - radius)
        normal = rotate(-wheel.forward, -wheel.left, cos, sin)
        return wheel, Contact(wheel.gap, *normal, zero, zero + radius)

    hulls = between_hulls(robot_a, *towards_a), between_hulls(robot_b, *towards_b)
    if not robot_a.wheels_stand_out:
        return hulls
    first = wheel_on_hull(robot_a, robot_b.hull_radius, *towards_a, sin)
    second = wheel_on_hull(robot_b, robot_a.hull_radius, *towards_b, -sin)[::-1]
    wheels = select(first[0].gap < second[0].gap, first, second)
    return select(wheels[0].gap < hulls[0].gap, wheels, hulls)


def _contact(gap: Array, forward: Array, left: Array, ahead: Array, aside: Array) -> Contact:
    return Contact(
        gap, forward, left, ahead * left - aside * forward, -(ahead * forward + aside * left)
    )


def _on_wheels(robot: Robot, ahead: Array, aside: Array) -> tuple[Array, ...]:
    """A point against the wheels' rectangle: the gap, the normal, and the point again."""
    gap, outward, leftward = signed_distance(
        ahead, aside, robot.wheel_radius - MARGIN, robot.wheel_reach - MARGIN
    )
    return gap, -outward, -leftward, ahead, aside


def _on_hull(
    robot: Robot, distance: Array, forward: Array, left: Array, at_corner: Array
) -> Contact:
    """A face meets the hull's nearest vertex, and a corner meets one of its sides."""
    # The hull is the same in every octant, and within one the arcsine needs three terms.
    sine = lesser(jnp.abs(forward), jnp.abs(left))
    facets = sine * (1 + sine**2 * (0.1545 + 0.1335 * sine**2)) * (1 / _FACET_ANGLE)
    middle = jnp.where(at_corner, 0.0, 0.5)
    offset = (facets - jnp.floor(facets + middle) + (middle - 0.5)) * _FACET_ANGLE
    offset = with_sign(offset, forward * left * (jnp.abs(forward) - jnp.abs(left)))
    short = jnp.where(at_corner, _FACET_ANGLE**2 / 4 - offset**2, offset**2) * (
        (robot.hull_radius - MARGIN) / 2
    )
    tilt = jnp.where(at_corner, offset, 0.0)
    return Contact(
        distance - (robot.hull_radius + MARGIN) + short,
        forward + tilt * left,
        left - tilt * forward,
        jnp.where(at_corner, offset, -offset) * (robot.hull_radius - MARGIN),
        jnp.zeros_like(distance) + robot.hull_radius,
    )
