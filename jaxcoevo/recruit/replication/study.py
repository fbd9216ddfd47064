"""Does a signal evolve, what is it worth, and how much of that survives in physics?"""

import dataclasses
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.arrays import take
from jaxcoevo.experiments.signals.report import signal_table
from jaxcoevo.experiments.testing import load_genomes, make_lineup
from jaxcoevo.experiments.training import plan_task
from jaxcoevo.experiments.viewing.animation import animate
from jaxcoevo.inputs import config_context
from jaxcoevo.paths import as_path
from jaxcoevo.recruit.replication.report import GROUPS, SIGNALS, study_page
from jaxcoevo.recruit.replication.settings import StudyConfig, StudyKeys
from jaxcoevo.recruit.task import TASK
from jaxcoevo.report.animation import require_ffmpeg
from jaxcoevo.report.comparisons import median_run
from jaxcoevo.runs.driver import run_job
from jaxcoevo.runs.picking import Which
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.storage.folder import REPORT
from jaxcoevo.runs.storage.tables import read_table, write_table
from jaxcoevo.runs.studies import lacks_replay, new_replay, read_study, study_folder

# Each run's settings of the task, and the run whose champions it starts from.
_RUNS: dict[str, tuple[Table, str | None]] = {
    "signal": ({}, None),
    "silent": ({"muted": True}, None),
    "compass": ({"compass": True}, None),
    "signal_3d": ({"world": "planar"}, "signal"),
    "silent_3d": ({"world": "planar", "muted": True}, "silent"),
}
_PICTURED_OF, _REPLAY_SPEED = 32, 3.0
_AFTERWARDS = 30  # decisions that a replay goes on for, once both robots are on the food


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
    chosen, _ = read_study(StudyConfig, folder, "recruit", config, settings, lambda _: {})
    with config_context(config, settings):
        plan_task(TASK, _settings_of(chosen, "signal"))  # a mistake shows before anything is made
    require_ffmpeg()
    recorded = chosen.model_dump(mode="json")
    # The runs in physics start from the others' champions, so those cannot go on afterwards.
    with study_folder(
        folder, "recruit", recorded, study_page, ["generations"], runs=[*_RUNS]
    ) as grew:
        for number, (name, (_, source)) in enumerate(_RUNS.items(), start=1):
            starts = load_genomes(TASK, folder / source, Which(champion="all")) if source else []
            job = plan_task(TASK, _settings_of(chosen, name), starts).job(
                f"{number}/{len(_RUNS)} {name}"
            )
            run_job(job, folder / name, Watch(progress, callback))
        if grew or not (folder / SIGNALS).exists():
            tests = {"champion": "all", "episodes": chosen.test_episodes}
            lineups = {
                label: make_lineup(TASK, folder / run, tests | {"world": world})
                for label, (run, world) in GROUPS.items()
            }
            table = signal_table(lineups, progress)
            write_table(folder / SIGNALS, table.rename(columns={"run": "group"}))
        if grew or lacks_replay(folder):
            _replay_typical(folder)
    return folder / REPORT


def _settings_of(config: StudyConfig, name: str) -> Table:
    task, source = _RUNS[name]
    values = config.model_dump(
        include={"seeds", "first_seed", "population", "generations", "episodes"}
    )
    values |= {"generations": config.physics_generations, "champion_rounds": 2} if source else {}
    values |= {"seeds": config.compass_seeds} if name == "compass" else {}
    return values | {"task": config.task | task}


def _replay_typical(folder: Path) -> None:
    """A call being answered, if any champion calls."""
    table = read_table(folder / SIGNALS)
    table = table[table.group == next(iter(GROUPS))].set_index("seed")
    callers = table[table.verdict == "calls"]
    seed = median_run((callers if len(callers) else table).score)
    tests = make_lineup(TASK, folder / "signal", {"champion": seed}).episodes
    played = dataclasses.replace(tests, genome=take(tests.genome, 0)).record(
        np.arange(_PICTURED_OF)
    )
    fed = played.marks["on_food"]
    first, second = np.sort(fed.argmax(axis=1), axis=1).T
    answered = np.flatnonzero(fed.any(axis=1).all(axis=1))
    if len(callers) and len(answered):
        episode = median_run(pd.Series(second - first)[answered])
        steps = min(
            tests.steps, (second[episode] + _AFTERWARDS) * tests.env.engine.steps_per_decision
        )
        caption = (
            f"A call is answered, in 2D. This is the median caller (seed {seed}). Both robots "
            f"found the food in {len(answered)} of its first {_PICTURED_OF} tests, and this one "
            "has the median wait between them."
        )
    else:
        episode, steps = median_run(pd.Series(played.outcome.on_food.mean(axis=1))), tests.steps
        caption = f"No call was answered. This is the median episode of the median seed, {seed}."
    shown = take(played, episode)
    shown = shown.replace(outcome=shown.outcome.replace(steps=steps))
    speed = max(_REPLAY_SPEED, steps * tests.env.robot.time_step / 10)  # ten seconds at most
    with new_replay(folder, caption) as path:
        animate(tests.env, shown, speed, path, lambda step: "", False)
