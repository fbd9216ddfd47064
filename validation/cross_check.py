"""Hold one checkpoint's episodes in `planar` and `mjx` against PyBullet's."""

import dataclasses
import operator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxcoevo.errors import InputError
from jaxcoevo.experiments.settings import MAX_EPISODES
from jaxcoevo.forage import Checkpoint, Pose
from jaxcoevo.forage.commands.evaluation import EvaluationPlan, plan_evaluation
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.forage.worlds import traits
from jaxcoevo.robots.rollouts import Trajectory
from validation import episodes, figures
from validation.measures import Comparison, as_table
from validation.motion import check_decisions
from validation.tracks import record_tracks

_STARTS = 128
USUAL_REPEATS = {"pybullet": 2, "planar": 16, "mjx": 2}
_DRAWN = 6  # how many starts are drawn, and followed one decision at a time


@dataclasses.dataclass(frozen=True)
class CrossCheck:
    """A checked request. `tests` has each world that will play."""

    tests: dict[str, EvaluationPlan]
    starts: Pose
    repeats: dict[str, int]
    recording: pd.DataFrame | None  # the reference, if it is not PyBullet played now

    def run(self, out: Path) -> list[Comparison]:
        """Play every world, write the recordings and pictures to `out`, and compare."""
        recordings = {} if self.recording is None else {"recording": self.recording}
        for world, tests in self.tests.items():
            recordings[world] = episodes.play(tests, self.starts, self.repeats[world], True)
            episodes.write_recording(out / f"{world}.csv", recordings[world])
        (_, reference), *others = recordings.items()
        budgets, arena = tests.budgets, tests.arena
        comparisons = [
            comparison
            for world, ours in others
            for comparison in episodes.check_episodes(world, reference, ours, budgets)
        ]
        figures.arrival_curves(recordings, budgets[-1]).savefig(out / "arrivals.png", dpi=130)

        first = jax.tree.map(lambda leaf: leaf[:_DRAWN], self.starts)
        paths = {world: _paths(tests, first) for world, tests in self.tests.items()}
        figures.overlaid_paths(arena, paths).savefig(out / "trajectories.png", dpi=130)
        if "pybullet" in paths:
            comparisons += self._decisions(first, paths["pybullet"])
        as_table(comparisons).to_csv(out / "measures.csv", index=False, float_format="%.4g")
        return comparisons

    def _decisions(self, starts: Pose, paths: list[Trajectory]) -> list[Comparison]:
        # PyBullet repeats itself exactly, so the same actions give back the same episodes.
        scene, actions = paths[0].scene, np.stack([path.action for path in paths])
        surface = self.tests["pybullet"].conditions["surface"]
        tracks = record_tracks(surface, scene, starts, actions)
        lengths = np.array([path.outcome.steps // ROBOT.steps_per_decision for path in paths])
        return [
            comparison
            for world, tests in self.tests.items()
            if traits(world).pure
            for comparison in check_decisions(tests.task.world, scene, tracks, lengths)
        ]


def plan_cross_check(
    checkpoint: Checkpoint,
    worlds: list[str],
    recording: Path | None = None,
    repeats: int | None = None,
    **settings: Any,
) -> CrossCheck:
    """`settings` are `evaluate`'s. Its `episodes` is the number of starts."""
    if recording and settings.get("starts"):
        raise InputError("a recording has its own starts; leave out --starts")
    worlds = list(dict.fromkeys(worlds if recording else ["pybullet", *worlds]))
    if not recording and len(worlds) == 1:
        raise InputError("pybullet is the reference; name another world, or a --recording")
    tests = {world: plan_evaluation(checkpoint, world=world, **settings) for world in worlds}
    some, count, recorded = tests[worlds[0]], settings.get("episodes"), None
    if recording:
        recorded = episodes.read_recording(recording, some.arena, some.budgets[-1])
        recorded = episodes.of_first_starts(recorded, count)
        starts = episodes.starts_of(recorded)
    elif some.starts is None:
        starts = episodes.sample_starts(some, count or _STARTS)
    else:
        starts = episodes.distinct(some.starts, count)
    if repeats and repeats * len(starts.x) > MAX_EPISODES:
        raise InputError(f"starts × repeats is over the limit of {MAX_EPISODES:,} episodes")
    chosen = {world: repeats or USUAL_REPEATS[world] for world in worlds}
    return CrossCheck(tests, starts, chosen, recorded)


def _paths(tests: EvaluationPlan, starts: Pose) -> list[Trajectory]:
    trajectories = dataclasses.replace(tests, starts=starts).record(len(starts.x))
    return [
        jax.tree.map(operator.itemgetter(index), trajectories) for index in range(len(starts.x))
    ]
