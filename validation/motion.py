"""The first two levels of check: whole manoeuvres, and one decision at a time."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxcoevo.errors import InputError
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.forage.scene import Scene
from jaxcoevo.report.statistics import Measure, Ratio, ratio
from validation import manoeuvres
from validation.measures import Comparison, Tolerance, compare
from validation.tracks import Tracks, Trajectories, load_tracks, record_tracks, replay, save_tracks

# At full speed a decision covers 9.8 mm or turns 7.3°.
_MANOEUVRE_TOLERANCES = {
    "travel, mm": Tolerance(10, 0.1),
    "turning, °": Tolerance(10, 0.15),
    "stuck, %": Tolerance(5, 0.25),
}
_DECISION_TOLERANCES = {"position error, mm": Tolerance(1), "heading error, °": Tolerance(1.5)}


def manoeuvre_tracks(folder: Path, surface: str, seed: int, each: int) -> Tracks:
    """Return the manoeuvres in PyBullet: from `folder`, or else recorded now and kept there."""
    path, drawn = (
        folder / f"manoeuvres_{surface}_{seed}.npz",
        manoeuvres.draw_manoeuvres(seed, each),
    )
    if not path.exists():
        save_tracks(
            path, record_tracks(surface, manoeuvres.scene(), drawn.start, drawn.actions, True)
        )
    tracks = load_tracks(path)
    if not np.array_equal(tracks.actions, drawn.actions):
        held = len(tracks.actions) // len(manoeuvres.FAMILIES)
        raise InputError(f"{path}: holds other manoeuvres, {held} of each; name another folder")
    return tracks


def check_manoeuvres(world: Any, tracks: Tracks, repeats: int = 4) -> list[Comparison]:
    """Compare each family's mean motion over its three seconds, then single decisions."""
    ours = Trajectories(*(leaf[0] for leaf in replay([world], manoeuvres.scene(), tracks, repeats)))
    families = np.split(np.arange(len(tracks.actions)), len(manoeuvres.FAMILIES))
    comparisons = []
    for family, runs in zip(manoeuvres.FAMILIES, families, strict=True):
        reference, here = (_totals(trajectory, runs) for trajectory in (tracks.trajectory, ours))
        comparisons += [
            compare(world.name, f"{family}: {name}", reference[name], here[name], tolerance)
            for name, tolerance in _MANOEUVRE_TOLERANCES.items()
        ]
    return comparisons + check_decisions(world, manoeuvres.scene(), tracks)


def check_decisions(
    world: Any, scene: Scene, tracks: Tracks, lengths: np.ndarray | None = None
) -> list[Comparison]:
    """Play each decision from PyBullet's own state. `lengths`, [runs], is how many each run has."""
    runs, decisions = tracks.actions.shape[:2]
    played = (
        np.arange(1, decisions)
        < (np.full(runs, decisions) if lengths is None else lengths)[:, None]
    )
    windows, run = tracks.windows(1).take(played.ravel()), played.nonzero()[0]
    if not len(run):
        return []
    ours = replay([world], scene, windows, 1).poses[0, :, 0, 1]
    x, y, yaw = (ours - windows.states[:, 1, :3]).swapaxes(0, 1)
    errors = 1000 * np.hypot(x, y), np.abs(_degrees(yaw))
    comparisons = []
    for (name, tolerance), error in zip(_DECISION_TOLERANCES.items(), errors, strict=True):
        ratio = Ratio(np.bincount(run, error.mean(axis=1), runs), played.sum(axis=1))
        none, here = (
            Measure([r], tolerance.absolute) for r in (Ratio(0 * ratio[0], ratio[1]), ratio)
        )
        comparisons.append(compare(world.name, f"one decision: {name}", none, here, tolerance))
    return comparisons


def _totals(trajectory: Trajectories, runs: np.ndarray) -> dict[str, Measure]:
    x, y, yaw = np.moveaxis(np.diff(trajectory.poses[runs], axis=-3), -2, 0)
    values = (
        1000 * np.hypot(x, y).sum(axis=-2),
        np.abs(_degrees(yaw)).sum(axis=-2),
        trajectory.stuck[runs] * (100 / ROBOT.steps_per_decision),
    )
    return {
        name: ratio(value, 1, tolerance.absolute)
        for (name, tolerance), value in zip(_MANOEUVRE_TOLERANCES.items(), values, strict=True)
    }


def _degrees(angle: np.ndarray) -> np.ndarray:
    return (np.degrees(angle) + 180) % 360 - 180
