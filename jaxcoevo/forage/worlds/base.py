"""What a world must provide. Everything else is written once and takes any world."""

from typing import Any, ClassVar, Protocol, Self

from flax import struct
from jax import Array

from jaxcoevo.forage.geometry import Pose
from jaxcoevo.forage.rules import Rules
from jaxcoevo.forage.scene import Scene


class Motion(struct.PyTreeNode):
    """What the bodies did in one decision."""

    at_food: Array  # [steps, 2], whether the step's arrival check passed
    moved: Array  # [steps, 2], metres
    commanded_advance: Array  # [2], metres that the action asks for; negative in reverse
    commanded_turn: Array  # [2], radians; exactly 0 unless the action is a turn

    def mirrored(self) -> Self:
        """The same with the bodies exchanged."""
        return self.replace(
            at_food=self.at_food[:, ::-1],
            moved=self.moved[:, ::-1],
            commanded_advance=self.commanded_advance[::-1],
            commanded_turn=self.commanded_turn[::-1],
        )


class World(Protocol):
    """How two bodies move and see, for one episode. A world is a pytree and its methods are pure.

    Its state, `bodies`, is any pytree of arrays. A body within the food's radius is not driven.
    """

    name: ClassVar[str]
    steps_per_decision: ClassVar[int]
    cpu_tile: ClassVar[int]  # how many episodes at once run fastest on one core

    def reset(self, scene: Scene, start: Pose) -> Any:
        """Return the bodies at rest at `start`."""

    def step(
        self, key: Array, rules: Rules, scene: Scene, bodies: Any, action: Array
    ) -> tuple[Any, Motion]:
        """Carry out one decision's actions, [2]."""

    def observe(self, key: Array, rules: Rules, scene: Scene, bodies: Any) -> tuple[Pose, Array]:
        """Return the poses and the rays' proximities, [2, 8], each from 0 to 1."""
