"""The transfer study: evolve in 2D, carry into physics, evolve on, and compare with a control."""

import dataclasses
import itertools
import shutil
from pathlib import Path
from typing import Unpack, cast

import numpy as np
import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.forage.analysis.bench import AnalysisSettings, Bench
from jaxcoevo.forage.analysis.dynamics import RECORDED_EPISODES
from jaxcoevo.forage.analysis.running import ANALYSES, READINGS, take_readings
from jaxcoevo.forage.analysis.subjects import load_subjects
from jaxcoevo.forage.arenas import arena_for, self_contained
from jaxcoevo.forage.checkpoint import Checkpoint, load_checkpoint
from jaxcoevo.forage.commands.evaluation import plan_evaluation
from jaxcoevo.forage.commands.plan import ForagePlan, plan_run
from jaxcoevo.forage.controllers import swap_turns
from jaxcoevo.forage.replication.files import (
    PATHS,
    PERCENTILES,
    STAGES,
    median_seed,
    names_no_arena,
    stages_in,
    tested_worlds,
    tests_path,
)
from jaxcoevo.forage.replication.report import study_page
from jaxcoevo.forage.replication.settings import (
    QUICK_EPISODES,
    QUICK_POPULATION,
    StudyConfig,
    StudyKeys,
)
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.forage.rule_sets import as_table, base_of, changes_in, is_paper_2d
from jaxcoevo.inputs import config_context, merge_changes, parse
from jaxcoevo.paths import as_path
from jaxcoevo.runs.driver import run_job
from jaxcoevo.runs.growing import stored_manifest
from jaxcoevo.runs.progress import Callback, Watch, progress_bar
from jaxcoevo.runs.settings.evolution import PopulationSettings
from jaxcoevo.runs.settings.unread import refuse_unread
from jaxcoevo.runs.storage.folder import REPORT, Manifest
from jaxcoevo.runs.storage.tables import champion_path, read_table, write_table
from jaxcoevo.runs.studies import study_folder

_SHARED_KEYS = {*PopulationSettings.model_fields, "rules", "surface", "arenas"}
_PARTS = "measuring"
_REACH = 16  # times the test budget, for success against budget


def study(
    out: str | Path,
    config: str | Path | None = None,
    *,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Unpack[StudyKeys],
) -> Path:
    """Run or resume the study in the folder `out`, and return the path of its report.

    `settings` are the keys of a config file, and win over the file `config`.
    """
    folder, given = as_path(out), StudyConfig.read(config, settings)
    stored = stored_manifest(folder, "forage", "study")
    with config_context(config, settings):
        values = (
            StudyConfig.merge(_settings_of(stored, folder), given)
            if stored
            else _with_quick_sizes(given)
        )
        chosen, grid, physics = _plan(values, is_new=stored is None)
        transferred = dataclasses.replace(physics, start_pairs=[Checkpoint({})])
        jobs = [plan.unread() for plan in (grid, physics, transferred)]
        refuse_unread(given, jobs, stored.config if stored else None)
    recorded = chosen.model_dump(mode="json")
    stages = [s for s in STAGES if s != "swapped" or is_paper_2d(chosen.rules, "grid")]
    # Each run checks its own rules, in which a name and a table may mean the same.
    with study_folder(
        folder, "forage", recorded, study_page, may_change=["rules"], runs=stages
    ) as grew:
        _evolve_stages(folder, chosen, stages, grid, physics, Watch(progress, callback))
        if grew or not (folder / READINGS).exists():
            (folder / PATHS).unlink(missing_ok=True)  # they follow from the tests
            _measure(folder, chosen, stages, progress)
        if not (folder / PATHS).exists() or "percentile" not in read_table(folder / PATHS):
            write_table(folder / PATHS, _trace(folder, chosen))
    return folder / REPORT


def _settings_of(stored: Manifest, folder: Path) -> Table:
    """A study records only what it was given of its rules and its population. Its runs have all."""
    values, in_2d = dict(stored.config), stored_manifest(folder / "grid", "forage", "run")
    if in_2d and in_2d.config["population"] != values["population"]:
        del values["population"]
    if in_2d and (changes := changes_in(in_2d.config["rules"], "grid")) != changes_in(
        values["rules"], "grid"
    ):
        values["rules"] = merge_changes(changes, as_table(values["rules"]))  # a default has changed
    return values


def _plan(values: Table, is_new: bool) -> tuple[StudyConfig, ForagePlan, ForagePlan]:
    """Check the settings; return them, and the plans of the runs in 2D and in physics."""
    chosen = parse(StudyConfig, values)
    shared = {key: value for key, value in values.items() if key in _SHARED_KEYS}
    shared |= {"seeds": chosen.seeds, "champion_rounds": chosen.champion_rounds}
    grid = plan_run(shared | {"world": "grid", "generations": chosen.grid_generations}, is_new)
    physics = plan_run(
        shared | {"world": "planar", "generations": chosen.physics_generations}, is_new
    )
    for world in ("grid", "planar"):
        arena_for(chosen.test_arena, chosen.rules, world)
    files = {"arenas": physics.config.arenas, "test_arena": self_contained(chosen.test_arena)}
    return chosen.model_copy(update=files), grid, physics


def _evolve_stages(
    folder: Path,
    config: StudyConfig,
    stages: list[str],
    grid: ForagePlan,
    physics: ForagePlan,
    watch: Watch,
) -> None:
    for number, stage in enumerate(stages, start=1):
        plan = grid if stage == "grid" else physics
        if stage in ("transferred", "swapped"):
            starts = [
                load_checkpoint(champion_path(folder / "grid", seed)) for seed in config.seed_list
            ]
            if stage == "swapped":
                starts = [dataclasses.replace(f, pair=swap_turns(f.pair)) for f in starts]
            plan = dataclasses.replace(plan, start_pairs=starts)
        run_job(plan.job(f"{number}/{len(stages)} Evolving {STAGES[stage]}"), folder / stage, watch)


def _with_quick_sizes(values: Table) -> Table:
    """Under the default rules, spend the steps on many members with few episodes each.

    For the same steps that learns far more than the paper's 32 members with 27 episodes.
    """
    rules, arenas = values.get("rules", "default"), values.get("arenas")
    if base_of(rules) != "default":
        return values
    episodes = max(len(arenas) if isinstance(arenas, list) else 0, QUICK_EPISODES)
    quick = {"base": "default", "training": {"episodes": episodes}}
    rules = merge_changes(quick, as_table(rules))
    return {"population": QUICK_POPULATION, **values, "rules": rules}


def _measure(folder: Path, config: StudyConfig, stages: list[str], progress: bool) -> None:
    """Test and analyse every champion. A seed's champions all meet the same starts."""
    worlds = tested_worlds(config.mjx_episodes)
    settings = AnalysisSettings(
        arena=None if names_no_arena(config.test_arena, config.arenas) else config.test_arena,
        steps=config.test_steps,
        reach=_REACH,
        episodes=config.test_episodes,
        slow_episodes=config.mjx_episodes or None,
        worlds=worlds,
    )
    subjects = [
        (stage, s) for stage in stages for s in load_subjects({STAGES[stage]: folder / stage})
    ]
    # Each champion's tables are kept until the whole ones are written, for a study that is stopped.
    names = [*(tests_path(folder, world).name for world in worlds), READINGS]
    parts = []
    with progress_bar("Testing and analysing", len(subjects), "champion", progress) as bar:
        for stage, subject in subjects:
            seed = cast(int, subject.checkpoint.origin.seed)
            parts.append(part := folder / _PARTS / f"{stage}_{seed}")
            if not (part / READINGS).exists():
                bench = Bench(
                    dataclasses.replace(subject, lineage=f"seed {seed}"), settings, seed, "planar"
                )
                readings = take_readings(bench, ANALYSES, drawn=seed == config.first_seed)
                for world in worlds:
                    write_table(tests_path(part, world), _tests(bench, stage, world))
                write_table(part / READINGS, readings)
            bar.update()
    for name in names:
        tables = [read_table(part / name, dtype=str, keep_default_na=False) for part in parts]
        write_table(folder / name, pd.concat(tables))
    shutil.rmtree(folder / _PARTS)


def _tests(bench: Bench, stage: str, world: str) -> pd.DataFrame:
    tables = []
    for muted in (False, True) if world == "planar" else (False,):
        outcome = bench.play(world, senses={"muted": True} if muted else {})
        a, b = np.where(outcome.finite, outcome.arrival.T, -1)
        case = {"stage": stage, "seed": bench.seed, "muted": muted, "episode": range(len(a))}
        tables.append(
            pd.DataFrame(case | {"arrival_a": a, "arrival_b": b, "finite": outcome.finite})
        )
    return pd.concat(tables)


def _trace(folder: Path, config: StudyConfig) -> pd.DataFrame:
    """Record typical tests in `planar`: the median champion's, from its quick ones to its slow."""
    tests, tables = read_table(tests_path(folder, "planar")), []
    for stage in stages_in(tests):
        seed = median_seed(tests, stage)
        own = tests[(tests.stage == stage) & (tests.seed == seed) & ~tests.muted]
        arrivals = own[["arrival_a", "arrival_b"]]
        # A failure counts for more than any arrival, so episodes go by success and then by time.
        slowness = arrivals.where(arrivals >= 0, 2 * config.test_steps).sum(axis=1)
        ranked = own.episode.to_numpy()[np.argsort(slowness, kind="stable")]
        picked = ranked[len(ranked) * np.array(PERCENTILES) // 100]
        plan = plan_evaluation(
            load_checkpoint(folder / stage, seed),
            world="planar",
            arena=config.test_arena,
            steps=config.test_steps,
            seed=seed,
        )
        # As many as the analysis of dynamics records, so that nothing more is compiled.
        count = max(len(picked), min(RECORDED_EPISODES, config.test_episodes))
        trajectory = plan.episode_set.record(np.resize(picked, count))
        for index, robot in itertools.product(range(len(picked)), range(2)):
            decisions = -(-trajectory.outcome.steps[index] // ROBOT.steps_per_decision)
            played = index, slice(decisions), robot
            columns = {
                "stage": stage,
                "seed": seed,
                "percentile": PERCENTILES[index],
                "episode": picked[index],
                "robot": "AB"[robot],
                "arrival": trajectory.outcome.arrival[index, robot],
                "decision": range(decisions),
                "x": trajectory.pose.x[played],
                "y": trajectory.pose.y[played],
                "action": trajectory.action[played],
            }
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables)
