"""Where a planar robot touches things.

From above, the robot is its round hull and the rectangle that its two wheels span. The
rectangle's corners stand out past the hull, so they turn it at walls and snag on obstacles.
"""

import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.forage.geometry import Box, rotate, select, signed_distance, with_sign
from jaxcoevo.forage.worlds.robot import HULL_RADIUS, WHEEL_REACH

_WHEEL_TIP = 0.0204  # ahead of the axle: under the radius, since the edges are rounded


class Contact(struct.PyTreeNode):
    """A point where the robot touches, or may within a step, in the robot's own frame."""

    gap: Array  # negative when it overlaps
    forward: Array  # the unit normal, pointing into the robot
    left: Array
    lever: Array  # the torque of a unit force along the normal
    depth: Array  # how far the point lies from the centre, against the normal


def box_contacts(x: Array, y: Array, cos: Array, sin: Array, box: Box) -> tuple[Contact, Contact]:
    """The hull's contact with a box, and the wheels' deepest."""
    x, y = x - box.x, y - box.y

    def from_box(x: Array, y: Array) -> tuple[Array, Array, Array]:
        distance, normal_x, normal_y = signed_distance(x, y, box.half_width, box.half_height)
        return distance, *rotate(normal_x, normal_y, cos, -sin)

    distance, forward, left = from_box(x, y)
    zero = jnp.zeros_like(distance)
    hull = Contact(distance - HULL_RADIUS, forward, left, zero, zero + HULL_RADIUS)

    tip = with_sign(-_WHEEL_TIP, forward), with_sign(-WHEEL_REACH, left)
    tip_x, tip_y = rotate(*tip, cos, sin)
    tip_on_box = (*from_box(x + tip_x, y + tip_y), *tip)

    corner = rotate(with_sign(box.half_width, x) - x, with_sign(box.half_height, y) - y, cos, -sin)
    gap, outward, leftward = signed_distance(*corner, _WHEEL_TIP, WHEEL_REACH)
    corner_on_wheel = (gap, -outward, -leftward, *corner)

    gap, forward, left, ahead, aside = select(gap < tip_on_box[0], corner_on_wheel, tip_on_box)
    lever, depth = ahead * left - aside * forward, -(ahead * forward + aside * left)
    return hull, Contact(gap, forward, left, lever, depth)
