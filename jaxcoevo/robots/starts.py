"""Start poses from a CSV file."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree, Table
from jaxcoevo.columns import read_columns
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import error_context
from jaxcoevo.paths import as_path
from jaxcoevo.robots.arenas import Layout
from jaxcoevo.robots.geometry import Pose

_MOST_YAW = 4 * math.pi


class Start(Pose):
    """Poses, and where a task's other things are. Each place is its x and y."""

    places: dict[str, tuple[Array, Array]]


def start_columns(robots: Sequence[str] = "AB", places: Sequence[str] = ()) -> list[str]:
    """Those of a file of starts.

    >>> start_columns("A", ["food"])
    ['food_x', 'food_y', 'x_a', 'y_a', 'yaw_a']
    """
    poses = (f"{part}_{robot.lower()}" for robot in robots for part in ("x", "y", "yaw"))
    return [*(f"{place}_{axis}" for place in places for axis in "xy"), *poses]


def load_starts(
    path: str | Path, layout: Layout, robots: Sequence[str] = "AB", places: Sequence[str] = ()
) -> Pose:
    """Read `start_columns`, by name. Leaves are [rows, robots], and a place's are [rows]."""
    with error_context(path):
        lines, rows = read_columns(as_path(path), start_columns(robots, places))
        spots, poses = np.split(np.array(rows, np.float32), [2 * len(places)], axis=1)
        columns: PyTree = poses.reshape(len(rows), -1, 3).transpose(2, 0, 1)
        x, y, yaw = columns
        all_x, all_y = np.hstack([x, spots[:, ::2]]), np.hstack([y, spots[:, 1::2]])
        faults = {
            "starts outside the walls (are the units metres?)": ~layout.floor.contains(
                all_x, all_y
            ),
            "starts inside an obstacle": _in_obstacle(layout, all_x, all_y),
            "has a yaw of more than two turns (are the units radians?)": abs(yaw) > _MOST_YAW,
        }
        names = [*(f"robot {robot}" for robot in robots), *(f"the {place}" for place in places)]
        for fault, found in faults.items():
            if found.any():
                row, which = np.argwhere(found)[0]
                raise InputError(f"line {lines[row]}: {names[which]} {fault}")
    where: Table = {name: (*spots[:, 2 * k : 2 * k + 2].T,) for k, name in enumerate(places)}
    return Start(x, y, yaw, where) if places else Pose(x, y, yaw)


def _in_obstacle(layout: Layout, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    # Where obstacles shift between episodes, only what they always cover is sure to be wrong.
    inside = layout.obstacles.contains(x[..., None], y[..., None], -np.asarray(layout.slack))
    return np.asarray(inside).any(axis=-1)
