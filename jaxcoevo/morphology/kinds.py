"""The four kinds of body and their published settings. Units are SI, but limits are in degrees."""

import dataclasses
from typing import Literal

VERSION = 1  # of these rules; it rises whenever their numbers change
MAX_LIMBS = 10
MAX_EXTENT = 0.75  # of a limb, on each axis
PRIMITIVES = 4
TIME_STEP = 0.01

KindName = Literal["walker2d", "walker3d", "reach", "push"]
Range = tuple[float, float]


@dataclasses.dataclass(frozen=True)
class Kind:
    """The defaults are a 2D walker's."""

    name: str = "walker2d"
    axes: tuple[int, int, int] = (1, 0, 1)  # along which a limb may extend
    limbs: tuple[int, int] = (3, MAX_LIMBS)
    radius: Range = (0.04, 0.07)
    limit: Range = (30, 70)  # to either side
    gear: Range = (50, 90)
    damping: float = 3.5
    armature: float = 0.2
    stiffness: float = 100.0
    friction: float = 0.6
    hills: int = 8
    peak: float = 0.2

    child_chance: float = 0.3  # for each of a random walker's three slots on a limb
    joint_chance: float = 0.2  # that a selected limb's joint mutates
    limit_std: float = 20.0
    gear_std: float = 12.0
    removal_chance: float = 0.08
    growth_chance: float = 0.1

    steps: int = 350  # of an episode of primitives
    noise: float = 0.05  # on the terminal state
    exponent: float = 0.25  # of the joint-count correction
    epochs: int = 15  # of the classifier, in each generation
    task_steps: int = 1000

    @property
    def is_arm(self) -> bool:
        return self.name in ("reach", "push")


_REACH = Kind(
    name="reach",
    axes=(1, 1, 0),
    limbs=(3, 6),
    limit=(90, 175),
    gear=(70, 80),
    damping=1.0,
    armature=1.0,
    stiffness=0.0,
    friction=0.7,
    hills=0,
    limit_std=30.0,
    gear_std=10.0,
    removal_chance=0.2,
    growth_chance=0.2,
    steps=100,
    noise=0.2,
    exponent=0.4,
    epochs=10,
    task_steps=400,
)
KINDS = {
    "walker2d": Kind(),
    "walker3d": Kind(
        name="walker3d",
        axes=(1, 1, 1),
        radius=(0.035, 0.07),
        gear=(50, 100),
        hills=10,
        peak=0.25,
        child_chance=0.32,
        joint_chance=0.24,
        exponent=0.2,
    ),
    "reach": _REACH,
    "push": dataclasses.replace(_REACH, name="push", steps=125),
}
