"""The shaping study: plain NSGA-II against Targeting Unachieved Goals and behavioural diversity."""

import functools
from collections.abc import Collection
from pathlib import Path
from typing import Unpack

import jax
import moocore
import numpy as np
import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.battle.animation import replay
from jaxcoevo.battle.files import network_text, parse_network
from jaxcoevo.battle.network import Mutation, Network, behave, mutate, random_network
from jaxcoevo.battle.play import BattleScorer
from jaxcoevo.battle.replication.comparing import median_battle
from jaxcoevo.battle.replication.report import METHODS, PARENTS, study_page
from jaxcoevo.battle.replication.settings import (
    BattleSettings,
    MethodConfig,
    MethodKeys,
    StudyConfig,
    StudyKeys,
)
from jaxcoevo.battle.rules import MINIMUM, OBJECTIVES, REFERENCE, VERSION, Rules
from jaxcoevo.evolve import EvolutionState, Purpose, stream
from jaxcoevo.evolve.nsga2 import NSGA2
from jaxcoevo.inputs import parse
from jaxcoevo.paths import as_path
from jaxcoevo.report.animation import require_ffmpeg
from jaxcoevo.report.comparisons import median_run
from jaxcoevo.runs.driver import run_job
from jaxcoevo.runs.job import Evolution, Job
from jaxcoevo.runs.planning import PlannedJob, Planner
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.settings.evolution import (
    pair_table_bytes,
)
from jaxcoevo.runs.settings.unread import Unread, unread_if
from jaxcoevo.runs.storage.folder import REPORT, read_manifest
from jaxcoevo.runs.storage.tables import CHAMPIONS, read_table
from jaxcoevo.runs.studies import lacks_replay, new_replay, read_study, study_folder
from jaxcoevo.runs.sweeps import Sweep, sweep_in

_FRESH_BATTLES = 300
_PICTURED_OF = 31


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
        StudyConfig, folder, "battle", config, settings, lambda c: _unread(c, c.methods)
    )
    require_ffmpeg()
    recorded = chosen.model_dump(mode="json")
    with study_folder(folder, "battle", recorded, study_page, may_change=free) as grew:
        for number, method in enumerate(chosen.methods, start=1):
            label = f"{number}/{len(chosen.methods)} {METHODS[method]}"
            run_job(_job(chosen, method, label), folder / method, Watch(progress, callback))
        if grew or lacks_replay(folder):
            _replay_typical(folder, chosen.methods[0])
    return folder / REPORT


def _replay_typical(folder: Path, method: str) -> None:
    seed = median_run(read_table(folder / method / CHAMPIONS).set_index("seed").fitness)
    caption = (
        f"A typical battle: the median of {_PICTURED_OF} fresh ones, by the median champion of "
        f"{METHODS[method]} (seed {seed}). The monsters are blue, and fade as they lose health. "
        "The view follows the bot."
    )
    with new_replay(folder, caption) as path:
        replay(folder / method, path, seed, median_battle(folder / method, seed, _PICTURED_OF))


def sweep(
    out: str | Path,
    config: str | Path | None = None,
    *,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Unpack[MethodKeys],
) -> Sweep:
    """Run one `method` at every combination of `vary`, in the folder `out`, or resume there."""
    return sweep_in(_Planner(), out, config, settings, Watch(progress, callback))


def stored_job(folder: Path) -> Job:
    """Return the job that made a run folder."""
    return _Planner().plan(read_manifest(folder).config).built


class _Planner(Planner[PlannedJob]):
    domain, config = "battle", MethodConfig

    def plan(self, values: Table, is_new: bool = True) -> PlannedJob:
        config = parse(MethodConfig, values)
        return PlannedJob(_job(config, config.method, ""), _unread(config, [config.method]))


def _unread(config: BattleSettings, chosen: Collection[str]) -> Unread:
    methods = {*chosen}
    expert, tug = methods & {"tug_expert", "tug_diversity"}, any("tug" in m for m in methods)
    return (
        unread_if(not expert, "no method starts from the expert goals", "nsga2.goals")
        | unread_if(not tug, "no method has goals", "nsga2", "averaging", "raising")
        | unread_if(not config.mutation.perturb, "no weight is perturbed", "mutation.std")
    )


def _job(config: BattleSettings, method: str, label: str) -> Job:
    algorithm = NSGA2(config.population, OBJECTIVES, mutate, behave)
    params = config.nsga2.params("tug" in method, "diversity" in method).replace(
        variation=Mutation(**config.mutation.model_dump()),
        minimum=np.array(MINIMUM),
        goals=np.array(MINIMUM if method == "tug_minimum" else config.nsga2.goals),
    )
    score = BattleScorer(Rules(**config.rules.model_dump()), config.trials, tuple(jax.devices()))
    evolution = Evolution(
        make_search=lambda: (algorithm, params),
        score=score,
        initial_population=functools.partial(_initial_population, size=config.population),
        serialise=lambda network, seed: network_text(network, config.rules),
        parse=parse_network,
        champion_rounds=4,
        fresh_sets=-(-_FRESH_BATTLES // config.trials),
        measure=lambda state: {"hypervolume": [*map(hypervolume, _parents(state))]},
        tabulate=_tabulate,
    )
    recorded = config.model_dump(mode="json", exclude={"methods"}) | {"method": method}
    tile = score.tile(2 * config.seeds * config.population)
    working = config.seeds * pair_table_bytes(config.population)
    free, versions = _unread(config, [method]), {"rules": f"battle {VERSION}"}
    return Job(
        "battle",
        label,
        recorded,
        evolution,
        tile,
        versions=versions,
        may_change=free,
        working_bytes=working,
    )


def hypervolume(objectives: np.ndarray) -> float:
    """Of the space that these scores, [members, 3], dominate."""
    return moocore.hypervolume(objectives.clip(REFERENCE), ref=REFERENCE, maximise=True)


@functools.partial(jax.jit, static_argnames="size")
def _initial_population(seeds: jax.Array, size: int) -> Network:
    keys = jax.vmap(lambda seed: jax.random.split(stream(seed, Purpose.INITIAL), size))(seeds)
    return jax.vmap(jax.vmap(random_network))(keys)


def _parents(state: EvolutionState) -> np.ndarray:
    """Their objectives, [seeds, parents, 3]."""
    return np.split(np.asarray(state.search.objectives), 2, axis=1)[0]


def _tabulate(state: EvolutionState) -> dict[str, pd.DataFrame]:
    tables = [
        pd.DataFrame({"seed": seed} | dict(zip(OBJECTIVES, scores.T, strict=True))).assign(
            on_front=moocore.is_nondominated(scores, maximise=True, keep_weakly=True)
        )
        for seed, scores in zip(state.seeds.tolist(), _parents(state), strict=True)
    ]
    return {PARENTS: pd.concat(tables)}
