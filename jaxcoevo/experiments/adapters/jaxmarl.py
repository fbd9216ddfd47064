"""JaxMARL's interface. It is pure, and goes under `jit`, `vmap` and JaxMARL's wrappers."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jaxmarl.environments import spaces
from jaxmarl.environments.multi_agent_env import MultiAgentEnv

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import select
from jaxcoevo.experiments.adapters import Game, Given
from jaxcoevo.robots.specs import Discrete


class GameState(struct.PyTreeNode):
    """A task's own state, whose attributes it shows, and what an automatic reset would lose."""

    episode: PyTree
    # What each agent saw after the last step, before any reset. JaxMARL's trainers flatten every
    # entry of a step's info to one number for each agent, so it cannot go there.
    last_obs: dict[str, Array]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "episode":
            raise AttributeError(name)
        return getattr(self.episode, name)


class JaxMARLAdapter(MultiAgentEnv):
    """The state holds the episode's randomness."""

    def __init__(self, env: Given, steps: int | None = None, reward_scale: float = 1.0) -> None:
        self._game = Game(env, steps, reward_scale)
        super().__init__((env := self._game.env).num_agents)
        self._size = len(env.action_spec.names)
        self.agents, is_discrete = self._game.agents, isinstance(env.action_spec, Discrete)
        observation = spaces.Box(*self._game.bounds, (env.observation_spec.size,))
        self._action = (
            spaces.Discrete(self._size) if is_discrete else spaces.Box(-1, 1, (self._size,))
        )
        self.observation_spaces = dict.fromkeys(self.agents, observation)
        self.action_spaces = dict.fromkeys(self.agents, self._action)

    @property
    def agent_classes(self) -> dict[str, list[str]]:
        return {"robot": self.agents}

    def infos(self, state: PyTree) -> dict[str, Array]:
        """What a step tells besides `truncated`, each [robots]."""
        return {}

    def reset(self, key: Array) -> tuple[PyTree, PyTree]:  # type: ignore[override]
        episode = self._game.reset(key)
        return self.get_obs(episode), GameState(episode, self.get_obs(episode))

    @partial(jax.jit, static_argnums=0)
    def step(
        self, key: Array, state: PyTree, actions: PyTree, reset_state: PyTree = None
    ) -> PyTree:
        seen, state, rewards, dones, info = self.step_env(key, state, actions)
        fresh = self.reset(jax.random.split(key)[1])[1] if reset_state is None else reset_state
        episode = select(dones["__all__"], fresh.episode, state.episode)
        return self.get_obs(episode), GameState(episode, seen), rewards, dones, info

    def step_env(self, key: Array, state: PyTree, actions: PyTree) -> PyTree:
        chosen = jnp.stack(
            [jnp.reshape(actions[agent], self._action.shape) for agent in self.agents]
        )
        episode, rewards, truncated = self._game.step(state.episode, chosen)
        dones, seen = dict.fromkeys([*self.agents, "__all__"], episode.done), self.get_obs(episode)
        info = self.infos(episode) | {"truncated": jnp.stack([truncated] * len(self.agents))}
        return seen, GameState(episode, seen), self._game.by_agent(rewards), dones, info

    def get_obs(self, state: PyTree) -> PyTree:
        return self._game.by_agent(self._game.observe(state))

    def get_world_state(self, state: PyTree) -> Array:
        """For a centralised critic."""
        return self._game.whole(state)

    def get_avail_actions(self, state: PyTree) -> PyTree:  # type: ignore[override]
        return self._game.by_agent(jnp.ones((len(self.agents), self._size), bool))
