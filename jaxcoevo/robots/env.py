"""What a task must provide. Rollouts, scoring, evolution and the adapters need nothing else."""

from collections.abc import Callable
from typing import Any, Protocol, Self, cast

import jax
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.errors import InputError
from jaxcoevo.robots.arenas import Layout
from jaxcoevo.robots.engines.base import EngineTraits
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.robot import Robot
from jaxcoevo.robots.specs import ActionSpec, ObservationSpec


class Outcome(Protocol):
    """What has happened in an episode so far. It is a pytree, and may hold much else."""

    @property
    def steps(self) -> Array:
        """How many of the engine's steps the episode has lasted."""

    @property
    def finite(self) -> Array:
        """False once a body or an action has been NaN or infinite."""

    @property
    def returns(self) -> Array:
        """Each robot's rewards so far, [..., robots]."""

    @property
    def metrics(self) -> dict[str, Array]:
        """Numbers to log, each [...]."""


class State(Protocol):
    """One episode. It is a pytree. Leaves with an axis of robots have it first."""

    @property
    def scene(self) -> Layout: ...

    @property
    def pose(self) -> Pose: ...

    @property
    def inputs(self) -> Array:
        """What each robot observes, [robots, inputs]."""

    @property
    def action(self) -> Array:
        """What each robot last did, [robots, ...]."""

    @property
    def marks(self) -> dict[str, Array]:
        """Flags, each [robots]. A trace has all of them, and a replay shows the first two."""

    @property
    def outcome(self) -> Outcome: ...

    @property
    def done(self) -> Array: ...

    @property
    def terminated(self) -> Array:
        """Whether the task itself has ended, and not just its budget."""


class Env[S: State = Any](Protocol):
    """A task. It is a pytree, and its methods play one episode and are pure."""

    @property
    def engine(self) -> EngineTraits: ...

    @property
    def robot(self) -> Robot: ...

    @property
    def num_agents(self) -> int: ...

    @property
    def observation_spec(self) -> ObservationSpec: ...

    @property
    def action_spec(self) -> ActionSpec: ...

    @property
    def objectives(self) -> tuple[str, ...]:
        """The metrics that a multi-objective algorithm maximises."""

    @property
    def episode_steps(self) -> int:
        """An episode's usual budget, in the engine's steps."""

    def reset(self, key: Array, steps: ArrayLike, start: Pose | None = None) -> S:
        """Begin an episode of at most `steps`, from `start` or a random one. With 0 it is done."""

    def step(self, state: S, action: Array) -> tuple[S, Array]:
        """Play one decision; also return each robot's reward, [robots].

        An episode that is done stays as it is, and earns nothing.
        """


class Communicating(Env, Protocol):
    """What the measures of communication need besides. Some of its senses are `heard`.

    One whose signals differ also has `says`, which numbers them from 1, and silence as 0.
    """

    @property
    def situations(self) -> tuple[str, ...]:
        """The marks that a signal may tell of. A call is a signal in the first of them."""

    def sends(self, action: Array) -> Array:
        """Whether each of these actions, [..., robots, ...], sends a signal: [..., robots]."""

    def intervened(self, **changes: bool) -> Self:
        """Return a copy whose channel is `muted` or `shuffled`."""


def made(env: Env | Callable[[], Env]) -> Env:
    """The task itself, given that or a function that makes it."""
    return env() if callable(env) and not hasattr(env, "reset") else cast(Env, env)


def agent_names(env: Env) -> list[str]:
    """A to Z, or numbers if those are too few."""
    count = env.num_agents
    return [chr(ord("A") + index) if count <= 26 else str(index) for index in range(count)]


def roles_of(env: Env) -> tuple[int, ...]:
    """Each robot's role, from 0. Unless the task has `roles`, each has its own."""
    return tuple(getattr(env, "roles", range(env.num_agents)))


def blank_state(env: Env) -> State:
    """The shapes and types of one episode's state."""
    return jax.eval_shape(env.reset, jax.random.key(0), 1)


def communicating(env: Env) -> Communicating:
    if not (hasattr(env, "intervened") and env.observation_spec.heard.any()):
        raise InputError("this task shows no channel: none of its senses is `heard`")
    return cast(Communicating, env)
