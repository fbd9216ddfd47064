"""JaxMARL's interface. It is pure, and goes under `jit`, `vmap` and JaxMARL's wrappers."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jaxmarl.environments import spaces
from jaxmarl.environments.multi_agent_env import MultiAgentEnv

from jaxcoevo.forage.adapters import AGENTS, Game, by_agent
from jaxcoevo.forage.controller import INPUTS, Action
from jaxcoevo.forage.episode import Episode


class ForageMultiAgentEnv(MultiAgentEnv):
    """`options` are those of `Game`. The state is an `Episode`, which holds its own randomness."""

    def __init__(self, **options: Any) -> None:
        super().__init__(len(AGENTS))
        self._game, self.agents = Game(**options), list(AGENTS)
        self.observation_spaces = {agent: spaces.Box(-1, 1, (INPUTS,)) for agent in AGENTS}
        self.action_spaces = {agent: spaces.Discrete(len(Action)) for agent in AGENTS}

    @property
    def agent_classes(self) -> dict[str, list[str]]:
        return {"robot": self.agents}

    def reset(self, key: Array) -> tuple[Any, Any]:  # type: ignore[override]
        # JaxMARL's users pass both kinds of key, and states that are selected between need one.
        episode = self._game.reset(jax.random.wrap_key_data(jax.random.key_data(key)))
        return self.get_obs(episode), episode

    def step_env(self, key: Array, state: Any, actions: Mapping[str, Any]) -> Any:
        chosen = jnp.stack([jnp.reshape(actions[agent], ()) for agent in AGENTS])
        episode, reward, truncated = self._game.step(state, chosen)
        dones = dict.fromkeys([*AGENTS, "__all__"], episode.done)
        # JaxMARL's trainers expect a value for each agent in every entry.
        info = {"arrived": episode.outcome.arrival >= 0, "truncated": jnp.stack([truncated] * 2)}
        return self.get_obs(episode), episode, dict.fromkeys(AGENTS, reward), dones, info

    def get_obs(self, state: Episode) -> dict[str, Array]:  # type: ignore[override]
        return by_agent(state.inputs.clip(-1, 1))

    def get_avail_actions(self, state: Any) -> dict[str, Array]:  # type: ignore[override]
        return by_agent(jnp.ones((len(AGENTS), len(Action)), bool))
