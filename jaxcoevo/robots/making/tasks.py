"""A task from its senses and its reward alone. `docs/tasks.md` is the guide."""

import inspect
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike
from pydantic import Field

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import select
from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import Count, Index, NonNegative, Positive, Settings, parse, set_in, suggest
from jaxcoevo.robots.arenas import Layout, sample_poses, surveyed
from jaxcoevo.robots.engines.base import Engine, NoHook, Sides, random_words, rim_speeds
from jaxcoevo.robots.engines.catalogue import make_engine
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.making.arenas import START_ROOM, check_room, make_arena
from jaxcoevo.robots.making.inspection import inspected
from jaxcoevo.robots.making.robots import make_robot
from jaxcoevo.robots.making.state import Outcome, TaskState, typed
from jaxcoevo.robots.robot import MAX_ROBOTS, Robot
from jaxcoevo.robots.sensing.channel import MAX_CONTENT, Air, Channel, exchange
from jaxcoevo.robots.specs import Continuous, ObservationSpec

SIGNAL = "signal"  # the action that sends, when it is over 0
_DRAWING = ("wheels", "update", "reward", "ends", "measure", "mark", "sense")


class _Sizes(Settings):
    count: Annotated[Count, Field(le=MAX_ROBOTS)]
    decisions: Annotated[Count, Field(le=300_000)]


class _ChannelValues(Settings):
    decay_length: Positive
    range: Annotated[float, Field(gt=0)]
    noise: NonNegative
    delay: Annotated[Count, Field(le=32)]
    cost: NonNegative
    symbols: Annotated[Index, Field(le=MAX_CONTENT)]
    vector: Annotated[Index, Field(le=MAX_CONTENT)]


def _static(default: object = ()) -> Any:
    return struct.field(pytree_node=False, default=default)


class Task(struct.PyTreeNode, kw_only=True):
    """Subclass it, write `sense` and `reward`, and call `make`. It is then an `Env`.

    Its methods play one episode, under `jit`. A field that a subclass adds is a traced value.
    """

    actions: ClassVar[tuple[str, ...]] = ("left", "right")  # each is from −1 to 1
    heard: ClassVar[tuple[str, ...]] = ()  # those of its own senses that carry others' signals
    objectives: ClassVar[tuple[str, ...]] = ()  # the measures that NSGA-II maximises

    engine: Engine
    layout: Layout
    channel: Channel
    episode_steps: int
    role_names: tuple[str, ...] = _static()  # each robot's
    delay: int = _static(0)  # of the channel, or 0 if the task was given none
    observation_spec: ObservationSpec = _static(None)
    situations: tuple[str, ...] = _static()

    def sense(self, state: TaskState) -> Mapping[str, Array]:
        """The robots' inputs by name, each [robots, ...]."""
        raise NotImplementedError("every task needs one")

    def reward(self, before: TaskState, state: TaskState) -> Array:
        """What each robot earns by the decision between these, [robots], or one number for all."""
        raise NotImplementedError("every task needs one")

    def measure(self, state: TaskState) -> Mapping[str, Array]:
        """Numbers to log, each one number or [robots]."""
        return {}

    def mark(self, state: TaskState) -> Mapping[str, Array]:
        """Flags, each [robots]: the situations that a signal may tell of."""
        return {}

    def ends(self, state: TaskState) -> ArrayLike:
        """Whether the episode is over before its time."""
        return False

    def arrange(self, key: Array) -> Layout:
        """An episode's arena."""
        return self.layout

    def place(self, key: Array, scene: Layout) -> Pose:
        """Where the robots start."""
        return sample_poses(key, scene, self.num_agents, START_ROOM * self.robot.hull_radius)

    def begin(self, key: Array, scene: Layout) -> PyTree:
        """An episode's first `state.own`: arrays that the task keeps for itself."""
        return None

    def update(self, before: TaskState, state: TaskState) -> PyTree:
        """`state.own` after a move. It comes before the reward and the senses."""
        return state.own

    def wheels(self, state: TaskState, action: Array) -> Sides:
        """The left and the right wheels' shares of the top speed, each [robots]."""
        return action[:, 0], action[:, 1]

    @classmethod
    def make(
        cls,
        world: str = "kinematic",
        *,
        robot: Robot | Sequence[Robot] | None = None,
        count: int | None = None,
        roles: Sequence[str] | None = None,
        arena: Layout | None = None,
        channel: Channel | None = None,
        decisions: int = 300,
        **fields: Any,
    ) -> Self:
        """`count` robots, or one for each of `roles` or of a list of robots.

        Robots of one role share a brain. `fields` are those that the subclass adds.
        """
        own = cls.__dataclass_fields__.keys() - Task.__dataclass_fields__.keys()
        for name in fields.keys() - own:
            known = [*inspect.signature(cls.make).parameters][:-1]
            raise InputError(f"unknown keyword {name!r}; {suggest(name, [*known, *own])}")
        names = _role_names(robot, count, roles, decisions)
        engine = make_engine(world, make_robot() if robot is None else robot)
        if len(names) > engine.most_robots:
            raise InputError(f"{world} takes at most {engine.most_robots} robots, not {len(names)}")
        if not isinstance(arena := make_arena() if arena is None else arena, Layout):
            raise InputError(
                f"arena: should come from make_arena or load_arena (got {arena!r:.40})"
            )
        if cls.place is Task.place:
            check_room(arena, engine.robot.each(len(names)))
        task = cls(
            engine=engine,
            layout=surveyed(arena, engine.robot.reach),
            channel=channel or Channel(),
            episode_steps=decisions * engine.steps_per_decision,
            role_names=names,
            delay=_checked(channel).delay if channel else 0,
            **fields,
        )
        return inspected(task)

    @property
    def robot(self) -> Robot:
        return self.engine.robot

    @property
    def num_agents(self) -> int:
        return len(self.role_names)

    @property
    def roles(self) -> tuple[int, ...]:
        return (*map([*dict.fromkeys(self.role_names)].index, self.role_names),)

    @property
    def action_spec(self) -> Continuous:
        content = (f"content_{index}" for index in range(self.channel.size))
        signal = [SIGNAL] if self.delay and SIGNAL not in self.actions else []
        return Continuous((*self.actions, *signal, *content))

    def is_role(self, name: str) -> np.ndarray:
        """Which robots have a role, [robots]."""
        if name not in self.role_names:
            raise InputError(f"no robot has the role {name!r}; {suggest(name, {*self.role_names})}")
        return np.array(self.role_names) == name

    def sends(self, action: Array) -> Array:
        if SIGNAL not in (names := self.action_spec.names):
            raise InputError(f"this task needs a channel, or an action that is named {SIGNAL}")
        return action[..., names.index(SIGNAL)] > 0

    def says(self, action: Array) -> Array:
        """0 for silence, and else a number for each symbol, or for a vector's first three signs."""
        content, sends = self._content(action), self.sends(action)
        if self.channel.symbols:
            return sends * (1 + content.argmax(axis=-1))
        signs = content[..., :3] > 0
        return sends * (1 + (signs << np.arange(signs.shape[-1])).sum(axis=-1))

    def intervened(self, **changes: bool) -> Self:
        return self.replace(channel=self.channel.replace(**changes))

    def reset(self, key: Array, steps: ArrayLike, start: Pose | None = None) -> TaskState:
        seed, key_scene, key_start, key_own = jax.random.split(key, 4)
        scene, count, zero = self._arranged(key_scene), self.num_agents, jnp.int32(0)
        start = self.place(key_start, scene) if start is None else start
        bodies = self.engine.place(scene, Pose(*map(jnp.float32, (start.x, start.y, start.yaw))))
        action = jnp.zeros((count, len(self.action_spec.names)), jnp.float32)
        own = typed(self.begin(key_own, scene))
        air = Air(
            jnp.zeros(count, jnp.uint32), jnp.zeros((count, self.delay, self.channel.size), "f4")
        )
        state = TaskState(scene, *self.engine.look(scene, bodies), action, zero, seed, own)
        state = self._sensed(state.replace(budget=jnp.int32(steps), bodies=bodies, air=air))
        measures = self._measures(state)
        outcome = Outcome(zero, jnp.array(True), jnp.zeros(count, jnp.float32), measures, measures)
        return state.replace(outcome=outcome, terminated=jnp.array(False))

    def step(self, state: TaskState, action: Array) -> tuple[TaskState, Array]:
        action, key = jnp.float32(action), jax.random.fold_in(state.seed, ~state.decisions)
        shares = (
            jnp.broadcast_to(side, self.num_agents)
            for side in self.wheels(_for("wheels", state)[0], action)
        )
        speeds = rim_speeds(self.robot, *shares)
        bodies, _ = self.engine.drive(key, state.scene, state.bodies, speeds, NoHook())
        pose, proximity = self.engine.look(state.scene, bodies)
        new = state.replace(bodies=bodies, pose=pose, proximity=proximity, action=action)
        new = new.replace(decisions=state.decisions + 1)
        new = new.replace(own=self.update(*_for("update", state, new)))
        reward = jnp.float32(self.reward(*_for("reward", state, new)))
        reward = jnp.broadcast_to(reward, self.num_agents)
        if SIGNAL in self.action_spec.names:
            reward -= self.channel.cost * self.sends(action)
        new = self._sensed(new).replace(terminated=jnp.asarray(self.ends(*_for("ends", new)), bool))
        # What never changes is left out, and only plain arrays can join an axis of episodes.
        old, moved = (each.replace(seed=None, scene=None) for each in (state, new))
        after, reward = _settle(self.robot, old, moved, reward, self._measures(new))
        return after.replace(seed=state.seed, scene=state.scene), reward

    def _arranged(self, key: Array) -> Layout:
        scene = self.arrange(key)
        if scene.obstacles is not self.layout.obstacles or scene.floor is not self.layout.floor:
            scene = scene.replace(**dict.fromkeys(scene.survey, 0.0))  # nothing is known of these
        return typed(scene)

    def _content(self, action: Array) -> Array:
        return action[..., action.shape[-1] - self.channel.size :]

    def _measures(self, state: TaskState) -> dict[str, Array]:
        found = self.measure(*_for("measure", state))
        return OrderedDict((name, jnp.float32(value).mean()) for name, value in found.items())

    def _sensed(self, state: TaskState) -> TaskState:
        count, marks = self.num_agents, OrderedDict(self.mark(*_for("mark", state)))
        senses = {k: jnp.float32(v) for k, v in self.sense(*_for("sense", state)).items()}
        if self.delay or self.heard:
            words = random_words(jax.random.fold_in(state.seed, state.decisions + 2**30), count)
        for name in self.heard:
            ring = senses[name].reshape(count, (*senses[name].shape, 1)[1], -1)
            senses[name] = _interfered(self.channel, ring, words)
        parts = [value.reshape(count, -1) for value in senses.values()]
        if self.delay:
            message = self.sends(state.action), self._content(state.action)
            air, heard = exchange(self.channel, state.air, state.pose, *message, words)
            state, parts = state.replace(air=air), parts + heard
        if SIGNAL in self.action_spec.names:
            marks = OrderedDict(signalling=self.sends(state.action)) | marks
        return state.replace(inputs=_joined(parts), marks=jax.tree.map(jnp.bool_, marks))


def _for(method: str, *states: TaskState) -> list[TaskState]:
    """Each method draws from a stream of its own, so that no noise equals another."""
    stream = _DRAWING.index(method)
    return [state.replace(seed=jax.random.fold_in(state.seed, stream)) for state in states]


def _role_names(
    robot: object, count: int | None, roles: Sequence[str] | None, decisions: int
) -> tuple[str, ...]:
    if isinstance(roles, str):
        raise InputError("roles: should be a list with a name for each robot")
    bodies = robot if isinstance(robot, list | tuple) else None
    lists = set_in({"roles": roles, "robot": bodies})
    given = {"count": count} | {name: len(each) for name, each in lists.items()}
    first, *others = dict.fromkeys(set_in(given).values()) or [2]
    if others:
        sizes = ", ".join(f"{name} {size}" for name, size in set_in(given).items())
        raise InputError(f"these give different numbers of robots: {sizes}")
    parse(_Sizes, {"count": first or 0, "decisions": decisions})
    if roles:
        return (*map(str, roles),)
    kinds = [*dict.fromkeys(bodies or ())]  # unlike bodies need unlike brains
    return (
        (*(f"kind {kinds.index(body) + 1}" for body in bodies),) if bodies else ("robot",) * first
    )


def _checked(channel: Channel) -> _ChannelValues:
    if not isinstance(channel, Channel):
        raise InputError(f"channel: should be a robots.Channel (got {channel!r:.40})")
    values = {name: getattr(channel, name) for name in _ChannelValues.model_fields}
    checked = parse(_ChannelValues, values, prefix=("channel",))
    if checked.symbols and checked.vector:
        raise InputError("channel: carries symbols or a vector, not both")
    if checked.noise > 1 and not checked.vector:
        raise InputError(f"channel.noise is a chance, from 0 to 1 (got {checked.noise:g})")
    return checked


@episodes_last
def _joined(parts: list[Array]) -> Array:
    return materialise(jnp.concatenate(materialise(parts), axis=1))


@episodes_last
def _interfered(channel: Channel, sense: Array, words: Array) -> Array:
    """To shuffle a ring of sensors, [robots, sensors, values], is to turn it at random."""
    size = sense.shape[1]

    def turned() -> Array:
        index = (np.arange(size, dtype=np.uint32)[:, None] + (words[:, None] >> 8)) % size
        return jnp.where(
            channel.shuffled, jnp.take_along_axis(sense, index[:, :, None], axis=1), sense
        )

    return jnp.where(
        channel.muted, 0.0, jax.lax.cond(jnp.any(channel.shuffled), turned, lambda: sense)
    )


@episodes_last
def _settle(
    robot: Robot, old: TaskState, new: TaskState, reward: Array, measures: dict[str, Array]
) -> tuple[TaskState, Array]:
    so_far, pose, share = old.outcome, new.pose, 1 / new.decisions
    outcome = Outcome(
        jnp.minimum(so_far.steps + robot.steps_per_decision, old.budget),
        jnp.isfinite(sum(pose.x + pose.y + pose.yaw + reward + sum(new.action.swapaxes(0, 1)))),
        so_far.returns + reward,
        jax.tree.map(lambda mean, now: mean + share * (now - mean), so_far.means, measures),
        measures,
    )
    return select(old.done, (old, jnp.zeros_like(reward)), (new.replace(outcome=outcome), reward))
