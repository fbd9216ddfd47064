"""Foraging in MuJoCo XLA. It has a module of its own, since MuJoCo is slow to import."""

from jaxcoevo.forage.worlds.physical import EngineWorld
from jaxcoevo.robots.engines.mjx import MjxBodies, MjxEngine


class MjxWorld(MjxEngine, EngineWorld[MjxBodies]):
    """The 3D world."""
