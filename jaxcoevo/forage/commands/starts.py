"""Start poses from a CSV file."""

import math
from pathlib import Path

import numpy as np

from jaxcoevo.aliases import PyTree
from jaxcoevo.columns import read_columns
from jaxcoevo.errors import InputError
from jaxcoevo.forage.scene import Arena
from jaxcoevo.inputs import error_context
from jaxcoevo.paths import as_path
from jaxcoevo.robots.geometry import Pose

COLUMNS = ("x_a", "y_a", "yaw_a", "x_b", "y_b", "yaw_b")
_MOST_YAW = 4 * math.pi


def load_starts(path: str | Path, arena: Arena) -> Pose:
    """Read the columns x_a, y_a, yaw_a, x_b, y_b and yaw_b, by name. Leaves are [rows, 2]."""
    with error_context(path):
        lines, rows = read_columns(as_path(path), COLUMNS)
        columns: PyTree = np.array(rows, np.float32).reshape(-1, 2, 3).transpose(2, 0, 1)
        x, y, yaw = columns
        faults = {
            "starts outside the walls (are the units metres?)": ~arena.floor.contains(x, y),
            "starts inside an obstacle": _in_obstacle(arena, x, y),
            "has a yaw of more than two turns (are the units radians?)": abs(yaw) > _MOST_YAW,
        }
        for fault, found in faults.items():
            if found.any():
                row, robot = np.argwhere(found)[0]
                raise InputError(f"line {lines[row]}: robot {'AB'[robot]} {fault}")
        return Pose(x, y, yaw)


def _in_obstacle(arena: Arena, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    # Where obstacles shift between episodes, only what they always cover is sure to be wrong.
    inside = [arena.obstacles.contains(x[:, [r]], y[:, [r]], -arena.jitter) for r in range(2)]
    return np.stack([found.any(axis=1) for found in inside], axis=1)
