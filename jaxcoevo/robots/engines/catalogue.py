"""The engines by name, for any robot."""

import importlib.util

from jaxcoevo.aliases import Values
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import suggest
from jaxcoevo.robots.engines.base import Engine, Surface
from jaxcoevo.robots.engines.bullet import BulletEngine
from jaxcoevo.robots.engines.calibration import fitted_fields
from jaxcoevo.robots.engines.kinematic import KinematicEngine
from jaxcoevo.robots.engines.planar import PlanarEngine
from jaxcoevo.robots.robot import Robot
lazy from jaxcoevo.robots.engines.mjx import MjxEngine  # MuJoCo is slow to import

ENGINES = ("kinematic", "planar", "mjx", "pybullet")


def make_engine(name: str, robot: Robot, surface: Surface, calibration: Values) -> Engine:
    """`calibration` has the robot's constants for `planar` and `mjx`, as its JSON file does."""
    if name not in ENGINES:
        raise InputError(f"unknown world {name!r}; {suggest(name, ENGINES)}")
    if name == "kinematic":
        return KinematicEngine(robot, surface)
    if name == "pybullet":
        if not importlib.util.find_spec(BulletEngine.requires):
            raise InputError("the pybullet world needs an optional package: pip install pybullet")
        return BulletEngine(robot, surface)
    planar = fitted_fields(calibration["planar"])
    if name == "planar":
        return PlanarEngine(robot, surface, **planar)
    return MjxEngine(robot, surface, planar["traction"], **fitted_fields(calibration["mjx"]))
