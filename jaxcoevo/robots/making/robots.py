"""A robot from the few numbers that a data sheet gives. Units are SI."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from jaxcoevo.errors import InputError
from jaxcoevo.inputs import Count, Number, Positive, Settings, error_context, parse
from jaxcoevo.paths import as_path
from jaxcoevo.robots.robot import Ray, Robot

# Its proportions are the e-puck's, to which the usual physical constants were fitted.
_DENSITY = 1160  # kg/m³
_HEIGHT, _WHEEL, _TRACK, _SKIDS, _RAYS = 0.8, 0.52, 1.36, 0.66, 0.9  # as shares of the radius
_WHEEL_MASS = 0.03  # as a share of the whole
_HALF_TYRE = 0.0035
_RAY_HEIGHT = 0.012  # above the floor, where it meets the smallest robot's hull
_MOST_SENSORS = 64


class _Sheet(Settings):
    radius: Annotated[Number, Field(ge=0.02, le=0.5)]
    mass: Number | None
    wheel_radius: Positive | None
    track: Positive | None
    top_speed: Annotated[Positive, Field(le=2)]
    wheel_friction: Annotated[Number, Field(ge=0.1, le=2)]
    hull_friction: Annotated[Number, Field(ge=0, le=1)]
    rays: Annotated[
        list[tuple[Number, Number, Annotated[Number, Field(ge=-6.3, le=6.3)]]],
        Field(max_length=_MOST_SENSORS),
    ]
    ray_range: Annotated[Positive, Field(le=100)]
    ground_sensors: Annotated[list[tuple[Number, Number]], Field(max_length=_MOST_SENSORS)]
    time_step: Annotated[Number, Field(ge=1e-4, le=0.01)]
    steps_per_decision: Annotated[Count, Field(le=31)]


def make_robot(
    radius: float = 0.04,
    *,
    mass: float | None = None,
    wheel_radius: float | None = None,
    track: float | None = None,
    top_speed: float = 0.15,
    wheel_friction: float = 0.75,
    hull_friction: float = 0.1,
    rays: int | Sequence[tuple[float, float, float]] = 8,
    ray_range: float = 0.15,
    ground_sensors: Sequence[tuple[float, float]] = ((0.0, 0.0),),
    time_step: float = 1 / 240,
    steps_per_decision: int = 15,
    calibration: str | Path | None = None,
) -> Robot:
    """A round robot on two wheels and two skids. What is left unset follows from its radius.

    `track` is the distance between the wheels. `rays` is how many lie evenly around the hull, or
    for each, how far ahead of the centre it sits, how far to the left, and its angle.

    >>> robot = make_robot(0.06, mass=0.6, rays=4)
    >>> round(robot.half_track, 4), round(robot.mounts[1].left, 3)
    (0.0408, 0.054)
    """
    given = dict(locals())
    del given["calibration"]
    if is_ring := isinstance(rays, int) and rays >= 0:
        angles = (math.tau * k / rays for k in range(min(rays, _MOST_SENSORS + 1)))
        given["rays"] = [(math.cos(angle), math.sin(angle), angle) for angle in angles]
    with error_context("robot"):
        sheet = parse(_Sheet, given)
        scale = _RAYS * sheet.radius if is_ring else 1
        mounts = tuple(Ray(scale * ahead, scale * left, angle) for ahead, left, angle in sheet.rays)
        return _robot(sheet, mounts, str(as_path(calibration).absolute()) if calibration else None)


def _robot(sheet: _Sheet, mounts: tuple[Ray, ...], calibration: str | None) -> Robot:
    radius, height = sheet.radius, _HEIGHT * sheet.radius
    wheel, half_track = sheet.wheel_radius or _WHEEL * radius, (sheet.track or _TRACK * radius) / 2
    for name, share, least, most in (
        ("wheel_radius", wheel / radius, 0.2, 1),
        ("track", 2 * half_track / radius, 0.6, 2),
    ):
        if not least <= share <= most:
            raise InputError(f"{name} should be {least * radius:g} to {most * radius:g} m")
    if sheet.top_speed * sheet.time_step * sheet.steps_per_decision > radius:
        raise InputError(
            "it would move more than its radius in a decision; lower steps_per_decision"
        )
    mass = _DENSITY * math.pi * radius**2 * height if sheet.mass is None else sheet.mass
    wheel_mass, chassis = _WHEEL_MASS * mass, (1 - 2 * _WHEEL_MASS) * mass
    tipping, axial = chassis * (radius**2 / 4 + height**2 / 12), wheel_mass * wheel**2 / 2
    return Robot(
        mass=mass,
        yaw_inertia=chassis * radius**2 / 2 + 2 * wheel_mass * half_track**2 + axial,
        chassis_inertia=(tipping, tipping, chassis * radius**2 / 2),
        hull_radius=radius,
        rest_height=height / 2,
        drop_height=height / 2,
        skid_offset=_SKIDS * radius,
        damping=0.9,
        hull_friction=sheet.hull_friction,
        half_track=half_track,
        wheel_reach=half_track + _HALF_TYRE,
        wheel_radius=wheel,
        wheel_mass=wheel_mass,
        wheel_inertia=(axial / 2, axial, axial / 2),
        wheel_friction=sheet.wheel_friction,
        top_speed=sheet.top_speed,
        torque_limit=500 * mass * wheel,  # far more than the tyres can pass on
        rays=len(mounts),
        ray_range=sheet.ray_range,
        ray_height=_RAY_HEIGHT - height / 2,
        ray_mounts=mounts,
        ground_mounts=tuple(sheet.ground_sensors),
        time_step=sheet.time_step,
        steps_per_decision=sheet.steps_per_decision,
        solver_iterations=150,
        calibration=calibration,
    )
