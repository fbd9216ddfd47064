"""Brax's interface, in which one policy drives the whole team."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from brax import envs
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.experiments.adapters import Game, Given
from jaxcoevo.robots.specs import Discrete


class BraxAdapter(envs.Env):
    """An observation is all robots' inputs, end to end, and so is an action. Discrete actions are
    given as a score for each. The reward is the robots' mean.

    Give Brax's wrappers and trainers its `episode_length`, so that they can tell an episode that
    ran out of time from one that ended.
    """

    def __init__(self, env: Given, steps: int | None = None, reward_scale: float = 1.0) -> None:
        self._game = Game(env, steps, reward_scale)
        self._env = env = self._game.env
        self.episode_length = -(-self._game.budget // env.engine.steps_per_decision)

    @property
    def observation_size(self) -> int:
        return self._env.num_agents * self._env.observation_spec.size

    @property
    def action_size(self) -> int:
        return self._env.num_agents * len(self._env.action_spec.names)

    @property
    def backend(self) -> str:
        return self._env.engine.name

    def reset(self, rng: Array) -> envs.State:
        episode, zero = self._game.reset(rng), jnp.float32(0)
        return envs.State(episode, self._game.observe(episode).ravel(), zero, zero)

    def step(self, state: envs.State, action: Array) -> envs.State:
        each = action.reshape(self._env.num_agents, -1)
        is_discrete = isinstance(self._env.action_spec, Discrete)
        chosen = each.argmax(axis=1) if is_discrete else each
        episode, rewards, truncated = self._game.step(state.pipeline_state, chosen)
        # Brax's wrapper marks the time limit. Without that, the episode ends one idle step later.
        done = episode.done & (~truncated | state.pipeline_state.done)
        seen = self._game.observe(episode).ravel()
        return state.replace(
            pipeline_state=episode, obs=seen, reward=rewards.mean(), done=jnp.float32(done)
        )


def mend_brax() -> None:
    """Give JAX back `device_put_replicated`, which Brax 0.14's trainers still call."""

    def replicate(values: PyTree, devices: Sequence[jax.Device]) -> PyTree:
        spread = jax.NamedSharding(jax.sharding.Mesh(devices, "i"), jax.P("i"))
        return jax.device_put(jax.tree.map(lambda x: jnp.stack([x] * len(devices)), values), spread)

    vars(jax).setdefault("device_put_replicated", replicate)
