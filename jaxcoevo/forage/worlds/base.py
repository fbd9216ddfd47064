"""What a world must provide. Everything else is written once and takes any world."""

from typing import Any, NamedTuple, Protocol

from flax import struct
from jax import Array

from jaxcoevo.forage.rules import Rules
from jaxcoevo.forage.scene import Scene
from jaxcoevo.robots.engines.base import Surface
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.robot import Robot


class Motion(struct.PyTreeNode):
    """What the bodies did in one decision. Leaves are [2]. In a mask, bit k stands for step k."""

    at_food: Array  # a uint32 mask: the step's arrival check passed
    stuck: Array  # a uint32 mask: the step moved the body less than `rules.stall.distance`
    commanded_advance: Array  # metres that the action asks for; negative in reverse
    commanded_turn: Array  # radians; exactly 0 unless the action is a turn
    steps: int = struct.field(pytree_node=False)


class World[Bodies = Any](Protocol):
    """How two bodies move and see, for one episode. A world is a pytree and its methods are pure.

    Its state, `bodies`, is any pytree of arrays. A body within the food's radius is not driven.
    It may also have any of the attributes of `Traits`.
    """

    @property
    def name(self) -> str: ...

    @property
    def steps_per_decision(self) -> int: ...

    @property
    def cpu_tile(self) -> int:
        """How many episodes at once run fastest on one core."""

    def reset(self, scene: Scene, start: Pose) -> Bodies:
        """Return the bodies at rest at `start`."""

    def step(
        self, key: Array, rules: Rules, scene: Scene, bodies: Bodies, action: Array
    ) -> tuple[Bodies, Motion]:
        """Carry out one decision's actions, [2]."""

    def observe(self, key: Array, rules: Rules, scene: Scene, bodies: Bodies) -> tuple[Pose, Array]:
        """Return the poses and the rays' proximities, [2, 8], each from 0 to 1."""


class Traits(NamedTuple):
    """What a world can do: its attributes, with defaults for those that it lacks."""

    name: str
    steps_per_decision: int = 1
    cpu_tile: int = 1
    version: int | None = None  # it rises whenever the world's numbers change
    pure: bool = True  # if not, episodes are played one at a time, and nothing evolves in it
    slow: bool = False  # fewer episodes are played in it by default
    on_grid: bool = False  # it moves and sees as `rules.grid` says
    robot: Robot | None = None  # the body that it simulates
    surface: Surface | None = None
