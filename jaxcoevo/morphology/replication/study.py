"""The morphology study: each method finds a body, and PPO then tests it on tasks."""

from collections.abc import Collection
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.inputs import parse
from jaxcoevo.morphology.body import load_body
from jaxcoevo.morphology.drawing import animate
from jaxcoevo.morphology.kinds import VERSION
from jaxcoevo.morphology.replication.report import TASKS, study_page
from jaxcoevo.morphology.replication.settings import (
    MethodConfig,
    MethodKeys,
    StudyConfig,
    StudyKeys,
)
from jaxcoevo.morphology.replication.testing import result_path, test_bodies
from jaxcoevo.morphology.search import Search
from jaxcoevo.morphology.settings import METHODS, Method, PPOSettings, SearchSettings
from jaxcoevo.paths import as_path
from jaxcoevo.report.animation import require_ffmpeg
from jaxcoevo.report.comparisons import median_run
from jaxcoevo.runs.driver import run_job
from jaxcoevo.runs.job import Job
from jaxcoevo.runs.planning import PlannedJob, Planner
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.settings.unread import Unread, unread_if
from jaxcoevo.runs.storage.folder import REPORT, read_manifest
from jaxcoevo.runs.storage.tables import read_table, write_table
from jaxcoevo.runs.studies import lacks_replay, new_replay, read_study, study_folder
from jaxcoevo.runs.sweeps import Sweep, sweep_in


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
    folder = as_path(out)
    chosen, free = read_study(
        StudyConfig, folder, "morphology", config, settings, lambda c: _unread(c.methods)
    )
    require_ffmpeg()
    # The methods that do not evolve get all their bodies at once, so generations cannot be added.
    fixed = {"generations"} if {"random", "ranked"} & {*chosen.methods} else set()
    with study_folder(
        folder,
        "morphology",
        chosen.model_dump(mode="json"),
        study_page,
        fixed=fixed,
        may_change=free,
    ) as grew:
        for number, method in enumerate(chosen.methods, start=1):
            job = _job(chosen, method, f"{number}/{len(chosen.methods)} {METHODS[method]}")
            run_job(job, folder / method, Watch(progress, callback))
        cases = [(method, seed) for method in chosen.methods for seed in chosen.seed_list]
        bodies = {case: load_body(folder / case[0], case[1]) for case in cases}
        test_bodies(
            folder, [(body, seed) for (_, seed), body in bodies.items()], chosen.ppo, progress
        )
        tables = [
            read_table(result_path(folder, body, seed)).assign(method=method)
            for (method, seed), body in bodies.items()
        ]
        write_table(folder / TASKS, table := pd.concat(tables))
        if grew or lacks_replay(folder):
            method, task = chosen.methods[0], table.task.iloc[0]
            rows = table[(table.method == method) & (table.task == task)]
            body = bodies[method, seed := median_run(rows.set_index("seed")["return"])]
            caption = (
                f"A typical body from {METHODS[method]}: that of seed {seed}, the median on the "
                f"task “{task}”, in its first test episode. Marks are a metre apart."
            )
            with new_replay(folder, caption) as path:
                animate(body, np.load(result_path(folder, body, seed).with_suffix(".npy")), path)
    return folder / REPORT


def sweep(
    out: str | Path,
    config: str | Path | None = None,
    *,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Unpack[MethodKeys],
) -> Sweep:
    """Run one `method` at every combination of `vary`. No body is tested by PPO afterwards."""
    return sweep_in(_Planner(), out, config, settings, Watch(progress, callback))


def stored_job(folder: Path) -> Job:
    """Return the job that made a run folder."""
    config = dict(read_manifest(folder).config)
    method = config.pop("method")
    config["ppo"] = PPOSettings(**config["ppo"])
    return _job(SearchSettings.model_construct(**config), method, "")


class _Planner(Planner[PlannedJob]):
    domain, config = "morphology", MethodConfig

    def plan(self, values: Table, is_new: bool = True) -> PlannedJob:
        config = parse(MethodConfig, values)
        unread = _unread([config.method]) | unread_if(
            config.method != "reward_ppo", "a sweep tests no body", "ppo"
        )
        return PlannedJob(_job(config, config.method, ""), unread)

    def variable_keys(self) -> list[str]:
        # Each method's fitness has a scale of its own.
        return [key for key in super().variable_keys() if key != "method"]


def _unread(chosen: Collection[str]) -> Unread:
    methods = {*chosen}
    return (
        unread_if("tame" not in methods, "only tame reads it", "", "epochs", "reset_every")
        | unread_if(
            not methods & {"tame", "ranked"},
            "no method has a classifier",
            "",
            *("ranking_epochs", "state_noise", "joint_correction"),
        )
        | unread_if(methods <= {"random", "reward_ppo"}, "no method plays primitives", "episodes")
    )


def _job(config: SearchSettings, method: Method, label: str) -> Job:
    search = Search(config, method)
    recorded = config.model_dump(mode="json", exclude={"methods"}) | {"method": method}
    if not search.evolves:
        recorded |= {"population": config.bodies, "generations": 1}
    # `episodes` sizes the state of every method.
    free = _unread([method]).keys() - {"episodes"}
    return Job(
        "morphology",
        label,
        recorded,
        search,
        versions={"rules": f"morphology {VERSION}"},
        may_change=free,
    )
