"""What a domain hands over to be run."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxcoevo.aliases import Genome, PyTree, Table, Values
from jaxcoevo.arrays import stack, take
from jaxcoevo.evolve import EvolutionState, Scorer, initial_state, next_generation
from jaxcoevo.evolve.champions import (
    best_members,
    choose_fittest,
    ranked_members,
    score_afresh,
    select_champions,
)
from jaxcoevo.evolve.loop import Algorithm

type Metrics = dict[str, PyTree]  # each is [seeds]


class Ending(NamedTuple):
    """What a run leaves, besides its metrics."""

    champions: list[str]  # each seed's, as a file's text
    tables: Mapping[str, pd.DataFrame]  # by file name; each has a column `seed`


class Verdict(NamedTuple):
    """How good the seeds' champions are. The episodes that say which is fittest score none."""

    fitness: np.ndarray  # [seeds]; −∞ if no episode was finite, and NaN if a method has none
    error: np.ndarray  # its standard error
    fittest: int  # an index


class Process(Protocol):
    """Generations of some seeds. A state is a pytree of arrays with a field `generation`."""

    def blank(self, seeds: list[int]) -> PyTree:
        """A first state's shapes and types, found without computing it."""

    def start(self, seeds: list[int]) -> PyTree: ...

    def advance(self, state: PyTree) -> tuple[PyTree, Metrics]:
        """Return the next state and its generation's metrics, each [seeds]."""

    def finish(self, state: PyTree) -> Ending: ...

    def judge(self, champions: list[str], seeds: list[int]) -> Verdict:
        """Score champions, each a file's text, on episodes that did not choose them."""


@dataclasses.dataclass(frozen=True)
class Job:
    """A process, and what its run folder records."""

    domain: str
    label: str
    config: Table  # all that decides the results: first_seed, seeds, generations and more
    process: Process
    tile: int | None = None
    start_file: str | None = None  # the text of the checkpoint that all seeds start from
    versions: dict[str, str] = dataclasses.field(default_factory=dict)  # of its engine and rules
    may_change: Collection[str] = ()  # keys of the config, besides seeds and generations
    working_bytes: int = 0  # what a generation needs beyond its copies of the state
    remembered: Table = dataclasses.field(default_factory=dict)  # as in a `Manifest`
    # For an `Evolution` of named weights: how often its best are kept, as `is_kept` takes it, and
    # whether its last population is, since its saved state cannot be read without a user's objects.
    keep_every: int | None = 0
    keeps_population: bool = False
    # Given the stored config, it refuses what only the domain can tell is another job.
    check_stored: Callable[[Values], None] = lambda config: None

    @property
    def seeds(self) -> list[int]:
        first = self.config["first_seed"]
        return list(range(first, first + self.config["seeds"]))

    def zeros(self, seeds: list[int]) -> PyTree:
        """A state of these seeds, to be filled from a checkpoint or by the leader."""
        return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), self.process.blank(seeds))


@dataclasses.dataclass(frozen=True)
class Evolution:
    """The loop of `jaxcoevo.evolve`, as a `Process`."""

    make_search: Callable[
        [], tuple[Algorithm, PyTree]
    ]  # the algorithm and its params; it may compile
    score: Scorer
    initial_population: Callable[[jax.Array], Genome]  # [seeds, members], from seeds [seeds]
    serialise: Callable[[Genome, int], str]  # a champion and its seed, as a file's text
    parse: Callable[[str], Genome]  # and back
    champion_rounds: int = 0
    fresh_sets: int = 1  # the least sets of episodes on which champions are compared and scored
    measure: Callable[[EvolutionState], Metrics] = lambda state: {}  # more metrics
    tabulate: Callable[[EvolutionState], dict[str, pd.DataFrame]] = lambda state: {}

    @functools.cached_property
    def search(self) -> tuple[Algorithm, PyTree]:
        return self.make_search()

    def blank(self, seeds: list[int]) -> EvolutionState:
        return jax.eval_shape(functools.partial(self._first, self.search, seeds))

    def start(self, seeds: list[int]) -> EvolutionState:
        return self._first(self.search, seeds)

    def advance(self, state: EvolutionState) -> tuple[EvolutionState, Metrics]:
        state, metrics = next_generation(*self.search, self.score, state)
        return state, jax.device_get(metrics) | self.measure(state)

    def finish(self, state: EvolutionState) -> Ending:
        genomes = jax.device_get(
            select_champions(self.search[0], self.score, state, self.champion_rounds)
        )
        texts = [self.serialise(take(genomes, i), s) for i, s in enumerate(state.seeds.tolist())]
        return Ending(texts, self.tabulate(state))

    def judge(self, champions: list[str], seeds: list[int]) -> Verdict:
        genomes, members = (
            stack(map(self.parse, champions)),
            self.blank(seeds).search.fitness.shape[1],
        )
        rounds = -(-self.fresh_sets // members)
        scored = score_afresh(self.score, genomes, jnp.array(seeds, jnp.int32), members, rounds)
        fitness, error = jax.device_get(scored)
        return Verdict(fitness, error, choose_fittest(self.score, genomes, members, rounds))

    def best(self, state: EvolutionState) -> Genome:
        """Each seed's best on the last generation's episodes, [seeds, ...]. Nothing is played."""
        return best_members(self.search[0], state)

    def ranked(self, state: EvolutionState) -> Genome:
        """Each seed's population in that order, [seeds, members, ...]."""
        return jax.device_get(ranked_members(self.search[0], state))

    def _first(self, search: tuple[Algorithm, PyTree], seeds: list[int]) -> EvolutionState:
        array = jnp.array(seeds, jnp.int32)
        return initial_state(*search, array, self.initial_population(array))
