"""The genomes that a run folder offers, whatever state it is in. Nothing here writes.

A finished run has its champions in files, and says which is fittest. Those of a stopped run are
chosen from its newest checkpoints, and those of formats 1 and 2 are compared when they are read.
"""

import dataclasses
import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Self, TypedDict, cast

import pydantic

from jaxcoevo.aliases import PyTree, Table
from jaxcoevo.domains import DOMAINS, find_domain
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import Count, Index, Settings, error_context, parse, read_text, set_in
from jaxcoevo.runs.storage.cohorts import Cohort, cohorts_of
from jaxcoevo.runs.storage.folder import MANIFEST, read_manifest
from jaxcoevo.runs.storage.kept import Arrays, read_weights
from jaxcoevo.runs.storage.tables import (
    CHAMPIONS,
    METRICS,
    champion_path,
    read_table,
    written_champions,
)
lazy from jaxcoevo.runs.job import Evolution, Job

_LAST_GENERATIONS = 10

_log = logging.getLogger(__name__)


type Many = int | Literal["all"] | None
type MakeJob = Callable[[], Job]


class Which(Settings):
    """Some of a run's genomes. With nothing set, it is the fittest champion."""

    champion: Index | Literal["all"] | None = None  # a seed
    generation: Count | Literal["all"] | None = None  # the best that was kept from it
    best: Count | Literal["all"] | None = None  # so many of the last population

    @pydantic.model_validator(mode="after")
    def _check_one_time(self) -> Self:
        if self.best and self.generation:
            raise ValueError("best is of the last population, so leave out generation")
        return self

    @property
    def is_one(self) -> bool:
        return "all" not in vars(self).values() and self.best in (None, 1)

    @classmethod
    def take_from(cls, keywords: Table) -> Self:
        """Remove its keys from `keywords`."""
        return parse(cls, set_in({key: keywords.pop(key, None) for key in cls.model_fields}))


class WhichKeys(TypedDict, total=False):
    champion: Many
    generation: Many
    best: Many


@dataclasses.dataclass(frozen=True)
class Pick:
    """One seed's champion, or another of its genomes."""

    seed: int
    generation: int
    text: str  # that of the champion's file
    weights: Arrays | None = None  # in place of the champion's
    rank: int | None = None  # from 1, on its generation's training episodes

    def __str__(self) -> str:
        return describe_champion(self.seed, self.generation, self.rank)


def describe_champion(seed: int | None, generation: int | None, rank: int | None = None) -> str:
    """Say which of a run's genomes was taken. Without a seed there is nothing to say."""
    what = {None: "the champion", 1: "the best member"}.get(rank, f"the member ranked {rank}")
    when = "" if generation is None else f" at generation {generation:,}"
    return "" if seed is None else f"{what} of seed {seed}{when}"


def stored_fittest(folder: Path) -> int | None:
    """The seed that a finished run found fittest. Formats 1 and 2 compared none."""
    table = read_table(folder / CHAMPIONS)
    return int(table.seed[table.fittest].iloc[0]) if "fittest" in table else None


def pick_champion(folder: Path, seed: int | None = None) -> Pick:
    """Return the champion of the newest saved generation: that of `seed`, or else the fittest."""
    champions = _champions(folder)
    return champions.of(champions.fittest if seed is None else seed)


def pick_many(folder: Path, which: Which, make_job: MakeJob | None = None) -> list[Pick]:
    """Return them in order of seed, generation and rank. `make_job` stands in for `stored_job`."""
    run = _Champions(folder, make_job) if make_job else _champions(folder)
    seed = run.fittest if which.champion is None else which.champion
    picks = [run.of(each) for each in (run.seeds if seed == "all" else [seed])]
    if which.best is None and which.generation is None:
        return picks
    found = []
    for cohort in run.cohorts:
        if ours := [pick for pick in picks if pick.seed in cohort.seeds]:
            if which.best:
                found += _best_of(ours, cohort, run.population(cohort), which.best)
            else:
                found += _along_the_way(folder, ours, cohort, which.generation)
    return sorted(found, key=lambda pick: (pick.seed, pick.generation))


def _best_of(champions: list[Pick], cohort: Cohort, population: Arrays, count: Many) -> list[Pick]:
    size = min(each.shape[1] for each in population.values())
    if isinstance(count, int) and count > size:
        raise InputError(f"best is {count}, but the population has {size} members")
    return [
        dataclasses.replace(
            pick, weights=_at(population, pick.seed - cohort.seeds[0], place), rank=place + 1
        )
        for pick in champions
        for place in range(count if isinstance(count, int) else size)
    ]


def _along_the_way(folder: Path, champions: list[Pick], cohort: Cohort, wanted: Many) -> list[Pick]:
    """The champions stand in for a last generation that was not kept."""
    last, found = champions[0].generation, []
    kept = [generation for generation in cohort.kept.generations if generation <= last]
    held = sorted({*kept, last})
    if wanted != "all" and wanted not in held:
        near = sorted(sorted(held, key=lambda each: abs(each - cast(int, wanted)))[:2])
        raise InputError(
            f"{folder}: kept nothing from generation {wanted}; the nearest that it has: "
            + " and ".join(map(str, near))
        )
    for generation in held if wanted == "all" else [cast(int, wanted)]:
        if generation not in kept:
            found += champions
            continue
        weights = read_weights(cohort.kept.best(generation))
        found += [
            Pick(pick.seed, generation, pick.text, _at(weights, pick.seed - cohort.seeds[0]), 1)
            for pick in champions
        ]
    return found


def _at(weights: Arrays, *index: int) -> Arrays:
    return {name: values[index].copy() for name, values in weights.items()}


def _champions(folder: Path) -> _Champions:
    files = [folder / MANIFEST, folder / CHAMPIONS, *sorted(folder.glob("ch*/"))]
    return _as_of(folder, tuple((f.resolve(), f.stat().st_mtime_ns) for f in files if f.exists()))


@functools.lru_cache(8)
def _as_of(folder: Path, stamps: object) -> _Champions:
    """What has been played is kept until the folder changes."""
    return _Champions(folder)


class _Champions:
    def __init__(self, folder: Path, make_job: MakeJob | None = None) -> None:
        self._folder, self._manifest, self._make_job = folder, read_manifest(folder), make_job
        written, self.cohorts = written_champions(folder), cohorts_of(folder, self._manifest)
        self._written: dict[int, int] = {}  # of those files, the ones that are up to date
        self._unwritten: dict[int, Cohort] = {}
        self._chosen: dict[int, Pick] = {}
        for cohort in self.cohorts:
            newest = cohort.states.newest
            for seed in cohort.seeds:
                if written.get(seed, -1) >= newest:
                    self._written[seed] = written[seed]
                elif newest:
                    self._unwritten[seed] = cohort
        if not (seeds := sorted(self._written | self._unwritten)):
            raise InputError(f"{folder}: has saved no generation yet; repeat its command")
        self.seeds: list[int] = seeds

    def of(self, seed: int) -> Pick:
        if seed in self._written:
            with error_context(path := champion_path(self._folder, seed)):
                return Pick(seed, self._written[seed], read_text(path))
        if seed not in self._unwritten:
            first, last = self.seeds[0], self.seeds[-1]
            raise InputError(f"{self._folder}: has no seed {seed}; its seeds are {first} to {last}")
        if seed not in self._chosen:
            self._choose(self._unwritten[seed])
        return self._chosen[seed]

    @functools.cached_property
    def fittest(self) -> int:
        if len(self.seeds) == 1:
            return self.seeds[0]
        if not self._unwritten and (seed := stored_fittest(self._folder)) in self._written:
            return seed
        texts = [self.of(seed).text for seed in self.seeds]
        if self._job is not None:
            return self.seeds[self._job.process.judge(texts, self.seeds).fittest]
        _log.warning(
            "%s: its champions cannot be compared without your own objects, so the seed with the "
            "best last generations is taken; pass those objects to evolve again to compare them",
            self._folder,
        )
        last = read_table(self._folder / METRICS).groupby("seed").tail(_LAST_GENERATIONS)
        return int(last.groupby("seed").mean_fitness.mean()[self.seeds].idxmax())

    @functools.cached_property
    def _job(self) -> Job | None:
        """The run's `Job`, or None if it was made with objects that no file holds."""
        if self._make_job:
            return self._make_job()
        name = self._manifest.domain
        return find_domain(name).stored_job(self._folder) if name in DOMAINS else None

    def population(self, cohort: Cohort) -> Arrays:
        """The last one, [seeds, members, ...], the best member first."""
        if (path := cohort.kept.population(cohort.states.newest)).exists():
            return read_weights(path)
        job, state = self._newest(cohort)
        return cast("Evolution", job.process).ranked(state)

    def _choose(self, cohort: Cohort) -> None:
        job, state = self._newest(cohort)
        for seed, text in zip(cohort.seeds, job.process.finish(state).champions, strict=True):
            self._chosen[seed] = Pick(seed, int(state.generation), text)

    def _newest(self, cohort: Cohort) -> tuple[Job, PyTree]:
        states = cohort.states
        if self._job is None:
            raise InputError(
                f"{self._folder}: generation {states.newest} cannot be read without your own "
                f"objects; pass them to evolve again, with generations={states.newest}"
            )
        blank = self._job.zeros(cohort.seeds)
        read = (states.read(each, blank) for each in reversed(states.generations))
        if (state := next((each for each in read if each is not None), None)) is None:
            raise InputError(f"{states.folder}: its checkpoints are damaged or gone")
        return self._job, state
