"""The third level of check: the statistics of whole episodes, from the same starts."""

import dataclasses
import itertools
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from jaxcoevo.columns import read_columns
from jaxcoevo.errors import InputError
from jaxcoevo.forage import Pose, episode_keys
from jaxcoevo.forage.commands.evaluation import EvaluationPlan
from jaxcoevo.forage.scene import Arena
from jaxcoevo.forage.worlds import make_world
from jaxcoevo.inputs import error_context
from jaxcoevo.report.statistics import Measure, Ratio
from jaxcoevo.robots.starts import load_starts, start_columns
from jaxcoevo.runs.storage.folder import atomic_write
from validation.measures import Comparison, Tolerance, compare

COLUMNS = start_columns()
_COUNTS = [
    "_".join(words)
    for words in itertools.product(
        ("searching", "arrived"), ("silent", "signal"), ("stalled", "released")
    )
]
RESULTS = ["arrival_a", "arrival_b", "stalled_a", "stalled_b", *_COUNTS]

# In points: success from at least 1,000 starts, success from fewer, and time stalled.
_TOLERANCES = {"pybullet": (3, 6, 2), "planar": (3, 6, 2), "mjx": (5, 8, 3)}
_MANY_STARTS = 1000
_GAP_TOLERANCE = Tolerance(3)


def read_recording(path: Path, arena: Arena, steps: int) -> pd.DataFrame:
    """Read a table with a row for each episode, played for at most `steps`."""
    starts = load_starts(path, arena)
    with error_context(path):
        lines, rows = read_columns(path, RESULTS, whole=True)
        results = pd.DataFrame(np.array(rows, int), columns=RESULTS)
        if len(late := np.flatnonzero(results.iloc[:, :2].max(axis=1) >= steps)):
            raise InputError(
                f"line {lines[late[0]]}: an arrival is past {steps:,} steps; end --steps with the "
                "budget that it was recorded for"
            )
    return pd.concat([_start_table(starts), results], axis=1)


def write_recording(path: Path, recording: pd.DataFrame) -> None:
    atomic_write(path, recording.to_csv(index=False, float_format="%.6f", lineterminator="\n"))


def sample_starts(tests: EvaluationPlan, count: int) -> Pose:
    """The starts of `evaluate`'s first `count` episodes; leaves are [count, 2]."""
    task = tests.task.replace(world=make_world("planar"))
    draw = jax.jit(jax.vmap(lambda key: task.reset(key, tests.arena, 1).pose))
    return jax.device_get(draw(episode_keys(tests.seed, count)))


def starts_of(recording: pd.DataFrame) -> Pose:
    """A recording's distinct starts, in order."""
    rows = recording[list(COLUMNS)].drop_duplicates().to_numpy(np.float32)
    return Pose(*rows.reshape(-1, 2, 3).transpose(2, 0, 1))


def of_first_starts(recording: pd.DataFrame, count: int | None) -> pd.DataFrame:
    return recording[_start_numbers(recording) < (count or len(recording))]


def distinct(starts: Pose, count: int | None) -> Pose:
    return starts_of(of_first_starts(_start_table(starts), count))


def play(tests: EvaluationPlan, starts: Pose, repeats: int, progress: bool = False) -> pd.DataFrame:
    """Play each start `repeats` times, each with its own chances, and return the recording."""
    episodes = repeats * len(starts.x)
    outcome = dataclasses.replace(tests, starts=starts, episodes=episodes).play(progress)
    counts = np.stack([outcome.stalls, outcome.releases], axis=-1).reshape(episodes, -1)
    arrival = np.where(outcome.finite[:, None], outcome.arrival, -1)
    results = pd.DataFrame(np.hstack([arrival, outcome.stalled_steps, counts]), columns=RESULTS)
    return pd.concat(
        [pd.concat([_start_table(starts)] * repeats, ignore_index=True), results], axis=1
    )


def check_episodes(
    world: str, reference: pd.DataFrame, ours: pd.DataFrame, budgets: list[int]
) -> list[Comparison]:
    """Compare two recordings, which first meet their starts in the same order."""
    theirs, here = measures(reference, budgets), measures(ours, budgets)
    many, few, stalled = _TOLERANCES[world]
    tolerances = {
        "success": Tolerance(many if len(starts_of(reference).x) >= _MANY_STARTS else few),
        "stalled": Tolerance(stalled, 0.25),
        "release": _GAP_TOLERANCE,
    }
    return [
        compare(world, name, theirs[name], here[name], tolerances[name.split()[0]])
        for name in theirs
    ]


def measures(recording: pd.DataFrame, budgets: list[int]) -> dict[str, Measure]:
    """Success at each budget, time stalled and the release gap, all in points."""
    start = _start_numbers(recording)

    def ratio(numerator: pd.Series, denominator: pd.Series) -> Ratio:
        return Ratio(np.bincount(start, 100 * numerator), np.bincount(start, denominator))

    found = {}
    for budget, robot in itertools.product(budgets, "AB"):
        arrival = recording[f"arrival_{robot.lower()}"]
        found[f"success of {robot} by {budget:,}, %"] = [
            ratio(arrival.between(0, budget - 1), arrival * 0 + 1)
        ]
    for robot in "AB":
        arrival, stalled = (recording[f"{name}_{robot.lower()}"] for name in ("arrival", "stalled"))
        found[f"stalled time of {robot}, %"] = [
            ratio(stalled, arrival.where(arrival >= 0, budgets[-1]))
        ]

    def pooled(ending: str) -> pd.Series:
        return recording[f"searching_{ending}"] + recording[f"arrived_{ending}"]

    found["release gap, points"] = [
        ratio(pooled("signal_released"), pooled("signal_stalled")),
        ratio(-pooled("silent_released"), pooled("silent_stalled")),
    ]
    return {name: Measure(terms, reach=100) for name, terms in found.items()}


def _start_numbers(recording: pd.DataFrame) -> pd.Series:
    return recording.groupby(list(COLUMNS), sort=False).ngroup()


def _start_table(starts: Pose) -> pd.DataFrame:
    values = np.stack([starts.x, starts.y, starts.yaw], axis=-1)
    return pd.DataFrame(values.reshape(-1, 6), columns=list(COLUMNS))
