"""The held-out tasks. A goal is three numbers, and a reward is read off a model's sensors."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.morphology.kinds import Kind
from jaxcoevo.morphology.model import FIRST_BOX, TIP, VELOCITY

_PRIZE, _TOP_SPEED, _WORST_FALL = 100.0, 10.0, -2.0
_NEAR = {"reach": 0.1, "push": 0.05}
_REACHABLE = np.array([[0.5, -0.8, 0], [1.5, 0.8, 0]], np.float32)  # corners of the targets' region

# For a walker a direction; for `push`, a place and which box; `reach` draws a place each episode.
GOALS: dict[str, dict[str, tuple[float, float, float]]] = {
    "walker2d": {"forwards": (1, 0, 0), "backwards": (-1, 0, 0), "upwards": (0, 0, 1)},
    "walker3d": {
        "forwards": (1, 0, 0),
        "backwards": (-1, 0, 0),
        "left": (0, 1, 0),
        "right": (0, -1, 0),
    },
    "reach": {"reach": (0, 0, 0)},
    "push": {
        f"box {box + 1} {name}": (x, side * y, box)
        for box, side in enumerate((1, -1))
        for name, x, y in (("inwards", 0, 0.65), ("sideways", 0.9, 1.4), ("aslant", 0.15, 1.25))
    },
}


def draw_goal(key: Array, kind: Kind, task: Array) -> Array:
    """An episode's goal, for a task from `GOALS`."""
    return jax.random.uniform(key, (3,), jnp.float32, *_REACHABLE) if kind.name == "reach" else task


def reward(kind: Kind, goal: Array, readings: Array) -> tuple[Array, Array]:
    """Return one step's reward, and whether the task is done."""
    if not kind.is_arm:
        least = jnp.where(goal[2] > 0, _WORST_FALL, -_TOP_SPEED)
        return (readings[VELOCITY] * goal).sum().clip(least, _TOP_SPEED), jnp.array(False)
    tip = moved = readings[TIP]
    if kind.name == "push":
        moved = readings[FIRST_BOX:].reshape(-1, 3)[jnp.int32(goal[2]), :2]
    distance = jnp.linalg.norm(moved - goal[:2])
    done = distance < _NEAR[kind.name]
    return jnp.where(done, _PRIZE, -distance - 0.5 * jnp.linalg.norm(tip - moved)), done


def episode_return(rewards: Array, done: Array) -> Array:
    """Sum rewards, [..., steps], up to the first step that is `done`."""
    return jnp.where(jnp.cumsum(done, axis=-1) - done == 0, rewards, 0).sum(axis=-1)


@functools.partial(jax.jit, static_argnames="kind")
def best_open_loop(kind: Kind, readings: Array) -> Array:
    """Of episodes of primitives, [episodes, steps, sensors]: each task's best return, averaged."""
    goals = list(GOALS[kind.name].values())
    if kind.name == "reach":
        across, along, _ = np.linspace(_REACHABLE[0], _REACHABLE[1], 3).T
        goals = list(itertools.product(across, along, [0]))
    pay = jnp.vectorize(functools.partial(reward, kind), signature="(g),(s)->(),()")
    return (
        episode_return(*pay(jnp.array(goals, jnp.float32)[:, None, None], readings))
        .max(axis=1)
        .mean()
    )
