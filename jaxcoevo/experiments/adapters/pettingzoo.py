"""PettingZoo's parallel API. It steps one episode from the host."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from gymnasium import spaces
from jax import Array
from pettingzoo import ParallelEnv

from jaxcoevo.aliases import PyTree, Table, Values
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.adapters import Game, Given
from jaxcoevo.robots.rollouts import keys_at
from jaxcoevo.robots.specs import Discrete


class PettingZooAdapter(ParallelEnv):
    """After `reset(seed=K)` come the episodes that `evaluate` plays with that seed."""

    metadata = {"name": "jaxcoevo_v0", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(self, env: Given, steps: int | None = None, reward_scale: float = 1.0) -> None:
        self._game = Game(env, steps, reward_scale)
        env, self._spec = self._game.env, self._game.env.action_spec
        self.possible_agents = agents = self._game.agents
        self.agents: list[str] = []
        shape, size = (env.observation_spec.size,), len(self._spec.names)
        self.observation_spaces = {
            a: spaces.Box(*self._game.bounds, shape, np.float32) for a in agents
        }
        self.action_spaces = {
            agent: spaces.Discrete(size)
            if isinstance(self._spec, Discrete)
            else spaces.Box(-1, 1, (size,), np.float32)
            for agent in agents
        }
        self.state_space = spaces.Box(-np.inf, np.inf, (len(agents) * (4 + shape[0]),), np.float32)
        # Unseeded copies, as in a vector of environments, must not all play the same episodes.
        self._seed, self._played = int(np.random.default_rng().integers(2**31)), 0

    @functools.cached_property
    def _compiled(self) -> tuple[Callable[..., PyTree], ...]:
        return jax.jit(self._game.reset), jax.jit(self._game.step), jax.jit(self._game.whole)

    def __getstate__(self) -> Table:
        """Vector wrappers copy an environment, and each copy compiles for itself."""
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def infos(self, state: PyTree) -> dict[str, Array]:
        """What each step tells, each [robots]."""
        return {}

    def reset(self, seed: int | None = None, options: Table | None = None) -> tuple[Table, Table]:
        if seed is not None:
            self._seed, self._played = seed % 2**31, 0
        self.episode = self._compiled[0](keys_at(self._seed, np.array([self._played]))[0])
        self.agents, self._played = list(self.possible_agents), self._played + 1
        return self._observe()

    def step(self, actions: Values) -> tuple[Table, Table, Table, Table, Table]:
        if not self.agents:
            raise InputError("there is no episode under way; call reset()")
        self.episode, rewards, truncated = self._compiled[1](self.episode, self._checked(actions))
        done, truncated = bool(self.episode.done), bool(truncated)
        ends = (dict.fromkeys(self.agents, value) for value in (done and not truncated, truncated))
        (terminations, truncations), (observations, infos) = ends, self._observe()
        self.agents = [] if done else self.agents
        return observations, self._game.by_agent(rewards.tolist()), terminations, truncations, infos

    def state(self) -> np.ndarray:
        """Each robot's x, y, heading's cosine and sine, and inputs, in one vector."""
        if not self._played:
            raise InputError("there is no episode yet; call reset()")
        return np.array(self._compiled[2](self.episode))

    def render(self) -> None:
        """It draws nothing; `replay` does."""

    def _checked(self, actions: Values) -> np.ndarray:
        chosen, size = [actions.get(agent) for agent in self.agents], len(self._spec.names)
        if isinstance(self._spec, Discrete):
            if all(action in range(size) for action in chosen):
                return np.array(chosen, np.int32)
            needed = f"an action from 0 to {size - 1}"
        else:
            if all(np.shape(np.asarray(action)) == (size,) for action in chosen):
                return np.array(chosen, np.float32)
            needed = f"{size} numbers from -1 to 1"
        raise InputError(f"each of {', '.join(self.agents)} needs {needed} (got {actions!r:.80})")

    def _observe(self) -> tuple[Table, Table]:
        told = {name: values.tolist() for name, values in self.infos(self.episode).items()}
        infos = [{name: told[name][index] for name in told} for index in range(len(self.agents))]
        observations = np.nan_to_num(self.episode.inputs).clip(*self._game.bounds)
        return self._game.by_agent(observations), self._game.by_agent(infos)
