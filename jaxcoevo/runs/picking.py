"""The champion that a run folder offers, whatever state it is in. Nothing here writes.

A finished run has its champions in files, and says which is fittest. Those of a stopped run are
chosen from its newest checkpoints, and those of formats 1 and 2 are compared when they are read.
"""

import dataclasses
import functools
import logging
from pathlib import Path

from jaxcoevo.domains import DOMAINS, find_domain
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import error_context, read_text
from jaxcoevo.runs.storage.cohorts import Cohort, cohorts_of
from jaxcoevo.runs.storage.folder import read_manifest
from jaxcoevo.runs.storage.tables import CHAMPIONS, METRICS, champion_path, read_table
lazy from jaxcoevo.runs.job import Job

_LAST_GENERATIONS = 10

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Pick:
    """One seed's champion."""

    seed: int
    generation: int
    text: str  # that of its file

    def __str__(self) -> str:
        return describe_champion(self.seed, self.generation)


def describe_champion(seed: int | None, generation: int | None) -> str:
    """Say which of a run's champions was taken. Without a seed there is nothing to say."""
    when = "" if generation is None else f" at generation {generation:,}"
    return "" if seed is None else f"the champion of seed {seed}{when}"


def written_champions(folder: Path) -> dict[int, int]:
    """For each seed whose champion is in a file, that champion's generation."""
    if not (folder / CHAMPIONS).exists():
        return {}
    rows = read_table(folder / CHAMPIONS)[["seed", "generation"]].to_numpy().tolist()
    return {seed: generation for seed, generation in rows if champion_path(folder, seed).exists()}


def stored_fittest(folder: Path) -> int | None:
    """The seed that a finished run found fittest. Formats 1 and 2 compared none."""
    table = read_table(folder / CHAMPIONS)
    return int(table.seed[table.fittest].iloc[0]) if "fittest" in table else None


def pick_champion(folder: Path, seed: int | None = None) -> Pick:
    """Return the champion of the newest saved generation: that of `seed`, or else the fittest."""
    champions = _champions(folder)
    return champions.of(champions.fittest if seed is None else seed)


def all_champions(folder: Path) -> list[Pick]:
    champions = _champions(folder)
    return [champions.of(seed) for seed in champions.seeds]


def _champions(folder: Path) -> _Champions:
    files = [folder / "manifest.json", folder / CHAMPIONS, *sorted(folder.glob("ch*/"))]
    return _as_of(folder, tuple((f.resolve(), f.stat().st_mtime_ns) for f in files if f.exists()))


@functools.lru_cache(8)
def _as_of(folder: Path, stamps: object) -> _Champions:
    """What has been played is kept until the folder changes."""
    return _Champions(folder)


class _Champions:
    def __init__(self, folder: Path) -> None:
        self._folder, self._manifest = folder, read_manifest(folder)
        written, cohorts = written_champions(folder), cohorts_of(folder, self._manifest)
        self._written: dict[int, int] = {}  # of those files, the ones that are up to date
        self._unwritten: dict[int, Cohort] = {}
        self._chosen: dict[int, Pick] = {}
        for cohort in cohorts:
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
        name = self._manifest.domain
        return find_domain(name).stored_job(self._folder) if name in DOMAINS else None

    def _choose(self, cohort: Cohort) -> None:
        states = cohort.states
        if self._job is None:
            raise InputError(
                f"{self._folder}: generation {states.newest} has no champions yet; pass your "
                f"own objects to evolve again, with generations={states.newest}"
            )
        blank = self._job.zeros(cohort.seeds)
        read = (states.read(each, blank) for each in reversed(states.generations))
        if (state := next((each for each in read if each is not None), None)) is None:
            raise InputError(f"{states.folder}: its checkpoints are damaged")
        for seed, text in zip(cohort.seeds, self._job.process.finish(state).champions, strict=True):
            self._chosen[seed] = Pick(seed, int(state.generation), text)
