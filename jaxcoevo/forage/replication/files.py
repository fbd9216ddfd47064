"""What a study's folder holds, for the study that writes it and the report that reads it."""

from pathlib import Path

import pandas as pd

from jaxcoevo.forage.arenas import USUAL_ARENA
from jaxcoevo.report.comparisons import median_run

# Each stage's run folder, and its name in the report. Only the published rules have "swapped".
STAGES = {
    "grid": "2D",
    "transferred": "2D→3D",
    "swapped": "2D→3D swapped",
    "scratch": "3D",
}
PATHS = "paths.csv"
PERCENTILES = (10, 30, 50, 70, 90)  # of the pictured episodes, from the quickest


def names_no_arena(test_arena: object, arenas: object) -> bool:
    """Whether each world tests on its usual arena: in the published 2D one, the paper's field."""
    return test_arena == USUAL_ARENA and not arenas


def tested_worlds(mjx_episodes: int) -> list[str]:
    return ["grid", "planar", *["mjx"] * bool(mjx_episodes)]


def tests_path(folder: Path, world: str) -> Path:
    return folder / f"tests_{world}.csv"


def champion_success(tests: pd.DataFrame, muted: bool = False) -> pd.DataFrame:
    """Each champion's success in percent, as columns A, B and both, indexed by stage and seed."""
    tests = tests[tests.muted == muted]
    arrived = pd.DataFrame({"A": tests.arrival_a >= 0, "B": tests.arrival_b >= 0})
    success = 100 * arrived.groupby([tests.stage, tests.seed]).mean()
    return success.assign(both=success.mean(axis=1))


def stages_in(tests: pd.DataFrame) -> dict[str, str]:
    return {stage: label for stage, label in STAGES.items() if (tests.stage == stage).any()}


def median_seed(tests: pd.DataFrame, stage: str) -> int:
    return median_run(champion_success(tests).both[stage])
