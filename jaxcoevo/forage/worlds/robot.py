"""The physical robot, as the physical worlds share it. Units are SI.

Sizes include PyBullet's 1 mm collision margin, since that is the robot that the paper evolved.
"""

from typing import NamedTuple

import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.arrays.lanes import episodes_last, stored
from jaxcoevo.forage.geometry import Pose, cast_rays, greater
from jaxcoevo.forage.scene import Scene
from jaxcoevo.forage.worlds.base import Motion

TIME_STEP = 1 / 240
STEPS_PER_DECISION = 15
DECISION_TIME = TIME_STEP * STEPS_PER_DECISION

GRAVITY = 9.81
DROP_HEIGHT = 0.02  # of the chassis' centre, at the start
REST_HEIGHT = 0.016
MASS = 0.371
YAW_INERTIA = 3.84e-4
HULL_RADIUS = 0.0385
HALF_TRACK = 0.034  # from the centre to a wheel's mid-plane
WHEEL_RADIUS = 0.021
WHEEL_REACH = 0.039  # from the centre to a wheel's outer face
WHEEL_FRICTION = 1.5
RAY_RANGE = 0.2
WALL_HEIGHT = 0.08
TORQUE_LIMIT = 1.5
RECOVERY = 0.2  # the share of an overlap that one step removes

# Impulses are divided by the mass, so that they are changes of speed.
WEIGHT = GRAVITY * TIME_STEP
SPIN = MASS / YAW_INERTIA

# The motors are commanded for a wheel of 0.02 m, so the real rim is 5% faster than 0.15 m/s.
TOP_SPEED = 0.15 * WHEEL_RADIUS / 0.02
THROTTLES = ((1.0, 1.0), (-0.3, 0.6), (0.6, -0.3), (-0.5, -0.5), (0.8, 0.8))  # left, right

# PyBullet's cylinders are prisms of 32 sides, and its margin rounds every edge.
FACETS = 32
MARGIN = 0.001


class Surface(struct.PyTreeNode):
    """The material of walls, obstacles and chassis. Two touching bodies' values are multiplied."""

    friction: float | None  # None is 0, and leaves the work of friction out of the compiled program
    restitution: float


SURFACES = {"slippery": Surface(None, 0.8), "grippy": Surface(0.35, 0.25)}


Sides = tuple[Array, Array]  # the left wheel's and the right one's


class Twist(NamedTuple):
    """A velocity in the robot's own frame, or a change of one."""

    forward: Array
    left: Array
    turn: Array

    def plus(self, other: Twist) -> Twist:
        return Twist(*map(jnp.add, self, other, strict=True))

    def less(self, other: Twist) -> Twist:
        return Twist(*map(jnp.subtract, self, other, strict=True))


class Snapshot(NamedTuple):
    """The robots' physical state, which any physical world can go on from. Leaves are [2]."""

    x: Array
    y: Array
    yaw: Array
    forward: Array  # the velocity, in the robot's own frame
    left: Array
    turn: Array
    left_wheel: Array  # radians; at 0 a vertex of the wheel is lowest
    right_wheel: Array
    sunk: Array  # how far the chassis is below its height at rest

    @classmethod
    def at_rest(cls, pose: Pose) -> Snapshot:
        return cls(pose.x, pose.y, pose.yaw, *[jnp.zeros_like(pose.x)] * 6)


def rim_speeds(action: Array) -> Sides:
    """The left and right wheels' commanded speeds."""
    left = right = jnp.zeros(action.shape, jnp.float32)
    for index, (throttle_left, throttle_right) in enumerate(THROTTLES):
        left = jnp.where(action == index, TOP_SPEED * throttle_left, left)
        right = jnp.where(action == index, TOP_SPEED * throttle_right, right)
    return left, right


def motion_of(action: Array, at_food: Array, stuck: Array) -> Motion:
    """Complete the record of a decision with what its action asked for."""
    left, right = rim_speeds(action)
    advance, turn = (left + right) / 2, (right - left) / (2 * HALF_TRACK)
    return Motion(at_food, stuck, advance * DECISION_TIME, turn * DECISION_TIME, STEPS_PER_DECISION)


def log_step(mask: Array, flag: Array) -> Array:
    """Add a step's flag to a mask, which is whole after a decision's steps."""
    return (mask >> 1) | jnp.where(flag, jnp.uint32(1 << STEPS_PER_DECISION - 1), jnp.uint32(0))


@episodes_last
def proximity(scene: Scene, pose: Pose) -> Array:
    """The rays' readings, [2, 8]. They pass over the partner and carry no noise."""
    distance = cast_rays(pose, scene.floor, scene.obstacles)
    return stored(greater(1 - distance / RAY_RANGE, 0.0).swapaxes(0, 1))
