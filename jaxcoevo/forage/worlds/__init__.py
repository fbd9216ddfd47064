"""The worlds, by name."""

import importlib.util

from jaxcoevo.errors import InputError
from jaxcoevo.forage.worlds.base import World
from jaxcoevo.forage.worlds.bullet import BulletWorld
from jaxcoevo.forage.worlds.calibration import fitted
from jaxcoevo.forage.worlds.grid import GridWorld
from jaxcoevo.forage.worlds.planar import PlanarWorld
from jaxcoevo.forage.worlds.robot import SURFACES
from jaxcoevo.inputs import suggest
lazy from jaxcoevo.forage.worlds.mjx import MjxWorld  # MuJoCo is slow to import

JAX_WORLDS = ("grid", "planar", "mjx")
SLOW_WORLDS = ("mjx", "pybullet")
WORLDS = (*JAX_WORLDS, "pybullet")
_PARTS = ("name", "steps_per_decision", "cpu_tile", "reset", "step", "observe")


def make_world(name: str | World, surface: str = "slippery") -> World:
    """Build a world. `grid` has no surface, and ignores it, as does a user's own world."""
    if surface not in SURFACES:
        raise InputError(f"unknown surface {surface!r}; {suggest(surface, SURFACES)}")
    if not isinstance(name, str):
        if missing := [part for part in _PARTS if not hasattr(name, part)]:
            raise InputError(f"world: should be a name or a World; it has no {missing[0]}")
        return name
    if name == "grid":
        return GridWorld()
    if name == "planar":
        return PlanarWorld(SURFACES[surface], **fitted(name))
    if name == "mjx":
        return MjxWorld(SURFACES[surface], fitted("planar")["traction"], **fitted(name))
    if name == "pybullet":
        if not importlib.util.find_spec("pybullet"):
            raise InputError("the pybullet world needs PyBullet: pip install pybullet")
        return BulletWorld(SURFACES[surface])
    raise InputError(f"unknown world {name!r}; {suggest(name, WORLDS)}")
