"""JaxMARL's interface. It is pure, and goes under `jit`, `vmap` and JaxMARL's wrappers."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxmarl.environments import spaces
from jaxmarl.environments.multi_agent_env import MultiAgentEnv

from jaxcoevo.aliases import PyTree
from jaxcoevo.experiments.adapters import Game
from jaxcoevo.robots.env import Env
from jaxcoevo.robots.specs import Discrete


class JaxMARLAdapter(MultiAgentEnv):
    """The state is the task's own, which holds its randomness."""

    def __init__(self, env: Env, steps: int | None = None, reward_scale: float = 1.0) -> None:
        super().__init__(env.num_agents)
        self._game, self._size = Game(env, steps, reward_scale), len(env.action_spec.names)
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
        # JaxMARL's users pass both kinds of key, and states that are selected between need one.
        state = self._game.reset(jax.random.wrap_key_data(jax.random.key_data(key)))
        return self.get_obs(state), state

    def step_env(self, key: Array, state: PyTree, actions: PyTree) -> PyTree:
        chosen = jnp.stack(
            [jnp.reshape(actions[agent], self._action.shape) for agent in self.agents]
        )
        state, rewards, truncated = self._game.step(state, chosen)
        dones = dict.fromkeys([*self.agents, "__all__"], state.done)
        # JaxMARL's trainers expect a value for each agent in every entry.
        info = self.infos(state) | {"truncated": jnp.stack([truncated] * len(self.agents))}
        return self.get_obs(state), state, self._game.by_agent(rewards), dones, info

    def get_obs(self, state: PyTree) -> PyTree:
        return self._game.by_agent(state.inputs.clip(*self._game.bounds))

    def get_avail_actions(self, state: PyTree) -> PyTree:  # type: ignore[override]
        return self._game.by_agent(jnp.ones((len(self.agents), self._size), bool))
