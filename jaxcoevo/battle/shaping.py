"""The shaping study: plain NSGA-II against Targeting Unachieved Goals and behavioural diversity."""

import functools
from pathlib import Path
from typing import Annotated, Any, Literal

import jax
import moocore
import numpy as np
import pandas as pd
from pydantic import Field

from jaxcoevo.battle.animation import replay
from jaxcoevo.battle.files import RuleSettings, network_text, parse_network
from jaxcoevo.battle.network import Mutation, Network, behave, mutate, random_network
from jaxcoevo.battle.play import BattleScorer
from jaxcoevo.battle.report import METHODS, PARENTS, best_run, study_page
from jaxcoevo.battle.rules import EXPERT_GOALS, MINIMUM, OBJECTIVES, REFERENCE, Rules
from jaxcoevo.evolve import EvolutionState, Purpose, stream
from jaxcoevo.evolve.nsga2 import NSGA2
from jaxcoevo.inputs import Count, NonNegative, Number, Probability, Settings, parse
from jaxcoevo.paths import as_path
from jaxcoevo.report.animation import require_ffmpeg
from jaxcoevo.runs.driver import run_job
from jaxcoevo.runs.folder import REPLAY, REPORT, read_manifest
from jaxcoevo.runs.job import Evolution, Job
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.settings import (
    MAX_POOL,
    Generations,
    NSGA2Settings,
    Population,
    Seeds,
    SeedSettings,
    pair_table_bytes,
)
from jaxcoevo.runs.studies import read_study, study_folder
from jaxcoevo.runs.unread import Unread, unread_if

_PUBLISHED = Mutation()
_FRESH_BATTLES = 300

Method = Literal["nsga2", "tug_expert", "tug_minimum", "diversity", "tug_diversity"]
_USUAL: list[Method] = ["nsga2", "tug_expert", "tug_minimum", "diversity"]


class MutationSettings(Settings):
    splice: Probability = _PUBLISHED.splice
    link: Probability = _PUBLISHED.link
    perturb: Probability = _PUBLISHED.perturb
    std: NonNegative = _PUBLISHED.std


class ShapingSettings(NSGA2Settings):
    goals: Annotated[list[Number], Field(min_length=3, max_length=3)] = list(EXPERT_GOALS)  # noqa: RUF012


class StudyConfig(SeedSettings):
    """The keys of `jaxcoevo study battle`'s config file."""

    seeds: Seeds = 8
    population: Annotated[Population, Field(le=MAX_POOL // 2)] = 50  # parents
    generations: Generations = 100
    trials: Annotated[Count, Field(le=100)] = 3
    methods: Annotated[list[Method], Field(min_length=1)] = _USUAL
    rules: RuleSettings = RuleSettings()
    mutation: MutationSettings = MutationSettings()
    nsga2: ShapingSettings = ShapingSettings()


def study(
    out: str | Path,
    config: str | Path | None = None,
    *,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Any,
) -> Path:
    """Run or resume the study in the folder `out`, and return the path of its report.

    `settings` are the keys of a config file, and win over the file `config`.
    """
    folder = as_path(out)
    chosen, free = read_study(StudyConfig, folder, "battle", config, settings, _unread)
    require_ffmpeg()
    recorded = chosen.model_dump(mode="json")
    with study_folder(folder, "battle", recorded, study_page, may_change=free) as grew:
        for number, method in enumerate(chosen.methods, start=1):
            label = f"{number}/{len(chosen.methods)} {METHODS[method]}"
            run_job(_job(chosen, method, label), folder / method, Watch(progress, callback))
        if grew or not (folder / REPLAY).exists():
            replay(folder / best_run(folder, chosen.methods), folder / REPLAY)
    return folder / REPORT


def stored_job(folder: Path) -> Job:
    """Return the job that made one of a study's run folders."""
    config = dict(read_manifest(folder).config)
    method = config.pop("method")
    return _job(parse(StudyConfig, config), method, "")


def _unread(config: StudyConfig) -> Unread:
    methods = {*config.methods}
    expert, tug = methods & {"tug_expert", "tug_diversity"}, any("tug" in m for m in methods)
    return (
        unread_if(not expert, "no method starts from the expert goals", "nsga2.goals")
        | unread_if(not tug, "no method has goals", "nsga2", "averaging", "raising")
        | unread_if(not config.mutation.perturb, "no weight is perturbed", "mutation.std")
    )


def _job(config: StudyConfig, method: str, label: str) -> Job:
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
        found=functools.partial(_found, size=config.population),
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
    free = _unread(config.model_copy(update={"methods": [method]}))
    return Job("battle", label, recorded, evolution, tile, may_change=free, working_bytes=working)


def hypervolume(objectives: np.ndarray) -> float:
    """Of the space that these scores, [members, 3], dominate."""
    return moocore.hypervolume(objectives.clip(REFERENCE), ref=REFERENCE, maximise=True)


@functools.partial(jax.jit, static_argnames="size")
def _found(seeds: jax.Array, size: int) -> Network:
    keys = jax.vmap(lambda seed: jax.random.split(stream(seed, Purpose.FOUND), size))(seeds)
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
