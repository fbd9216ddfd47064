"""The engines by name, for any robot."""

import importlib.util
from collections.abc import Sequence

import jax
import numpy as np

from jaxcoevo.arrays import stack
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import suggest
from jaxcoevo.robots.engines.base import WALLS, Engine, Surface
from jaxcoevo.robots.engines.bullet import BulletEngine
from jaxcoevo.robots.engines.calibration import fixed, read_constants
from jaxcoevo.robots.engines.kinematic import KinematicEngine
from jaxcoevo.robots.engines.planar import PlanarEngine
from jaxcoevo.robots.mixed import as_one
from jaxcoevo.robots.robot import Robot
lazy from jaxcoevo.robots.engines.mjx import MjxEngine  # MuJoCo is slow to import

ENGINES = ("kinematic", "planar", "mjx", "pybullet")


def make_engine(name: str, robot: Robot | Sequence[Robot], surface: Surface = WALLS) -> Engine:
    """An engine for any number of one robot, or for a list of exactly these."""
    if name not in ENGINES:
        raise InputError(f"unknown world {name!r}; {suggest(name, ENGINES)}")
    robot = as_one(robot)
    if name == "kinematic":
        return KinematicEngine(robot, surface)
    if name == "pybullet":
        if not importlib.util.find_spec(BulletEngine.requires):
            raise InputError("the pybullet world needs an optional package: pip install pybullet")
        return BulletEngine(robot, surface)
    files = {path: read_constants(path) for path in {each.calibration for each in robot.members}}
    first, *_ = each = [files[member.calibration] for member in robot.members]
    planars = [constants["planar"] for constants in each]
    if len({*map(jax.tree.structure, planars)}) > 1:
        raise InputError("the calibrations of a team's robots should hold the same constants")
    planar = fixed(first["planar"]) if len(each) == 1 else jax.tree.map(np.float32, stack(planars))
    if name == "planar":
        return PlanarEngine(robot, surface, **planar)
    return MjxEngine(robot, surface, planar["traction"], **first["mjx"])
