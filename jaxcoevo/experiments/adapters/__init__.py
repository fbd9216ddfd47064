"""Any task for reinforcement learning. Each module needs the package that it is named after."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.experiments.limits import check_trainable
from jaxcoevo.experiments.settings import Steps
from jaxcoevo.inputs import Positive, Settings, parse
from jaxcoevo.robots.env import Env, State, agent_names, made
from jaxcoevo.robots.specs import Discrete

_LARGEST = 1e9  # in place of no bound, from which JaxMARL's spaces would draw NaNs

type Given = Env | Callable[[], Env]


class _Sizes(Settings):
    steps: Steps | None
    reward_scale: Positive


class Game:
    """What the adapters share. `steps` is an episode's budget, by default the task's own."""

    def __init__(self, env: Given, steps: int | None, reward_scale: float) -> None:
        check_trainable((env := made(env)).engine)
        parse(_Sizes, {"steps": steps, "reward_scale": reward_scale})
        self.env, self.budget, self._scale = env, steps or env.episode_steps, reward_scale
        self.agents = [f"robot_{name.lower()}" for name in agent_names(env)]
        bounds = env.observation_spec.bounds.clip(-_LARGEST, _LARGEST)
        self.bounds = bounds.min(), bounds.max()

    def reset(self, key: Array) -> State:
        # Callers pass both kinds of key, and states that are selected between need one kind.
        return self.env.reset(jax.random.wrap_key_data(jax.random.key_data(key)), self.budget)

    def observe(self, state: State) -> Array:
        """Each robot's inputs, [robots, inputs]."""
        return jnp.nan_to_num(state.inputs).clip(*self.bounds)

    def whole(self, state: State) -> Array:
        """For a centralised critic: each robot's x, y, heading's cosine and sine, and inputs."""
        x, y, yaw = state.pose.x, state.pose.y, state.pose.yaw
        poses = jnp.nan_to_num(jnp.column_stack([x, y, jnp.cos(yaw), jnp.sin(yaw)]))
        return jnp.hstack([poses, self.observe(state)]).ravel()

    def step(self, state: State, actions: Array) -> tuple[State, Array, Array]:
        """Return the next state, the rewards, and whether the budget alone ended the episode."""
        is_discrete = isinstance(self.env.action_spec, Discrete)
        state, rewards = self.env.step(state, actions if is_discrete else actions.clip(-1, 1))
        finite = state.outcome.finite
        truncated = state.done & finite & ~state.terminated
        return state, jnp.where(finite, self._scale * rewards, 0.0), truncated

    def by_agent(self, values: PyTree) -> dict[str, PyTree]:
        """From [robots, ...] to a dictionary."""
        return {agent: values[index] for index, agent in enumerate(self.agents)}
