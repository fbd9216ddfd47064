"""The paper's robot: its body, its eleven inputs and its five actions."""

import enum
from pathlib import Path

import jax
from jax import Array

from jaxcoevo.robots.robot import Robot
from jaxcoevo.robots.specs import Discrete, ObservationSpec, Sense

# The sizes include PyBullet's 1 mm collision margin, since that is the robot that the paper had.
ROBOT = Robot(
    mass=0.371,
    yaw_inertia=3.84e-4,
    chassis_inertia=(2.06e-4, 2.06e-4, 3.3e-4),
    hull_radius=0.0385,
    rest_height=0.016,
    drop_height=0.02,
    skid_offset=0.034,
    damping=0.9,
    half_track=0.034,
    wheel_reach=0.039,
    wheel_radius=0.021,
    wheel_mass=0.02,
    wheel_inertia=(3.85e-6, 7.05e-6, 3.85e-6),
    wheel_friction=1.5,
    top_speed=0.15 * 0.021 / 0.02,  # the motors are commanded for a wheel of 0.02 m
    torque_limit=1.5,
    rays=8,
    ray_range=0.2,
    ray_height=0.03,
    time_step=1 / 240,
    steps_per_decision=15,
    urdf=str(Path(__file__).with_name("robot.urdf")),
    calibration=str(Path(__file__).parent / "worlds/calibration.json"),
)
ROBOTS = 2

OBSERVATION_SPEC = ObservationSpec(
    (
        Sense("proximity", ROBOT.rays),
        Sense("bearing", low=-1),
        Sense("odour"),
        Sense("signal", low=-1, heard=True),
    )
)
RAYS, INPUTS = ROBOT.rays, OBSERVATION_SPEC.size
BEARING, ODOUR, SIGNAL = (OBSERVATION_SPEC[name].start for name in ("bearing", "odour", "signal"))


class Action(enum.IntEnum):
    FORWARD = 0
    LEFT = 1
    RIGHT = 2
    REVERSE = 3
    SIGNAL = 4  # also drives forward


ACTION_SPEC = Discrete(tuple(action.name.lower() for action in Action))
# For each action, the left and the right wheel's share of the top speed.
THROTTLES = ((1.0, 1.0), (-0.3, 0.6), (0.6, -0.3), (-0.5, -0.5), (0.8, 0.8))


def is_turn(action: Array) -> Array:
    return (action == Action.LEFT) | (action == Action.RIGHT)


def partner[T](values: T) -> T:
    """Exchange the two robots, which are on the leading axis of every leaf."""
    return jax.tree.map(lambda leaf: leaf[::-1], values)
