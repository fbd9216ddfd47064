"""Evolve at every point of a grid of settings, and test each champion."""

import contextlib
import dataclasses
import io
from collections.abc import Iterator, Mapping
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
from jaxcoevo.forage.config import IMPLIED, Plan, plan_run
from jaxcoevo.forage.config_files import laid_over, read_config
from jaxcoevo.forage.controller import blank_pair
from jaxcoevo.forage.evaluation import Steps, Tests, plan_tests
from jaxcoevo.forage.many import play_pairs
from jaxcoevo.forage.own import OBJECT_KEYS, check_same_objects
from jaxcoevo.forage.resuming import over_stored, with_founder
from jaxcoevo.forage.rules import DEFAULT
from jaxcoevo.forage.sweep_report import sweep_figure, sweep_page
from jaxcoevo.forage.training import run_plan
from jaxcoevo.forage.unread import unread_in_training
from jaxcoevo.inputs import Count, Settings, blame, blame_config, flatten, nested, parse
from jaxcoevo.paths import as_path
from jaxcoevo.runs import hosts
from jaxcoevo.runs.folder import FOUNDER, REPORT, Manifest, write_whole
from jaxcoevo.runs.growing import growing_folder, stored_manifest
from jaxcoevo.runs.pages import as_png
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.settings import AlgorithmSettings, GASettings
from jaxcoevo.runs.sweeps import SWEEP_PLOT, SWEEP_TABLE, Point, grid_points, point_name
from jaxcoevo.runs.tables import champion_path, read_table, write_table
from jaxcoevo.runs.unread import refuse_unread

_VARIABLE = [
    "generations",
    "population",
    "surface",
    "champion_rounds",
    *(f"ga.{name}" for name in GASettings.model_fields),
    *(
        f"algorithm.{name}"
        for name in AlgorithmSettings.model_fields
        if name not in ("params", "version")
    ),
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
_GROWING = {"generations", "seeds", "test_arena", "test_steps", "test_episodes", "values"}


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
    episodes: int  # that each champion was tested on

    @property
    def figure(self) -> Figure:
        return sweep_figure(self.table, self.varied, self.episodes)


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
    folder, given = as_path(out), read_config(config, {"from": checkpoint} | settings)
    if isinstance(given.get("test_steps"), int):
        given["test_steps"] = [given["test_steps"]]
    stored = stored_manifest(folder, "forage", "sweep")
    varied_here = vary if isinstance(vary := settings.get("vary"), Mapping) else {}
    with blame_config(config, settings | dict(flatten(varied_here))):
        values = {"seeds": _SEEDS} | given if stored is None else _over(stored, folder, given)
        own = {key: values.pop(key) for key in SweepSettings.model_fields if key in values}
        chosen = parse(SweepSettings, own)
        points = _plan_points(values, chosen.vary, folder)
        _refuse_unread(given, points, stored)
    tests = [_plan_tests(plan, chosen) for _, plan in points]
    wanted, varied = _manifest(points, chosen), list(points[0][0])

    leads, tables = hosts.is_leader(), []
    with _holding(folder, wanted) if leads else contextlib.nullcontext():
        for number, ((point, plan), test) in enumerate(zip(points, tests, strict=True), start=1):
            label = f"{number}/{len(points)} Evolving"
            run = run_plan(plan, folder / point_name(point), Watch(progress, callback), label)
            if leads:
                results = _test_champions(run.folder, run.champions, test)
                tables.append(pd.DataFrame(point | dict(results)))
        if leads:
            write_table(folder / SWEEP_TABLE, pd.concat(tables))
    text = hosts.text_from_leader((folder / SWEEP_TABLE).read_text("utf-8") if leads else "")
    return Sweep(folder, pd.read_csv(io.StringIO(text)), varied, chosen.test_episodes)


def _over(stored: Manifest, folder: Path, given: dict[str, Any]) -> dict[str, Any]:
    """Lay `given` over a stored sweep's settings."""
    config, axes = dict(stored.config), _axes(stored)
    del config["varied"], config["values"]
    (config["test_arena"],) = config["test_arena"] or [None]
    # As its first point has them, since what is varied decides what the others' defaults are.
    shared = nested({key: values[0] for key, values in axes.items()} | config)
    with blame(folder):
        values = over_stored(shared, stored.remembered, given)
    values["vary"] = (
        axes | dict(flatten(vary)) if isinstance(vary := given.get("vary", {}), Mapping) else vary
    )
    return with_founder(next(folder.glob(f"*/{FOUNDER}"), None), values)


def _axes(manifest: Manifest) -> dict[str, list[Any]]:
    return dict(zip(manifest.config["varied"], manifest.config["values"], strict=True))


def _plan_points(
    values: dict[str, Any], vary: Any, folder: Path | None = None
) -> list[tuple[Point, Plan]]:
    """Check every point before any is run. Their values come back as the runs record them."""
    planned: dict[str, tuple[Point, Plan]] = {}
    for given in grid_points(vary, _VARIABLE):
        plan = plan_run(settings := laid_over(values, nested(given)))
        recorded = dict(flatten(plan.record()))
        point = {key: recorded[key] for key in given}
        if (name := point_name(point)) in planned:
            raise InputError(f"{name} is in the sweep twice")
        if folder and (run := stored_manifest(folder / name, "forage", "run")):
            # A point of an older sweep may differ from the others in what its format implied.
            plan = plan_run(over_stored(run.config, run.remembered, settings))
        planned[name] = point, plan
    return list(planned.values())


def _refuse_unread(
    given: dict[str, Any], points: list[tuple[Point, Plan]], stored: Manifest | None
) -> None:
    """A varied key counts as given, unless the folder has varied it all along."""
    varied = [key for key in points[0][0] if not stored or key not in _axes(stored)]
    keys = {key: value for key, value in given.items() if key not in SweepSettings.model_fields}
    jobs = (unread_in_training(plan) for _, plan in points)
    refuse_unread(keys | dict.fromkeys(varied), jobs, stored.config if stored else None)


@contextlib.contextmanager
def _holding(folder: Path, wanted: Manifest) -> Iterator[None]:
    free = {*OBJECT_KEYS, "algorithm.version", "rules.network.gru_only"}  # as each run has them

    def report() -> None:
        varied, episodes = wanted.config["varied"], wanted.config["test_episodes"]
        plot = sweep_figure(read_table(folder / SWEEP_TABLE), varied, episodes)
        write_whole(folder / SWEEP_PLOT, as_png(plot))
        write_whole(folder / REPORT, sweep_page([folder]).html())

    with growing_folder(folder, wanted, _GROWING, report, free, IMPLIED) as (stored, _):
        with blame(folder):
            check_same_objects(nested(stored.config), nested(wanted.config))
        for key, values in _axes(stored).items() if (folder / SWEEP_TABLE).exists() else ():
            if dropped := [value for value in values if value not in _axes(wanted)[key]]:
                raise InputError(
                    f"{folder}: also holds {key} = {dropped[0]}; name it, or choose a new folder"
                )
        yield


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
    remembered = dict(flatten(points[0][1].remembered))
    remembered = nested({k: v for k, v in remembered.items() if k in shared or k == "tile"})
    return Manifest(kind="sweep", domain="forage", config=own | shared, remembered=remembered)


def _test_champions(folder: Path, champions: pd.DataFrame, tests: Tests) -> pd.DataFrame:
    """Give each champion the episodes of `evaluate --seed K`, K being its seed."""
    seeds = champions.seed.to_numpy(np.int32)
    pairs = [load_checkpoint(champion_path(folder, seed)).pair for seed in seeds]
    columns = play_pairs(tests, stack(pairs), seeds)
    each = champions.loc[
        champions.index.repeat(len(tests.budgets)), ["seed", "fitness", "fitness_error"]
    ]
    order = ["steps", "success_a", "success_b", "non_finite_episodes"]
    return each.assign(**{name: columns[name].ravel() for name in order})
