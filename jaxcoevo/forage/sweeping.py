"""Evolve at every point of a grid of settings, and test each champion."""

import contextlib
import dataclasses
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field

from jaxcoevo.arrays import stack
from jaxcoevo.errors import InputError
from jaxcoevo.forage.arenas import self_contained
from jaxcoevo.forage.checkpoint import Checkpoint, load_checkpoint
from jaxcoevo.forage.config import IMPLIED, Plan, plan_run, read_config
from jaxcoevo.forage.controller import blank_pair
from jaxcoevo.forage.evaluation import Steps, Tests, plan_tests
from jaxcoevo.forage.many import play_pairs
from jaxcoevo.forage.rules import DEFAULT, as_table
from jaxcoevo.forage.sweep_report import sweep_figure, sweep_page
from jaxcoevo.forage.training import run_plan
from jaxcoevo.inputs import Count, Settings, blame, blame_config, parse
from jaxcoevo.runs import hosts
from jaxcoevo.runs.folder import REPORT, Manifest, claim, flatten, write_manifest, write_whole
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.settings import AlgorithmSettings, GASettings
from jaxcoevo.runs.sweeps import SWEEP_PLOT, SWEEP_TABLE, Point, grid_points, nested, point_name
from jaxcoevo.runs.tables import champion_path, read_table, write_table

_VARIABLE = [
    "generations",
    "population",
    "surface",
    "champion_rounds",
    *(f"ga.{name}" for name in GASettings.model_fields),
    *(f"algorithm.{name}" for name in AlgorithmSettings.model_fields if name != "params"),
    "randomise.arena_shift",
    *(f"nsga2.{name}" for name in ("crowding", "averaging", "raising")),
    "partners",
    "controller",
    "hidden_size",
    "shared_brain",
    "rules.base",
    *dict(flatten(dataclasses.asdict(DEFAULT), "rules.")),
]
_SEEDS = 4


class SweepSettings(Settings):
    """The keys that a sweep's config file has beyond `evolve`'s."""

    vary: Any = None
    test_arena: Any = None
    test_steps: Annotated[list[Steps], Field(min_length=1)] | None = None
    test_episodes: Annotated[Count, Field(le=100_000)] = 512


@dataclasses.dataclass(frozen=True)
class Sweep:
    """A finished sweep."""

    folder: Path
    table: pd.DataFrame  # a row for each point, seed and test budget
    varied: list[str]  # the columns that name a point

    @property
    def figure(self) -> Figure:
        return sweep_figure(self.table, self.varied)


def sweep(
    out: str | Path,
    config: str | Path | None = None,
    *,
    checkpoint: str | Path | None = None,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Any,
) -> Sweep:
    """Evolve every seed at every combination of `vary`, in the folder `out`, or resume there.

    `vary` maps dotted config keys to lists of values. The other `settings` are `evolve`'s, and
    `test_arena`, `test_steps` and `test_episodes`.
    """
    folder, values = Path(out), read_config(config, {"from": checkpoint} | settings)
    own = {key: values.pop(key) for key in SweepSettings.model_fields if key in values}
    if isinstance(own.get("test_steps"), int):
        own["test_steps"] = [own["test_steps"]]
    with blame_config(config, settings):
        chosen = parse(SweepSettings, own)
        points = _plan_points({"seeds": _SEEDS} | values, chosen.vary)
    tests = [_plan_tests(plan, chosen) for _, plan in points]
    wanted, varied = _manifest(points, chosen), list(points[0][0])

    # Each run folder guards its own settings, so a sweep may gain values, seeds or generations.
    may_change = {"generations", "seeds", "test_arena", "test_steps", "test_episodes", "values"}
    leads, tables = hosts.is_leader(), []
    with claim(folder, wanted, may_change, IMPLIED) if leads else contextlib.nullcontext():
        for number, ((point, plan), test) in enumerate(zip(points, tests, strict=True), start=1):
            label = f"{number}/{len(points)} Evolving"
            run = run_plan(plan, folder / point_name(point), Watch(progress, callback), label)
            if leads:
                results = _test_champions(run.folder, run.champions, test)
                tables.append(pd.DataFrame(point | dict(results)))
        if leads:
            write_table(folder / SWEEP_TABLE, pd.concat(tables))
            write_manifest(folder, wanted)
            sweep_figure(read_table(folder / SWEEP_TABLE), varied).savefig(folder / SWEEP_PLOT)
            write_whole(folder / REPORT, sweep_page([folder]).html())
    text = hosts.text_from_leader((folder / SWEEP_TABLE).read_text("utf-8") if leads else "")
    return Sweep(folder, pd.read_csv(io.StringIO(text)), varied)


def _plan_points(values: dict[str, Any], vary: Any) -> list[tuple[Point, Plan]]:
    """Check every point before any is run. Their values come back as the runs record them."""
    planned: dict[str, tuple[Point, Plan]] = {}
    for given in grid_points(vary, _VARIABLE):
        settings = values | ({"rules": as_table(values["rules"])} if "rules" in values else {})
        for key, value in given.items():
            settings = _laid_over(settings, nested(key, value))
        plan = plan_run(settings)
        recorded = dict(flatten(plan.record()))
        point = {key: recorded[key] for key in given}
        if point_name(point) in planned:
            raise InputError(f"{point_name(point)} is in the sweep twice")
        planned[point_name(point)] = point, plan
    return list(planned.values())


def _laid_over(table: Any, changes: Any) -> Any:
    if not (isinstance(table, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**table, **{key: _laid_over(table.get(key), value) for key, value in changes.items()}}


def _plan_tests(plan: Plan, chosen: SweepSettings) -> Tests:
    with blame("in the tests"):
        return plan_tests(
            Checkpoint(blank_pair(plan.task.controller), plan.origin(0), plan.task.controller),
            world=plan.task.world,
            arena=chosen.test_arena,
            steps=chosen.test_steps,
            episodes=chosen.test_episodes,
        )


def _manifest(points: list[tuple[Point, Plan]], chosen: SweepSettings) -> Manifest:
    """Record what the points share, and the values in which they differ."""
    varied, records = list(points[0][0]), [dict(flatten(plan.record())) for _, plan in points]
    shared = {
        key: value
        for key, value in records[0].items()
        if key not in varied and all(record[key] == value for record in records)
    }
    own = {
        "varied": varied,
        "values": [list(dict.fromkeys(point[key] for point, _ in points)) for key in varied],
        "test_arena": chosen.test_arena and [self_contained(chosen.test_arena)],
        "test_steps": chosen.test_steps,
        "test_episodes": chosen.test_episodes,
    }
    return Manifest(kind="sweep", domain="forage", config=own | shared)


def _test_champions(folder: Path, champions: pd.DataFrame, tests: Tests) -> pd.DataFrame:
    """Give each champion the episodes of `evaluate --seed K`, K being its seed."""
    seeds = champions.seed.to_numpy(np.int32)
    pairs = [load_checkpoint(champion_path(folder, seed)).pair for seed in seeds]
    columns = play_pairs(tests, stack(pairs), seeds)
    each = champions.loc[champions.index.repeat(len(tests.budgets)), ["seed", "fitness"]]
    order = ["steps", "success_a", "success_b", "non_finite_episodes"]
    return each.assign(**{name: columns[name].ravel() for name in order})
