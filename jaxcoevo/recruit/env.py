"""Two e-pucks, food that only their ground sensors find, and one bit."""

from typing import ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from numpy.typing import ArrayLike

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import select
from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.arrays.noise import normals, strides, uniforms
from jaxcoevo.arrays.trigonometry import cos_sin
from jaxcoevo.recruit.robot import EPUCK, GROUND_SENSORS, ground, infrared
from jaxcoevo.robots.arenas import MAX_DRAWS, Disc, Layout, uniform
from jaxcoevo.robots.engines.base import Engine, NoHook, random_words, rim_speeds
from jaxcoevo.robots.geometry import Pose, length, lesser, rotate
from jaxcoevo.robots.robot import Robot
from jaxcoevo.robots.sensing.bearings import bearing
from jaxcoevo.robots.sensing.channel import Channel, receive, transmit
from jaxcoevo.robots.specs import Continuous, ObservationSpec, Sense
from jaxcoevo.robots.starts import Start

VERSION = 1  # of these rules; it rises whenever their numbers change
ROBOTS = 2
FOOD_MARGIN, _WALL_MARGIN = 0.02, 0.08  # m, from a wall to the food's edge and to a start
_FROM_FOOD, _APART = 0.2, 0.15  # m, from a start to the food's edge and to the other start
_ODOUR_LENGTH = 0.5
_FIRST_DRIVES = np.float32([[1.0, 0.1], [0.9, 0.2]])  # each robot's fear and hunger
# A decision's random numbers: six pairs of normals for the sensors, and two for the channel.
_STRIDES, _NEXT_DECISION = np.split(strides(9), [8])

_SENSES = (
    Sense("infrared", EPUCK.rays),
    Sense("ground", 3),
    Sense("signal", heard=True),
    Sense("signal_sin", low=-1, heard=True),
    Sense("signal_cos", low=-1, heard=True),
    Sense("signal_strength", heard=True),
    Sense("fear"),
    Sense("hunger"),
)
_COMPASS = (Sense("food_bearing", low=-1), Sense("odour"))


class Scene(Layout):
    food: Disc

    @property
    def goals(self) -> list[Disc]:
        return [self.food]


class Outcome(struct.PyTreeNode):
    """Shares are of the whole budget's decisions."""

    steps: Array
    finite: Array
    on_food: Array  # [2], the share after which each robot was on the food
    signalling: Array  # [2], and in which it sent
    returns: Array  # [2], the first less the channel's cost times the second

    @property
    def metrics(self) -> dict[str, Array]:
        return {
            "on_food": self.on_food.mean(axis=-1),
            "on_food_a": self.on_food[..., 0],
            "on_food_b": self.on_food[..., 1],
            "signalling": self.signalling.mean(axis=-1),
        }


class _Felt(NamedTuple):
    """What sensing carries from one decision to the next. Leaves have the robots first."""

    words: Array  # random
    sent: Array  # the bits that are under way
    drives: Array  # [2, 2], fear and hunger
    on_food: Array


class State(struct.PyTreeNode):
    key: Array
    budget: Array
    scene: Scene
    bodies: PyTree
    pose: Pose
    inputs: Array
    action: Array  # [2, 3]
    felt: _Felt
    outcome: Outcome

    @property
    def marks(self) -> dict[str, Array]:
        return {"signalling": Recruit.sends(self.action), "on_food": self.felt.on_food}

    @property
    def done(self) -> Array:
        return (self.outcome.steps >= self.budget) | ~self.outcome.finite

    @property
    def terminated(self) -> Array:
        return jnp.array(False)  # an episode is always played to its end


class Recruit(struct.PyTreeNode):
    """A `jaxcoevo.robots.Communicating` task; `make_env` builds one from checked settings.

    Observation: [2, 17], or 19 with a compass. Action: [2, 3], each wheel's share of the top speed,
    and a signal that is sent if over 0. Reward: being on the food, as a share of the episode.
    """

    num_agents: ClassVar[int] = ROBOTS
    action_spec: ClassVar[Continuous] = Continuous(("left", "right", "signal"), unused=1)
    objectives: ClassVar[tuple[str, ...]] = ()
    situations: ClassVar[tuple[str, ...]] = ("on_food",)
    start_places: ClassVar[tuple[str, ...]] = ("food",)

    engine: Engine
    layout: Layout
    channel: Channel
    food_radius: float
    episode_steps: int
    compass: bool = struct.field(pytree_node=False, default=False)

    @property
    def robot(self) -> Robot:
        return self.engine.robot

    @property
    def observation_spec(self) -> ObservationSpec:
        return ObservationSpec(_SENSES + _COMPASS * self.compass)

    @staticmethod
    def sends(action: Array) -> Array:
        return action[..., 2] > 0

    def intervened(self, **changes: bool) -> Self:
        return self.replace(channel=self.channel.replace(**changes))

    def reset(self, key: Array, steps: ArrayLike, start: Pose | None = None) -> State:
        """A `Start` also places the food."""
        key, key_layout, key_noise = jax.random.split(key, 3)
        drawn = self._sample_start(key_layout)
        food = (start if isinstance(start, Start) else drawn).places["food"]
        start = drawn if start is None else start
        disc = Disc(*(jnp.float32(part) for part in (*food, self.food_radius)))
        scene = Scene(self.layout.floor, self.layout.obstacles, disc, **self.layout.survey)
        bodies = self.engine.place(scene, Pose(*map(jnp.float32, (start.x, start.y, start.yaw))))
        action, zeros = jnp.zeros((ROBOTS, 3), jnp.float32), jnp.zeros(ROBOTS, jnp.float32)
        felt = _Felt(
            random_words(key_noise, ROBOTS),
            jnp.uint32(zeros),
            jnp.asarray(_FIRST_DRIVES),
            zeros > 0,
        )
        pose, inputs, felt = self._sense(scene, bodies, felt, action)
        outcome = Outcome(jnp.int32(0), jnp.array(True), zeros, zeros, zeros)
        return State(key, jnp.int32(steps), scene, bodies, pose, inputs, action, felt, outcome)

    def step(self, state: State, action: Array) -> tuple[State, Array]:
        key, action = jax.random.fold_in(state.key, state.outcome.steps), jnp.float32(action)
        speeds = rim_speeds(self.robot, action[:, 0], action[:, 1])
        bodies, _ = self.engine.drive(key, state.scene, state.bodies, speeds, NoHook())
        pose, inputs, felt = self._sense(state.scene, bodies, state.felt, action)
        old = state.replace(key=None)  # only plain arrays can join an axis of episodes
        new = old.replace(bodies=bodies, pose=pose, inputs=inputs, action=action, felt=felt)
        after, reward = _settle(self.robot, self.channel.cost, old, new)
        return after.replace(key=state.key), reward

    def _sense(
        self, scene: Scene, bodies: PyTree, felt: _Felt, action: Array
    ) -> tuple[Pose, Array, _Felt]:
        pose, proximity = self.engine.look(scene, bodies)
        inputs, felt = _inputs(self.channel, scene.food, pose, proximity, felt, self.sends(action))
        return pose, inputs[:, : self.observation_spec.size], felt

    def _sample_start(self, key: Array) -> Start:
        """A layout that breaks a rule is drawn again whole."""
        floor = self.layout.floor
        margins = jnp.float32([_WALL_MARGIN, _WALL_MARGIN, self.food_radius + FOOD_MARGIN])

        def draw(last: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
            across, along = uniform(jax.random.fold_in(key_places, last[0]), (2, 3))
            x = floor.x + across * (floor.half_width - margins)
            y = floor.y + along * (floor.half_height - margins)
            to_food = length(x[:2] - x[2], y[:2] - y[2]).min()
            is_apart = length(x[0] - x[1], y[0] - y[1]) >= _APART
            return last[0] + 1, x, y, is_apart & (to_food >= self.food_radius + _FROM_FOOD)

        key_places, key_headings = jax.random.split(key)
        nothing = jnp.int32(0), 0 * margins, 0 * margins, jnp.array(False)
        _, x, y, found = jax.lax.while_loop(
            lambda last: ~last[3] & (last[0] < MAX_DRAWS), draw, nothing
        )
        yaw = jnp.where(found, jnp.pi * uniform(key_headings, (ROBOTS,)), jnp.nan)
        return Start(x[:2], y[:2], yaw, {"food": (x[2], y[2])})


@episodes_last
def _inputs(
    channel: Channel, food: Disc, pose: Pose, proximity: Array, felt: _Felt, sending: Array
) -> tuple[Array, _Felt]:
    """All 19, the compass' last."""
    noise, chances = normals(felt.words, _STRIDES[:6]), uniforms(felt.words, _STRIDES[6:])
    cos, sin = materialise(cos_sin(pose.yaw))
    ahead, aside = GROUND_SENSORS
    x, y = rotate(ahead, aside[:, None], cos[:, None], sin[:, None])
    is_dark = materialise(food.contains(pose.x[:, None] + x, pose.y[:, None] + y))
    on_food = is_dark[:, 1] & (is_dark[:, 0] | is_dark[:, 2])  # two of three, on a convex patch

    sent, due = transmit(channel, felt.sent, sending, chances[:, 0])
    heard, angle, _, distance = materialise(receive(channel, pose, due, chances[:, 1])[:4])
    message = [
        jnp.ones_like(angle),
        *cos_sin(jnp.pi * angle)[::-1],
        lesser(0.01 / distance**2, 1.0),
    ]
    fear = felt.drives[:, 0] * 0.999
    hunger = lesser(felt.drives[:, 1] * jnp.where(on_food, 0.995, 1.005), 1.0)
    odour = jnp.exp(length(pose.x - food.x, pose.y - food.y) * (-1 / _ODOUR_LENGTH))
    others = [*(jnp.where(heard, part, 0.0) for part in message), fear, hunger]
    others += [bearing(pose, food.x, food.y), odour]
    parts = [infrared(proximity, noise[:, :8]), ground(is_dark, noise[:, 8:11])]
    parts = materialise([*parts, *(each[:, None] for each in others)])
    felt = _Felt(felt.words + _NEXT_DECISION, sent, jnp.stack([fear, hunger], axis=1), on_food)
    return jnp.concatenate(parts, axis=1), felt


@episodes_last
def _settle(robot: Robot, cost: float, old: State, new: State) -> tuple[State, Array]:
    each, so_far = robot.steps_per_decision, old.outcome
    share = 1 / jnp.ceil(old.budget * (1 / each))
    on_food, sending = share * new.felt.on_food, share * (new.action[:, 2] > 0)
    reward = on_food - cost * sending
    is_sound = jnp.isfinite(new.pose.x + new.pose.y + new.pose.yaw + new.action[:, 2])
    outcome = Outcome(
        jnp.minimum(so_far.steps + each, old.budget),
        is_sound[0] & is_sound[1],
        so_far.on_food + on_food,
        so_far.signalling + sending,
        so_far.returns + reward,
    )
    return select(old.done, (old, jnp.zeros_like(reward)), (new.replace(outcome=outcome), reward))
