"""PettingZoo's parallel API. It steps one episode from the host."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from jaxcoevo.errors import InputError
from jaxcoevo.forage.adapters import AGENTS, Game, by_agent
from jaxcoevo.forage.controller import INPUTS, Action
from jaxcoevo.forage.play import keys_at


class ForageParallelEnv(ParallelEnv):
    """`options` are `Game`'s. After `reset(seed=K)` come the episodes of `evaluate --seed K`."""

    metadata = {"name": "jaxcoevo_forage_v0", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(self, **options: Any) -> None:
        self._game = Game(**options)
        self.possible_agents = list(AGENTS)
        self.agents: list[str] = []
        self.observation_spaces = {a: spaces.Box(-1, 1, (INPUTS,), np.float32) for a in AGENTS}
        self.action_spaces: Any = {agent: spaces.Discrete(len(Action)) for agent in AGENTS}
        # Unseeded copies, as in a vector of environments, must not all play the same episodes.
        self._seed, self._played = int(np.random.default_rng().integers(2**31)), 0

    @functools.cached_property
    def _compiled(self) -> tuple[Any, Any]:
        return jax.jit(self._game.reset), jax.jit(self._game.step)

    def __getstate__(self) -> dict[str, Any]:
        """Vector wrappers copy an environment, and each copy compiles for itself."""
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if seed is not None:
            self._seed, self._played = seed % 2**31, 0
        self.episode = self._compiled[0](keys_at(self._seed, np.array([self._played]))[0])
        self.agents, self._played = list(AGENTS), self._played + 1
        return self._observe()

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        if not self.agents:
            raise InputError("there is no episode under way; call reset()")
        chosen = [actions.get(agent) for agent in AGENTS]
        if not all(action in range(len(Action)) for action in chosen):
            raise InputError(f"each of {AGENTS} needs an action from 0 to 4 (got {actions!r:.80})")
        self.episode, reward, truncated = self._compiled[1](
            self.episode, np.array(chosen, np.int32)
        )
        done, truncated = bool(self.episode.done), bool(truncated)
        self.agents = [] if done else self.agents
        observations, infos = self._observe()
        shared = float(reward), done and not truncated, truncated
        rewards, terminations, truncations = (dict.fromkeys(AGENTS, value) for value in shared)
        return observations, rewards, terminations, truncations, infos

    def _observe(self) -> tuple[Any, Any]:
        infos = [{"arrived": step >= 0} for step in self.episode.outcome.arrival.tolist()]
        return by_agent(np.array(self.episode.inputs).clip(-1, 1)), by_agent(infos)
