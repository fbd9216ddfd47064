"""Hold a robot's steady speed and turning against PyBullet's, on an open floor."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.robots import Engine, NoHook, Pose, Robot, make_arena, make_engine, surveyed
from jaxcoevo.robots.engines.base import Surface

TOLERANCE = 0.05

_MOVES = {"straight": (1, 1), "slow": (0.3, 0.3), "arc": (0.4, 1), "pivot": (0, 1), "spin": (-1, 1)}
_SECONDS = 4  # the first half is left for it to get up to speed


def compare_driving(robot: Robot, surface: Surface, worlds: list[str]) -> pd.DataFrame:
    """A row for each world and measure, with its difference as a share of PyBullet's value."""
    theirs, *ours = (_measure(make_engine(w, robot, surface)) for w in ("pybullet", *worlds))
    rows = [
        (world, name, theirs[name], value, value / theirs[name] - 1)
        for world, found in zip(worlds, ours, strict=True)
        for name, value in found.items()
    ]
    return pd.DataFrame(rows, columns=["World", "Measure", "PyBullet", "Here", "Difference"])


def _measure(engine: Engine) -> dict[str, float]:
    robot, found = engine.robot, {}
    half = round(_SECONDS / 2 / robot.decision_time)
    floor = surveyed(make_arena(2 * (_SECONDS * robot.top_speed + 1)), robot.reach)

    @jax.jit
    def drive(shares: Array) -> Pose:
        def decide(bodies: PyTree, key: Array) -> tuple[PyTree, Pose]:
            left, right = robot.top_speed * shares[:, None]
            bodies, _ = engine.drive(key, floor, bodies, (left, right), NoHook())
            return bodies, engine.look(floor, bodies)[0]

        first = engine.place(floor, Pose(jnp.zeros(1), jnp.zeros(1), jnp.full(1, 0.4)))
        return jax.lax.scan(decide, first, jax.random.split(jax.random.key(0), 2 * half + 1))[1]

    for name, (left, right) in _MOVES.items():
        pose, seconds = jax.device_get(drive(np.float32([left, right]))), half * robot.decision_time
        x, y, yaw = (part[half:, 0] for part in (pose.x, pose.y, pose.yaw))
        if left + right:
            found[f"{name}, m/s"] = np.hypot(np.diff(x), np.diff(y)).sum() / seconds
        if left != right:
            found[f"{name}, rad/s"] = np.diff(np.unwrap(yaw)).sum() / seconds
    return found
