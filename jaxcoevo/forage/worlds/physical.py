"""Foraging in an engine: actions become wheel speeds, and a hook parks robots at the food."""

import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.arrays.lanes import episodes_last
from jaxcoevo.forage.robot import THROTTLES
from jaxcoevo.forage.rules import Rules
from jaxcoevo.forage.scene import Scene
from jaxcoevo.forage.worlds.base import Motion
from jaxcoevo.robots.arenas import Disc
from jaxcoevo.robots.engines.base import Engine, Sides, Step
from jaxcoevo.robots.engines.bullet import BulletEngine
from jaxcoevo.robots.engines.planar import PlanarEngine
from jaxcoevo.robots.engines.stepping import Body
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.robot import Robot


class FoodHook(struct.PyTreeNode):
    """It cuts the motors at the food, and keeps `Motion`'s two masks."""

    food: Disc
    least_move: float  # m; a step that is shorter is stuck

    def cuts_motors(self, x: Array, y: Array) -> Array:
        return self.food.contains(x, y)

    def flags(self, step: Step) -> tuple[Array, ...]:
        return step.motors_cut, step.squared_move < self.least_move**2


class EngineWorld[Bodies](Engine[Bodies]):
    """`World`'s methods, for any engine."""

    def reset(self, scene: Scene, start: Pose) -> Bodies:
        return self.place(scene, start)

    def step(
        self, key: Array, rules: Rules, scene: Scene, bodies: Bodies, action: Array
    ) -> tuple[Bodies, Motion]:
        speeds, advance, turn = _commands(self.robot, action)
        hook = FoodHook(scene.food, rules.stall.distance)
        bodies, (at_food, stuck) = self.drive(key, scene, bodies, speeds, hook)
        return bodies, Motion(at_food, stuck, advance, turn, self.steps_per_decision)

    def observe(self, key: Array, rules: Rules, scene: Scene, bodies: Bodies) -> tuple[Pose, Array]:
        return self.look(scene, bodies)


class PlanarWorld(PlanarEngine, EngineWorld[Body]):
    """The default physical world."""


class BulletWorld(BulletEngine, EngineWorld[Array]):
    """The world that the paper used."""


@episodes_last
def _commands(robot: Robot, action: Array) -> tuple[Sides, Array, Array]:
    """The rims' speeds, and the advance and the turn that those ask for in a decision."""
    left = right = jnp.zeros(action.shape, jnp.float32)
    for index, (throttle_left, throttle_right) in enumerate(THROTTLES):
        left = jnp.where(action == index, robot.top_speed * throttle_left, left)
        right = jnp.where(action == index, robot.top_speed * throttle_right, right)
    advance, turn = (left + right) / 2, (right - left) / (2 * robot.half_track)
    return (left, right), advance * robot.decision_time, turn * robot.decision_time
