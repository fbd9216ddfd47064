"""Foraging as an `Env`, and the kit's rollouts bound to it."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.forage.controllers import Pair
from jaxcoevo.forage.episode import Episode, Outcome, Task
from jaxcoevo.forage.fitness import COMPONENTS
from jaxcoevo.forage.robot import ACTION_SPEC, OBSERVATION_SPEC, ROBOT, ROBOTS, Action
from jaxcoevo.forage.scene import Arena
from jaxcoevo.forage.worlds import traits
from jaxcoevo.forage.worlds.base import Traits
from jaxcoevo.robots import rollouts
from jaxcoevo.robots.arenas import surveyed
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.robot import Robot
from jaxcoevo.robots.rollouts import Trajectory
from jaxcoevo.robots.specs import Discrete, ObservationSpec


class ForageEnv(struct.PyTreeNode):
    """A task in one arena. Both robots get the pair's reward."""

    num_agents: ClassVar[int] = ROBOTS
    observation_spec: ClassVar[ObservationSpec] = OBSERVATION_SPEC
    action_spec: ClassVar[Discrete] = ACTION_SPEC
    objectives: ClassVar[tuple[str, ...]] = COMPONENTS
    situations: ClassVar[tuple[str, ...]] = ("arrived", "stalled")

    task: Task
    arena: Arena
    own_rewards: bool = struct.field(pytree_node=False, default=False)  # `step` gives the shares

    @property
    def engine(self) -> Traits:
        return traits(self.task.world)

    @property
    def robot(self) -> Robot:
        if self.engine.on_grid:
            return dataclasses.replace(ROBOT, ray_range=self.task.rules.grid.ray_range)
        return ROBOT

    @property
    def episode_steps(self) -> int:
        return self.task.rules.training.decisions * self.task.world.steps_per_decision

    def sends(self, action: Array) -> Array:
        return action == Action.SIGNAL

    def intervened(self, **changes: bool) -> Self:
        return self.replace(task=self.task.change(senses=changes))

    def reset(self, key: Array, steps: ArrayLike, start: Pose | None = None) -> Episode:
        return self.task.reset(key, self.arena, steps, start)

    def step(self, state: Episode, action: Array) -> tuple[Episode, Array]:
        episode, earned, shares = self.task.advance(state, action)
        return episode, shares if self.own_rewards else jnp.stack([earned.total] * ROBOTS)


def make_env(task: Task, arena: Arena) -> ForageEnv:
    return ForageEnv(task, surveyed(arena, ROBOT.reach))


def rollout(
    task: Task,
    pair: Pair,
    arena: Arena,
    keys: Array,
    steps: ArrayLike,
    starts: Pose | None = None,
    *,
    tile: int | None = None,
    devices: Sequence[jax.Device] | None = None,
) -> Outcome:
    """Play one episode for each of `keys`, [episodes]; the outcome's leaves are [episodes, ...].

    `steps` is the budget in the world's steps, for all episodes or for each; it may be traced.
    The leaves of `starts` are [episodes, 2]. It works under `jit` and `vmap`, unless `devices` are
    given. A device plays `tile` episodes at once.
    """
    env = make_env(task, arena)
    return rollouts.rollout(env, task.team, pair, keys, steps, starts, tile=tile, devices=devices)


def record(
    task: Task, pair: Pair, arena: Arena, key: Array, steps: int, start: Pose | None = None
) -> Trajectory:
    """Play one episode and keep its trajectory. `vmap` it for several."""
    return rollouts.record(make_env(task, arena), task.team, pair, key, steps, start)
