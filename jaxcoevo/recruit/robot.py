"""The e-puck, with the constants of easagru 1.0.0. Its sensors are those of Webots' model."""

import math
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.robots.geometry import greater, lesser
from jaxcoevo.robots.robot import Ray, Robot
from jaxcoevo.robots.sensing.rays import interpolate

_SENSORS = (  # millimetres ahead and to the left, and degrees
    (30, -10, -17.2),
    (22, -25, -45.9),
    (0, -31, -90),
    (-30, -15, -151.5),
    (-30, 15, 151.2),
    (0, 31, 90),
    (22, 25, 45.8),
    (30, 10, 17.1),
)

# The sizes include PyBullet's 1 mm collision margin. The inertias are those that it derives from
# the shapes, since it ignores a file's.
EPUCK = Robot(
    mass=0.162,
    yaw_inertia=1.7e-4,
    chassis_inertia=(1.125e-4, 1.125e-4, 1.6e-4),
    hull_radius=0.038,
    rest_height=0.015,
    drop_height=0.015,
    skid_offset=0.025,
    damping=0.9,
    hull_friction=0.1,
    half_track=0.026,
    wheel_reach=0.0295,
    wheel_radius=0.02,
    wheel_mass=0.005,
    wheel_inertia=(1e-6, 1.6e-6, 1e-6),
    wheel_friction=1.5 * 0.5,
    top_speed=6.28 * 0.02,
    torque_limit=2.0,
    rays=len(_SENSORS),
    ray_range=0.07,
    ray_height=0.018,
    ray_mounts=tuple(Ray(x / 1000, y / 1000, math.radians(angle)) for x, y, angle in _SENSORS),
    ray_tilt=math.radians(9.17),
    time_step=1 / 120,
    steps_per_decision=8,
    urdf=str(Path(__file__).with_name("epuck.urdf")),
    solver_iterations=150,
)

# An infrared sensor's raw value against distance, and its noise as a share of that.
_MILLIMETRES = (0, 5, 10, 15, 20, 30, 40, 50, 60, 70)
_RAW = (4095, 2133.33, 1465.73, 601.46, 383.84, 234.93, 158.03, 120, 104.09, 67.19)
_NOISE = (0.002, 0.003, 0.007, 0.0406, 0.01472, 0.0241, 0.0287, 0.04225, 0.03065, 0.04897)
_FULL_RAW = 2000

GROUND_SENSORS = 0.03, np.float32([0.01, 0, -0.01])  # metres ahead and to the left
_HEIGHT = 3.3 / 16  # theirs, as a share of their range
_ON_FLOOR, _GROUND_NOISE, _DARK = 1000 - 700 * _HEIGHT, 0.002 + 0.002 * _HEIGHT, 0.2


def infrared(proximity: Array, noise: Array) -> Array:
    """The inputs, from the rays' proximities and standard normal `noise`."""
    distance = (1 - proximity) * (1000 * EPUCK.ray_range)
    raw, spread = (interpolate(distance, _MILLIMETRES, table) for table in (_RAW, _NOISE))
    level = jnp.log(raw * (1 + spread * noise) * (1 / _RAW[-1]))
    return lesser(greater(level * (1 / math.log(_FULL_RAW / _RAW[-1])), 0.0), 1.0)


def ground(is_dark: Array, noise: Array) -> Array:
    """The inputs: about 0 over the floor, and 1 over the food."""
    raw = jnp.where(is_dark, _DARK * _ON_FLOOR, _ON_FLOOR) * (1 + _GROUND_NOISE * noise)
    return lesser(greater((856 - raw) * (1 / 685), 0.0), 1.0)
