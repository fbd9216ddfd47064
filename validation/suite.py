"""The recorded episodes that the worlds are held against, and the conditions of each set."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.forage.commands.evaluation import EvaluationPlan, plan_evaluation
from validation import episodes
from validation.measures import Comparison
from validation.parser import OWN_RECORDINGS


class RecordedSet(NamedTuple):
    """A checkpoint's episodes in PyBullet. `conditions` are `evaluate`'s settings."""

    recording: Path
    checkpoint: Path
    conditions: Table

    def load(self, world: str) -> tuple[EvaluationPlan, pd.DataFrame]:
        tests = plan_evaluation(self.checkpoint, world=world, **self.conditions)
        return tests, episodes.read_recording(self.recording, tests.arena, tests.budgets[-1])

    def check(self, world: str, repeats: int, progress: bool = False) -> list[Comparison]:
        """Play each of the recording's starts `repeats` times, and compare."""
        tests, recorded = self.load(world)
        ours = episodes.play(tests, episodes.starts_of(recorded), repeats, progress)
        return episodes.check_episodes(world, recorded, ours, tests.budgets)


def own_sets() -> Iterator[RecordedSet]:
    """The project's own controllers, all evolved in `planar` after it was calibrated."""
    for name, conditions in {
        "fast": {},
        "forward": {},
        "slider": {},
        "forward_scattered": {"arena": str(OWN_RECORDINGS / "scattered.json")},
        "fast_grippy": {"arena": "u_shape", "surface": "grippy"},
    }.items():
        checkpoint = OWN_RECORDINGS / f"{name.partition('_')[0]}.json"
        budgets = {"steps": [2000, 3000]}
        yield RecordedSet(OWN_RECORDINGS / f"{name}.csv", checkpoint, conditions | budgets)


def published_sets(folder: Path) -> Iterator[RecordedSet]:
    """The authors' checkpoints, in `folder`/published, and recordings in `folder`/reference."""
    sets: dict[str, Table] = {
        "v15": {},
        "v15_muted": {"mute": True},
        "v15_u_shape": {"arena": "u_shape"},
        "v15_n_shape": {"arena": "n_shape"},
        "v15_n_shape_muted": {"arena": "n_shape", "mute": True},
        "v15_grippy": {"surface": "grippy"},
        "emergence": {},
        "emergence_swapped": {"swap_turns": True},
    }
    for name, conditions in sets.items():
        checkpoint = "social3d_v15_full_final" if name.startswith("v15") else "social2d_emergence"
        files = folder / f"reference/{name}.csv", folder / f"published/{checkpoint}.json"
        yield RecordedSet(*files, conditions)
