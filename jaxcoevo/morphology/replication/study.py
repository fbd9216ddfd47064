"""The morphology study: each method finds a body, and PPO then tests it on tasks."""

import functools
import io
import time
from collections.abc import Collection
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.inputs import digest_of, parse
from jaxcoevo.morphology.body import Body, load_body
from jaxcoevo.morphology.drawing import animate
from jaxcoevo.morphology.kinds import VERSION
from jaxcoevo.morphology.ppo import evaluate_body
from jaxcoevo.morphology.replication.report import TASKS, replayed, study_page
from jaxcoevo.morphology.replication.settings import (
    MethodConfig,
    MethodKeys,
    StudyConfig,
    StudyKeys,
)
from jaxcoevo.morphology.search import Search
from jaxcoevo.morphology.settings import METHODS, Method, PPOSettings, SearchSettings
from jaxcoevo.paths import as_path
from jaxcoevo.report.animation import require_ffmpeg
from jaxcoevo.runs.driver import run_job
from jaxcoevo.runs.hardware.processes import map_in_processes
from jaxcoevo.runs.job import Job
from jaxcoevo.runs.planning import PlannedJob, Planner
from jaxcoevo.runs.progress import Callback, Watch, progress_bar
from jaxcoevo.runs.settings.unread import Unread, unread_if
from jaxcoevo.runs.storage.folder import REPLAY, REPORT, atomic_write, read_manifest
from jaxcoevo.runs.storage.tables import read_table, write_table
from jaxcoevo.runs.studies import read_study, study_folder
from jaxcoevo.runs.sweeps import Sweep, sweep_in

_TESTED = "tested"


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
        _test_all(
            folder, [(body, seed) for (_, seed), body in bodies.items()], chosen.ppo, progress
        )
        tables = [
            read_table(_result(folder, body, seed)).assign(method=method)
            for (method, seed), body in bodies.items()
        ]
        write_table(folder / TASKS, table := pd.concat(tables))
        if grew or not (folder / REPLAY).exists():
            body = bodies[case := replayed(table)]
            animate(
                body, np.load(_result(folder, body, case[1]).with_suffix(".npy")), folder / REPLAY
            )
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


def _result(folder: Path, body: Body, seed: int) -> Path:
    """Methods that choose the same body share its test."""
    return folder / _TESTED / f"seed_{seed}_{digest_of([body.packed()])[:12]}.csv"


def _test_all(
    folder: Path, cases: list[tuple[Body, int]], settings: PPOSettings, progress: bool
) -> None:
    """Each body is a new MJX program, so processes compile them side by side."""
    left = [case for case in dict.fromkeys(cases) if not _result(folder, *case).exists()]
    left.sort(key=lambda case: -case[0].joints)  # the slowest first, so that all end together
    with progress_bar("Training controllers", len(left), "body", progress and bool(left)) as bar:
        for case, (table, qpos) in zip(
            left, map_in_processes(functools.partial(_test, settings), left), strict=True
        ):
            np.save(trajectory := io.BytesIO(), qpos)
            atomic_write(_result(folder, *case).with_suffix(".npy"), trajectory.getvalue())
            write_table(_result(folder, *case), table)
            bar.update()


def _test(settings: PPOSettings, case: tuple[Body, int]) -> tuple[pd.DataFrame, np.ndarray]:
    began, result = time.perf_counter(), evaluate_body(*case, settings)
    table = {"seed": case[1], "task": list(result.returns), "return": list(result.returns.values())}
    costs = {"unstable_episodes": result.unstable, "seconds": time.perf_counter() - began}
    return pd.DataFrame(table | costs), result.qpos
