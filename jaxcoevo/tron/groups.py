"""Funes' control experiment: training sets that change, against one that is mostly fixed."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import jax
import numpy as np
import pandas as pd
import pydantic
from pydantic import Field

from jaxcoevo.arrays import stack, take
from jaxcoevo.errors import InputError
from jaxcoevo.evolve import EvolutionState, Purpose, TrainerParams, TrainingSet, stream
from jaxcoevo.inputs import Count, Index, Settings, blame, digest_of, parse_json
from jaxcoevo.paths import as_path
from jaxcoevo.report.animation import require_ffmpeg
from jaxcoevo.runs.champions import own_values
from jaxcoevo.runs.driver import run_job
from jaxcoevo.runs.folder import REPLAY, REPORT, read_manifest
from jaxcoevo.runs.job import Evolution, Job, Verdict
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.settings import Generations, Seeds, SeedSettings
from jaxcoevo.runs.studies import read_study, study_folder
from jaxcoevo.runs.tables import read_table
from jaxcoevo.runs.unread import Unread, unread_if
from jaxcoevo.tron.animation import animate
from jaxcoevo.tron.matches import TronScorer, tournament
from jaxcoevo.tron.program import Program, crossover, random_programs
from jaxcoevo.tron.report import FINAL, best_run, study_page
from jaxcoevo.tron.text import Width, from_text, load_program, program_text, to_text

_FROZEN, _BEST = "frozen", "best.csv"
_TOP = 10
_STRANGERS = 128  # random programs, where there are no frozen champions to judge by
_FIRST_FROZEN_SEED = 2**30  # past any study's own, and the same for all


class Group(Settings):
    """A training set."""

    trainers: Annotated[Count, Field(le=1000)]
    fixed: Index = 0


class Groups(Settings):
    A: Group = Group(trainers=25)
    B: Group = Group(trainers=100)
    C: Group = Group(trainers=25, fixed=15)


class StudyConfig(SeedSettings):
    """The keys of `jaxcoevo study tron`'s config file."""

    seeds: Seeds = 10
    population: Annotated[Count, Field(ge=_TOP, le=100_000)] = 250
    generations: Generations = 60
    width: Width = 48
    methods: Annotated[list[Literal["A", "B", "C"]], Field(min_length=1)] = ["A", "B", "C"]  # noqa: RUF012
    groups: Groups = Groups()
    frozen_runs: Annotated[Count, Field(le=100)] = 9
    frozen_generations: Generations = 100
    score_every: Count = 5

    @pydantic.model_validator(mode="after")
    def _check_sizes(self) -> Self:
        for name in {"A", *self.methods}:
            group = getattr(self.groups, name)
            if not 0 < group.trainers - group.fixed <= self.population:
                raise ValueError(
                    f"groups.{name}: its trainers less its fixed ones should be from 1 to the "
                    f"population, {self.population}"
                )
            if group.fixed > _TOP * self.frozen_runs:
                raise ValueError(f"groups.{name}.fixed is more than {_TOP} × frozen_runs")
        return self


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
    chosen, free = read_study(StudyConfig, folder, "tron", config, settings, _unread)
    watch, runs = Watch(progress, callback), len(chosen.methods) + 1
    require_ffmpeg()
    recorded = chosen.model_dump(mode="json")
    with study_folder(folder, "tron", recorded, study_page, may_change=free) as grew:
        sizes = {"first_seed": _FIRST_FROZEN_SEED, "seeds": chosen.frozen_runs}
        apart = chosen.model_copy(update=sizes | {"generations": chosen.frozen_generations})
        changing = Group(trainers=chosen.groups.A.trainers - chosen.groups.A.fixed)
        run_job(
            _job(apart, changing, None, f"1/{runs} The frozen champions"), folder / _FROZEN, watch
        )
        frozen = _frozen(folder / _FROZEN / _BEST, chosen.width)
        for number, name in enumerate(chosen.methods, start=2):
            job = _job(
                chosen, getattr(chosen.groups, name), frozen, f"{number}/{runs} Group {name}"
            )
            run_job(job, folder / name, watch)
        if grew or not (folder / REPLAY).exists():
            best, seed = best_run(folder, chosen.methods)
            animate(
                load_program(folder / best, seed)[0], take(frozen, 0), chosen.width, folder / REPLAY
            )
    return folder / REPORT


def stored_job(folder: Path) -> Job:
    """Return the job that made one of a study's run folders."""
    values = dict(read_manifest(folder).config)
    group = Group(trainers=values.pop("trainers"), fixed=values.pop("fixed"))
    best, frozen = folder.resolve().parent / _FROZEN / _BEST, None
    if values.pop("frozen", None):  # a run that was moved out of its study meets other opponents
        frozen = _frozen(best, values["width"]) if best.exists() else _strangers(group.trainers)
    return _job(StudyConfig.model_construct(**values), group, frozen, "")


def _unread(config: StudyConfig) -> Unread:
    left_out = [name for name in "BC" if name not in config.methods]  # A also makes the frozen
    return unread_if(left_out, "that group is not among the methods", "groups", *left_out)


def _strangers(least: int = 0) -> Program:
    return jax.device_get(random_programs(stream(0, Purpose.COMPARE), max(least, _STRANGERS)))


def _frozen(path: Path, width: int) -> Program:
    """Read the frozen champions, and order them by their round robin."""
    texts = read_table(path, dtype=str).program
    with blame(path):
        programs = stack([from_text(text) for text in texts])
    group = take(programs, None)
    points = tournament(group, group, width, devices=jax.devices())[0]
    return take(programs, np.argsort(points.sum(axis=0) - points.sum(axis=1), kind="stable"))


def _job(config: StudyConfig, group: Group, frozen: Program | None, label: str) -> Job:
    size, changing, devices = config.population, group.trainers - group.fixed, tuple(jax.devices())
    if frozen is not None and group.fixed > len(frozen.length):
        raise InputError(f"only {len(frozen.length)} frozen champions differ; raise frozen_runs")
    # Trainers are chosen among the survivors, unless a small population has too few of those.
    algorithm = TrainingSet(size, changing, max(size // 2, changing), crossover)
    params = TrainerParams(
        size // 2, size // 2, fixed=take(frozen, slice(group.fixed)) if group.fixed else None
    )

    def found(seeds: jax.Array) -> Program:
        return jax.lax.map(
            lambda seed: random_programs(stream(seed, Purpose.FOUND), size + changing), seeds
        )

    unmet = None if frozen is None else take(frozen, slice(group.fixed, None))
    evolution = _Evolution(
        make_search=lambda: (algorithm, params),
        score=TronScorer(config.width, devices),
        found=found,
        serialise=lambda program, seed: program_text(program, config.width),
        parse=lambda text: from_text(own_values(parse_json(text), "tron")["program"]),
        tabulate=_best_programs,
        opponents=unmet if unmet is not None and len(unmet.length) >= 4 else None,
    )
    keys = {"first_seed", "seeds", "population", "generations", "width", "score_every"}
    recorded = config.model_dump(include=keys) | group.model_dump()
    if frozen is not None:
        judge = _Judge(frozen, config.width, config.score_every)
        evolution = dataclasses.replace(evolution, measure=judge.measure, tabulate=judge.tabulate)
        recorded["frozen"] = digest_of(jax.tree.leaves(frozen))
    return Job("tron", label, recorded, evolution)


def _best_programs(state: EvolutionState) -> dict[str, pd.DataFrame]:
    """Each seed's ten fittest that differ."""
    rows, populations = [], jax.device_get(state.search.population)
    for index, seed in enumerate(state.seeds.tolist()):
        population = take(populations, index)
        texts: dict[str, None] = {}
        for member in range(len(population.length)):
            if len(texts) < _TOP:
                texts[to_text(take(population, member))] = None
        rows += [{"seed": seed, "program": text} for text in texts]
    return {_BEST: pd.DataFrame(rows)}


@dataclasses.dataclass(frozen=True)
class _Evolution(Evolution):
    """Shared fitness holds only within one run's training set, so champions meet other programs."""

    opponents: Program | None = None  # frozen champions that were not trainers

    def judge(self, champions: list[str], seeds: list[int]) -> Verdict:
        """Every other opponent says which is fittest, and the points against the rest are told."""
        score: Any = self.score
        opponents = _strangers() if self.opponents is None else self.opponents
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
            lambda leaf: np.concatenate(np.asarray(leaf)[:, :_TOP])[None], state.search.population
        )
        points = tournament(top, take(self.frozen, None), self.width, devices=jax.devices())
        return np.reshape(points, (len(state.seeds), -1)).mean(axis=1)
