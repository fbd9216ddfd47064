"""The worlds, by name."""

from jaxcoevo.errors import InputError
from jaxcoevo.forage.rules import Rules
from jaxcoevo.forage.worlds.base import World
from jaxcoevo.forage.worlds.grid import GridWorld
from jaxcoevo.forage.worlds.planar import PlanarWorld
from jaxcoevo.forage.worlds.robot import SURFACES
from jaxcoevo.inputs import suggest

WORLDS = ("grid", "planar", "mjx")


def make_world(name: str, rules: Rules, surface: str = "slippery") -> World:
    """Build a world. `grid` takes its motion from `rules`; the others take a surface."""
    if surface not in SURFACES:
        raise InputError(f"unknown surface {surface!r}; {suggest(surface, SURFACES)}")
    if name == "grid":
        return GridWorld(rules.grid)
    if name == "planar":
        return PlanarWorld(SURFACES[surface])
    if name == "mjx":
        from jaxcoevo.forage.worlds.mjx import MjxWorld  # MuJoCo is slow to import

        return MjxWorld(SURFACES[surface], frictional=SURFACES[surface].friction > 0)
    raise InputError(f"unknown world {name!r}; {suggest(name, WORLDS)}")
