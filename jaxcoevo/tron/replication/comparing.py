"""Champions of several runs against the same opponents."""

from pathlib import Path

import jax
import numpy as np

from jaxcoevo.aliases import Values
from jaxcoevo.arrays import stack, take
from jaxcoevo.errors import InputError
from jaxcoevo.paths import as_path
from jaxcoevo.runs.comparing import Condition, champions_in, measured
from jaxcoevo.runs.reports.comparisons import Measurements
from jaxcoevo.runs.storage.folder import read_manifest
from jaxcoevo.tron.matches import tournament
from jaxcoevo.tron.program import Program
from jaxcoevo.tron.replication.opponents import BEST, FROZEN, frozen_champions, strangers
from jaxcoevo.tron.text import build_program


def measure_conditions(
    conditions: dict[str, Condition], settings: Values, progress: bool
) -> Measurements:
    for key in settings:
        raise InputError(f"{key}: Tron's champions are compared with no settings")
    champions = champions_in(conditions, "tron", build_program)
    (_, (_, width)), *_ = next(iter(champions.values()))
    opponents, who = _opponents([as_path(s) for c in conditions.values() for s in c.sources], width)
    found = {}
    for label, each in champions.items():
        ours, theirs = take((stack(program for _, (program, _) in each), opponents), None)
        points = tournament(ours, theirs, width, devices=jax.local_devices())[0]
        found[label] = measured(each, {"score": np.asarray(points)})
    how = (
        f"Every champion played the same {len(opponents.length)} {who}, on an arena of {width}. A "
        "score is the percentage of points won."
    )
    return Measurements(found, how, ["score"])


def _opponents(runs: list[Path], width: int) -> tuple[Program, str]:
    configs = [read_manifest(run).config for run in runs]
    best = runs[0].resolve().parent / FROZEN / BEST
    if best.exists() and len({config.get("frozen") for config in configs}) == 1:
        frozen = frozen_champions(best, width)
        unmet = take(frozen, slice(max(config["fixed"] for config in configs), None))
        if len(unmet.length) > 1:
            return unmet, "frozen champions, against which none of them had trained"
    return strangers(), "random programs"
