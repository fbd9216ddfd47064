"""What an engine provides, and how a task acts within its steps. Units are SI."""

from typing import ClassVar, NamedTuple, Protocol, cast

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.robots.arenas import Layout
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.robot import MAX_ROBOTS, Robot

# PyBullet's cylinders are prisms of 32 sides, and its margin rounds every edge.
FACETS = 32
MARGIN = 0.001
RECOVERY = 0.2  # the share of an overlap that one step removes

type Sides = tuple[Array, Array]  # the left wheel's and the right one's
# For each of a hook's flags, a uint32 for each robot. Bit k stands for step k of the decision.
type Masks = tuple[Array, ...]


class Surface(struct.PyTreeNode):
    """The material of walls, obstacles and chassis. Two touching bodies' values are multiplied."""

    friction: float | None  # None is 0, and leaves the work of friction out of the compiled program
    restitution: float

    def on_hull(self, robot: Robot) -> tuple[float, float]:
        """The friction between a hull and a solid, and between two hulls. It must have some."""
        solid = cast(float, self.friction)
        hull = solid if robot.hull_friction is None else robot.hull_friction
        return solid * hull, hull * hull


SURFACES = {"slippery": Surface(None, 0.8), "grippy": Surface(0.35, 0.25)}
WALLS = Surface(0.5, 0.0)  # for a robot whose hull has a friction of its own


class Twist(NamedTuple):
    """A velocity in the robot's own frame, or a change of one."""

    forward: Array
    left: Array
    turn: Array

    def plus(self, other: Twist) -> Twist:
        return Twist(*map(jnp.add, self, other, strict=True))

    def less(self, other: Twist) -> Twist:
        return Twist(*map(jnp.subtract, self, other, strict=True))


class Snapshot(NamedTuple):
    """The robots' physical state, which any engine can go on from. Leaves are [robots]."""

    x: Array
    y: Array
    yaw: Array
    forward: Array  # the velocity, in the robot's own frame
    left: Array
    turn: Array
    left_wheel: Array  # radians; at 0 a vertex of the wheel is lowest
    right_wheel: Array
    sunk: Array  # how far the chassis is below its height at rest

    @classmethod
    def at_rest(cls, pose: Pose) -> Snapshot:
        return cls(pose.x, pose.y, pose.yaw, *[jnp.zeros_like(pose.x)] * 6)


class Step(NamedTuple):
    """One robot's physics step, as a hook sees it."""

    x: Array  # before it
    y: Array
    motors_cut: Array
    squared_move: Array  # the square of how far it went


class Hook(Protocol):
    """A task's part in each physics step, inside the engine's kernel.

    It is a pytree of scalars, and its methods are pure and elementwise. An engine that is not pure
    calls them on the host with Python's floats, so they should use only operators.
    """

    def cuts_motors(self, x: Array, y: Array) -> Array:
        """Whether a robot that is here coasts."""

    def flags(self, step: Step) -> tuple[Array, ...]:
        """What to keep of a step."""


class NoHook(struct.PyTreeNode):
    """The motors are always on, and nothing is kept."""

    def cuts_motors(self, x: Array, y: Array) -> Array:
        return x < x

    def flags(self, step: Step) -> tuple[Array, ...]:
        return ()


class EngineTraits(Protocol):
    """What an engine can do. Code asks these, and never an engine's name."""

    @property
    def name(self) -> str: ...

    @property
    def version(self) -> int | None:
        """It rises whenever the engine's numbers change."""

    @property
    def pure(self) -> bool:
        """If not, it plays one episode at a time in each process, and nothing evolves in it."""

    @property
    def slow(self) -> bool:
        """Whether fewer episodes should be played in it by default."""

    @property
    def cpu_tile(self) -> int:
        """How many episodes at once run fastest on one core."""

    @property
    def steps_per_decision(self) -> int: ...


class Engine[Bodies](struct.PyTreeNode):
    """Moves any number of robots among a layout's solids, for one episode."""

    name: ClassVar[str]
    version: ClassVar[int]
    cpu_tile: ClassVar[int]
    pure: ClassVar[bool] = True
    slow: ClassVar[bool] = False
    most_robots: ClassVar[int] = MAX_ROBOTS

    robot: Robot
    surface: Surface

    @property
    def steps_per_decision(self) -> int:
        return self.robot.steps_per_decision

    def place(self, layout: Layout, start: Pose) -> Bodies:
        """Return the bodies at rest at `start`."""
        return self.resume(Snapshot.at_rest(start))

    def resume(self, snapshot: Snapshot) -> Bodies:
        """Return the bodies in another engine's state."""
        raise NotImplementedError

    def drive(
        self, key: Array, layout: Layout, bodies: Bodies, speeds: Sides, hook: Hook
    ) -> tuple[Bodies, Masks]:
        """Play one decision's steps. `speeds` are those of the wheels' rims, each [robots]."""
        raise NotImplementedError

    def look(self, layout: Layout, bodies: Bodies) -> tuple[Pose, Array]:
        """Return the poses, and the rays' proximities, [robots, rays]."""
        raise NotImplementedError


def count_flags(hook: Hook) -> int:
    """Its leaves are arrays here, with an axis of episodes."""
    zero, scalars = jnp.float32(0), jax.tree.map(lambda leaf: leaf.ravel()[0], hook)
    return len(jax.eval_shape(scalars.flags, Step(zero, zero, zero > 0, zero)))


def first_steps(count: ArrayLike) -> Array:
    """The mask of a decision's first `count` steps."""
    return (jnp.uint32(1) << jnp.uint32(count)) - 1


def count_steps(mask: Array) -> Array:
    return jax.lax.population_count(mask).astype(jnp.int32)


def random_words(key: Array, robots: int) -> Array:
    """A random uint32 for each robot. A fresh key is itself two, which cost nothing."""
    if robots <= 2:
        return jax.random.key_data(key)[:robots]
    return jax.random.bits(key, (robots,), jnp.uint32)


@episodes_last
def rim_speeds(robot: Robot, left: Array, right: Array) -> Sides:
    """From the wheels' shares of the top speed, each [robots]."""
    return materialise((robot.top_speed * left.clip(-1, 1), robot.top_speed * right.clip(-1, 1)))
