"""The worlds, by name."""

import functools
import importlib.util
from collections.abc import Callable

from jaxcoevo.errors import InputError
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.forage.worlds.base import Traits, World
from jaxcoevo.forage.worlds.calibration import fitted
from jaxcoevo.forage.worlds.grid import GridWorld
from jaxcoevo.forage.worlds.physical import BulletWorld, PlanarWorld
from jaxcoevo.inputs import suggest
from jaxcoevo.robots.engines.base import SURFACES, Surface
from jaxcoevo.robots.engines.calibration import fixed
lazy from jaxcoevo.forage.worlds.mjx import MjxWorld

WORLDS: dict[str, Callable[[Surface], World]] = {
    "grid": lambda surface: GridWorld(),
    "planar": lambda surface: PlanarWorld(ROBOT, surface, **fixed(fitted("planar"))),
    "mjx": lambda surface: MjxWorld(ROBOT, surface, fitted("planar")["traction"], **fitted("mjx")),
    "pybullet": lambda surface: BulletWorld(ROBOT, surface),
}
_PARTS = ("name", "steps_per_decision", "cpu_tile", "reset", "step", "observe")


def make_world(name: str | World, surface: str = "slippery") -> World:
    """Build a world. `grid` has no surface, and ignores it, as does a user's own world."""
    if surface not in SURFACES:
        raise InputError(f"unknown surface {surface!r}; {suggest(surface, SURFACES)}")
    if not isinstance(name, str):
        if missing := [part for part in _PARTS if not hasattr(name, part)]:
            raise InputError(f"world: should be a name or a World; it has no {missing[0]}")
        return name
    if name not in WORLDS:
        raise InputError(f"unknown world {name!r}; {suggest(name, WORLDS)}")
    world = WORLDS[name](SURFACES[surface])
    if (extra := getattr(world, "requires", None)) and not importlib.util.find_spec(extra):
        raise InputError(f"the {name} world needs an optional package: pip install {extra}")
    return world


def traits(world: str | World) -> Traits:
    """What a world can do. By the name alone, nothing is known of a user's own."""
    if isinstance(world, str):
        return _named(world) if world in WORLDS else Traits(world)
    return Traits(**{key: getattr(world, key) for key in Traits._fields if hasattr(world, key)})


@functools.cache
def _named(name: str) -> Traits:
    return traits(WORLDS[name](SURFACES["slippery"]))
