"""Funes' control experiment: training sets that change, against one that is mostly fixed."""

import dataclasses
from pathlib import Path
from typing import Unpack, cast

import jax
import numpy as np
import pandas as pd

from jaxcoevo.aliases import Table, Values
from jaxcoevo.arrays import stack, take
from jaxcoevo.errors import InputError
from jaxcoevo.evolve import EvolutionState, Purpose, TrainerParams, TrainingSet, stream
from jaxcoevo.inputs import digest_of, parse, parse_json
from jaxcoevo.paths import as_path
from jaxcoevo.report.animation import require_ffmpeg
from jaxcoevo.report.comparisons import median_run
from jaxcoevo.runs.champions import file_values
from jaxcoevo.runs.driver import run_job
from jaxcoevo.runs.job import Evolution, Job, Verdict
from jaxcoevo.runs.planning import PlannedJob, Planner
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.settings.unread import Unread, unread_if
from jaxcoevo.runs.storage.folder import REPORT, read_manifest
from jaxcoevo.runs.storage.tables import read_table
from jaxcoevo.runs.studies import lacks_replay, new_replay, read_study, study_folder
from jaxcoevo.runs.sweeps import Sweep, sweep_in
from jaxcoevo.tron.animation import animate
from jaxcoevo.tron.game import VERSION
from jaxcoevo.tron.matches import TronScorer, tournament
from jaxcoevo.tron.program import Program, crossover, random_programs
from jaxcoevo.tron.replication.opponents import BEST, FROZEN, frozen_champions, strangers
from jaxcoevo.tron.replication.report import FINAL, study_page
from jaxcoevo.tron.replication.settings import (
    TOP,
    Group,
    MethodConfig,
    MethodKeys,
    StudyConfig,
    StudyKeys,
)
from jaxcoevo.tron.text import from_text, load_program, program_text, to_text

_FIRST_FROZEN_SEED = 2**30  # past any study's own, and the same for all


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
    chosen, free = read_study(StudyConfig, folder, "tron", config, settings, _unread)
    watch, runs = Watch(progress, callback), len(chosen.methods) + 1
    require_ffmpeg()
    recorded = chosen.model_dump(mode="json")
    with study_folder(folder, "tron", recorded, study_page, may_change=free, runs=[FROZEN]) as grew:
        sizes = {"first_seed": _FIRST_FROZEN_SEED, "seeds": chosen.frozen_runs}
        apart = chosen.model_copy(update=sizes | {"generations": chosen.frozen_generations})
        changing = Group(trainers=chosen.groups.A.trainers - chosen.groups.A.fixed)
        run_job(
            _job(apart, changing, None, f"1/{runs} The frozen champions"), folder / FROZEN, watch
        )
        frozen = frozen_champions(folder / FROZEN / BEST, chosen.width)
        for number, name in enumerate(chosen.methods, start=2):
            job = _job(
                chosen, getattr(chosen.groups, name), frozen, f"{number}/{runs} Group {name}"
            )
            run_job(job, folder / name, watch)
        if grew or lacks_replay(folder):
            _replay_typical(folder, chosen.methods[0], frozen, chosen.width)
    return folder / REPORT


def _replay_typical(folder: Path, group: str, frozen: Program, width: int) -> None:
    seed = median_run(read_table(folder / group / FINAL).set_index("seed").score)
    caption = (
        f"A typical game: the fittest program of group {group}'s median run (seed {seed}) is blue, "
        "and the median of the frozen champions is orange. The edges wrap."
    )
    with new_replay(folder, caption) as path:
        rival = take(frozen, len(frozen.length) // 2)
        animate(load_program(folder / group, seed)[0], rival, width, path)


def sweep(
    out: str | Path,
    config: str | Path | None = None,
    *,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Unpack[MethodKeys],
) -> Sweep:
    """Evolve at every combination of `vary`. Champions are scored against random programs."""
    return sweep_in(_Planner(), out, config, settings, Watch(progress, callback))


def stored_job(folder: Path) -> Job:
    """Return the job that made a run folder."""
    values = dict(read_manifest(folder).config)
    group = Group(trainers=values.pop("trainers"), fixed=values.pop("fixed"))
    best, frozen = folder.resolve().parent / FROZEN / BEST, None
    if values.pop("frozen", None):  # a run that was moved out of its study meets other opponents
        frozen = (
            frozen_champions(best, values["width"]) if best.exists() else strangers(group.trainers)
        )
    return _job(StudyConfig.model_construct(**values), group, frozen, "")


class _Planner(Planner[PlannedJob]):
    domain, config = "tron", MethodConfig

    def plan(self, values: Table, is_new: bool = True) -> PlannedJob:
        chosen = parse(MethodConfig, values)
        config = StudyConfig.model_construct(**chosen.model_dump(exclude={"trainers"}))
        return PlannedJob(_job(config, Group(trainers=chosen.trainers), None, ""))

    def over_stored(self, config: Values, remembered: Values, given: Values) -> Table:
        return self.config.merge({key: config[key] for key in MethodConfig.model_fields}, given)


def _unread(config: StudyConfig) -> Unread:
    left_out = [name for name in "BC" if name not in config.methods]  # A also makes the frozen
    return unread_if(left_out, "that group is not among the methods", "groups", *left_out)


def _job(config: StudyConfig, group: Group, frozen: Program | None, label: str) -> Job:
    size, changing, devices = config.population, group.trainers - group.fixed, tuple(jax.devices())
    if frozen is not None and group.fixed > len(frozen.length):
        raise InputError(f"only {len(frozen.length)} frozen champions differ; raise frozen_runs")
    # Trainers are chosen among the survivors, unless a small population has too few of those.
    algorithm = TrainingSet(size, changing, max(size // 2, changing), crossover)
    params = TrainerParams(
        size // 2, size // 2, fixed=take(frozen, slice(group.fixed)) if group.fixed else None
    )

    def initial_population(seeds: jax.Array) -> Program:
        return jax.lax.map(
            lambda seed: random_programs(stream(seed, Purpose.INITIAL), size + changing), seeds
        )

    unmet = None if frozen is None else take(frozen, slice(group.fixed, None))
    evolution = _Evolution(
        make_search=lambda: (algorithm, params),
        score=TronScorer(config.width, devices),
        initial_population=initial_population,
        serialise=lambda program, seed: program_text(program, config.width),
        parse=lambda text: from_text(file_values(parse_json(text), "tron")["program"]),
        tabulate=_best_programs,
        opponents=unmet if unmet is not None and len(unmet.length) >= 4 else None,
    )
    keys = {"first_seed", "seeds", "population", "generations", "width", "score_every"}
    recorded = config.model_dump(include=keys) | group.model_dump()
    if frozen is not None:
        judge = _Judge(frozen, config.width, config.score_every)
        evolution = dataclasses.replace(evolution, measure=judge.measure, tabulate=judge.tabulate)
        recorded["frozen"] = digest_of(jax.tree.leaves(frozen))
    return Job("tron", label, recorded, evolution, versions={"rules": f"tron {VERSION}"})


def _best_programs(state: EvolutionState) -> dict[str, pd.DataFrame]:
    """Each seed's ten fittest that differ."""
    rows, populations = [], jax.device_get(state.search.population)
    for index, seed in enumerate(state.seeds.tolist()):
        population = take(populations, index)
        texts: dict[str, None] = {}
        for member in range(len(population.length)):
            if len(texts) < TOP:
                texts[to_text(take(population, member))] = None
        rows += [{"seed": seed, "program": text} for text in texts]
    return {BEST: pd.DataFrame(rows)}


@dataclasses.dataclass(frozen=True)
class _Evolution(Evolution):
    """Shared fitness holds only within one run's training set, so champions meet other programs."""

    opponents: Program | None = None  # frozen champions that were not trainers

    def judge(self, champions: list[str], seeds: list[int]) -> Verdict:
        """Every other opponent says which is fittest, and the points against the rest are told."""
        score = cast(TronScorer, self.score)
        opponents = strangers() if self.opponents is None else self.opponents
        ours, theirs = take((stack(map(self.parse, champions)), opponents), None)
        points = tournament(ours, theirs, score.width, devices=score.devices)[0]
        choosing, told = np.asarray(points[:, ::2]), np.asarray(points[:, 1::2])
        error = told.std(axis=1, ddof=1) / told.shape[1] ** 0.5
        return Verdict(told.mean(axis=1), error, int(choosing.mean(axis=1).argmax()))


@dataclasses.dataclass(frozen=True)
class _Judge:
    """Scores each seed's ten fittest programs against the frozen champions."""

    frozen: Program
    width: int
    every: int

    def measure(self, state: EvolutionState) -> dict[str, np.ndarray]:
        is_due = (int(state.generation) - 1) % self.every == 0
        return {"score": self._score(state) if is_due else np.full(len(state.seeds), np.nan)}

    def tabulate(self, state: EvolutionState) -> dict[str, pd.DataFrame]:
        last = {"generation": int(state.generation) - 1, "seed": state.seeds}
        return {FINAL: pd.DataFrame(last | {"score": self._score(state)})} | _best_programs(state)

    def _score(self, state: EvolutionState) -> np.ndarray:
        top = jax.tree.map(
            lambda leaf: np.concatenate(np.asarray(leaf)[:, :TOP])[None], state.search.population
        )
        points = tournament(top, take(self.frozen, None), self.width, devices=jax.devices())
        return np.reshape(points, (len(state.seeds), -1)).mean(axis=1)
