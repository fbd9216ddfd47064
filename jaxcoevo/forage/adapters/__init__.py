"""The task for reinforcement learning. Each module needs the package that it is named after."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.errors import InputError
from jaxcoevo.forage.config import arena_for
from jaxcoevo.forage.episode import Episode, make_task
from jaxcoevo.forage.evaluation import Steps
from jaxcoevo.inputs import Positive, Settings, parse

AGENTS = ("robot_a", "robot_b")


class _Sizes(Settings):
    steps: Steps | None
    reward_scale: Positive


@dataclasses.dataclass
class Game:
    """What the adapters share. Both robots get the same reward: the decision's fitness, scaled."""

    world: Any = "planar"
    rules: Any = "default"
    surface: str = "slippery"
    arena: Any = "random_obstacles"
    steps: int | None = None  # an episode's budget, in the world's steps; as in training if unset
    reward_scale: float = 1e-5

    def __post_init__(self) -> None:
        if self.world == "pybullet":
            raise InputError("the pybullet world is for evaluation only; train in planar or mjx")
        parse(_Sizes, {"steps": self.steps, "reward_scale": self.reward_scale})
        self.task = make_task(self.world, self.rules, self.surface)
        self._arena = arena_for(self.arena, self.rules, self.task.world.name)
        usual = self.task.rules.training.decisions * self.task.world.steps_per_decision
        self._budget = self.steps or usual

    def reset(self, key: Array) -> Episode:
        return self.task.reset(key, self._arena, self._budget)

    def step(self, episode: Episode, actions: Array) -> tuple[Episode, Array, Array]:
        """Return the next state, the reward, and whether the budget alone ended the episode."""
        # From zero, since the difference of two large sums would round a small reward away.
        earned = episode.outcome.fitness
        cleared = episode.outcome.replace(fitness=jax.tree.map(jnp.zeros_like, earned))
        new = self.task.step(episode.replace(outcome=cleared), actions)
        paid = new.outcome.fitness
        total = jax.tree.map(jnp.add, earned, paid)
        truncated = new.done & new.outcome.finite & (new.credited < 0).any()
        reward = jnp.where(new.outcome.finite, self.reward_scale * paid.total, 0.0)
        return new.replace(outcome=new.outcome.replace(fitness=total)), reward, truncated


def by_agent(values: Any) -> dict[str, Any]:
    """From [2, ...] to a dictionary."""
    return {agent: values[index] for index, agent in enumerate(AGENTS)}
